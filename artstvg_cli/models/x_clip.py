"""X-CLIP as an `ImageText` model for short clips, for the checkpoints that were trained with it.

It runs without its prompt generator, which would make a phrase's embedding depend on the clip.
"""

from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.models.adapter import Adapter
from artstvg_cli.models.text_tower import TextTower
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.runtime.hub import Backbone, backbone_folder

_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class XClip(Adapter):
    def __init__(
        self, backbone: Backbone, runtime: Runtime, side_px: int, keeps_text_tower: bool = True
    ) -> None:
        super().__init__(backbone, runtime, keeps_text_tower)
        self.side_px = side_px

    @cached_property
    def image_tower(self) -> Any:
        import transformers  # it takes seconds, which a cached search need not spend

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        model: Any = transformers.XCLIPModel.from_pretrained(
            backbone_folder(self.backbone), dtype=self.runtime.dtype, use_safetensors=True
        )
        return model.to(self.runtime.device)

    @property
    def frames(self) -> int:
        return int(self.image_tower.config.vision_config.num_frames)

    @property
    def width(self) -> int:
        return int(self.image_tower.config.projection_dim)

    def embed_images(self, crops: Tensor) -> Tensor:
        model = self.image_tower
        mean, std = torch.tensor([_MEAN, _STD], device=model.device)
        pixels = ((crops.to(model.device) / 255 - mean) / std).flatten(0, 1).movedim(-1, 1)
        by_frame = model.vision_model(pixels.to(model.dtype), interpolate_pos_encoding=True)
        by_clip = model.visual_projection(by_frame.pooler_output).unflatten(0, crops.shape[:2])
        return F.normalize(model.mit(by_clip).pooler_output.float()).cpu()

    def _load_text_tower(self) -> TextTower:
        return TextTower(self.backbone, "clip", self.runtime)
