"""What the adapters for OWL-ViT and SigLIP have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence

from torch import Tensor

from artstvg_cli.models.text_tower import TextTower
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.runtime.hub import Backbone


class Adapter(ABC):
    """A public model with an image tower and a text tower. Each is loaded on first use."""

    def __init__(self, backbone: Backbone, runtime: Runtime, keeps_text_tower: bool = True) -> None:
        """A caller that embeds all of its phrases at once saves memory by not keeping the tower."""
        self.backbone, self.runtime, self.name = backbone, runtime, backbone.name
        self._keeps_text_tower = keeps_text_tower
        self._text_tower: TextTower | None = None

    @property
    @abstractmethod
    def image_tower(self) -> object: ...

    @abstractmethod
    def _load_text_tower(self) -> TextTower: ...

    def embed_text(self, phrases: Sequence[str]) -> Iterator[Tensor]:
        tower = self._text_tower or self._load_text_tower()
        if self._keeps_text_tower:
            self._text_tower = tower
        return tower(phrases)


def load_image_towers(models: Iterable[object]) -> None:
    """Load them before a camera is opened, so that its frames do not pile up meanwhile."""
    for model in models:
        if isinstance(model, Adapter):
            _ = model.image_tower
