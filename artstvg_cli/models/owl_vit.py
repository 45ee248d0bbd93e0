"""OWL-ViT as a `Detector`."""

from collections.abc import Callable
from functools import cached_property

from torch import Tensor

from artstvg_cli.models.adapter import Adapter
from artstvg_cli.models.images import resize_tensor
from artstvg_cli.models.owl_vit_tower import OwlVitTower
from artstvg_cli.models.patch_reuse import PatchReuse
from artstvg_cli.models.protocols import Proposals
from artstvg_cli.models.text_tower import TextTower
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.runtime.hub import Backbone


class OwlVit(Adapter):
    """Each patch of a picture proposes one box. Its `extras` are a shift and a scale for logits."""

    logit_range = -4.6, -1.0  # probabilities of 1% and 27%

    def __init__(
        self,
        backbone: Backbone,
        runtime: Runtime,
        patches: tuple[int, int],
        keeps_text_tower: bool = True,
    ) -> None:
        """A picture is resized to have between `patches[0]` and `patches[1]` patches."""
        super().__init__(backbone, runtime, keeps_text_tower)
        self._patches = patches

    @cached_property
    def image_tower(self) -> OwlVitTower:
        return OwlVitTower(self.backbone, self.runtime, self._patches)

    def detect(self, pictures: Tensor) -> list[Proposals]:
        return self.image_tower(resize_tensor(pictures, *self.input_px(*pictures.shape[2:0:-1])))

    def input_px(self, width_px: int, height_px: int) -> tuple[int, int]:
        return self.image_tower.input_px(width_px, height_px)

    def detect_tiles(self, tiles: Tensor) -> list[Proposals]:
        patch_px = self.image_tower.patch_px
        height_px, width_px = (max(1, round(x / patch_px)) * patch_px for x in tiles.shape[1:3])
        return self.image_tower(resize_tensor(tiles, width_px, height_px))

    def incremental(self, objectness: Callable[[Proposals], Tensor]) -> PatchReuse:
        return PatchReuse(self.image_tower, objectness)

    def logits(self, embedding: Tensor, extras: Tensor, text: Tensor) -> Tensor:
        shift, scale = extras[..., :1], extras[..., 1:]
        return (embedding @ text.T + shift) * scale

    def _load_text_tower(self) -> TextTower:
        return TextTower(self.backbone, "clip", self.runtime, prefix="owlvit.")
