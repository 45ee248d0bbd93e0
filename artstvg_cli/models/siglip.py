"""SigLIP as an `ImageText` model for single crops."""

from functools import cached_property

import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.models import transformer
from artstvg_cli.models.adapter import Adapter
from artstvg_cli.models.images import PatchEmbedding, as_tensor, calibration_image, resize_positions
from artstvg_cli.models.text_tower import TextTower
from artstvg_cli.models.transformer import SIGLIP_EPS, Mlp, attend
from artstvg_cli.models.weights import dense, open_weights
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.runtime.hub import Backbone

# How the 14 x 14 position embeddings are brought to a smaller crop. The model knows only those that
# it was trained with, and so does much better with a choice of them than with blends.
_POSITIONS = "nearest-exact"


class Siglip(Adapter):
    frames = 1

    def __init__(
        self,
        backbone: Backbone,
        runtime: Runtime,
        side_px: int,
        keeps_text_tower: bool = True,
    ) -> None:
        super().__init__(backbone, runtime, keeps_text_tower)
        self.side_px = side_px

    @cached_property
    def image_tower(self) -> "_ImageTower":
        return _ImageTower(self.backbone, self.runtime, self.side_px)

    @property
    def width(self) -> int:
        return self.image_tower.width

    def embed_images(self, crops: Tensor) -> Tensor:
        return self.image_tower(crops[:, 0])

    def _load_text_tower(self) -> TextTower:
        return TextTower(self.backbone, "siglip", self.runtime)


class _ImageTower:
    def __init__(self, backbone: Backbone, runtime: Runtime, side_px: int) -> None:
        with open_weights(backbone, runtime, f"image {side_px} {_POSITIONS}") as weights:
            vision, self.heads = weights / "vision_model", transformer.heads_of(weights, "vision")
            self.embed = PatchEmbedding(vision / "embeddings", [0.5] * 3, [0.5] * 3)
            positions = vision.tensor("embeddings.position_embedding.weight")
            self.positions = resize_positions(positions, side_px // self.embed.side_px, _POSITIONS)
            self.blocks = transformer.blocks_of(vision, "siglip", self.heads)
            self.norm = vision.norm("post_layernorm", SIGLIP_EPS)

            head = vision.without_int8() / "head"  # attention pooling, by one learnt query
            weight, bias = (head.mapped(f"attention.in_proj_{x}") for x in ("weight", "bias"))
            self.width = width = weight.shape[1]
            self.query = dense(weight[:width], bias[:width], runtime)(head.tensor("probe"))
            self.key_value = dense(weight[width:], bias[width:], runtime)
            self.out, self.mlp = head.linear("attention.out_proj"), Mlp(head / "mlp", "siglip")
            self.head_norm = head.norm("layernorm", SIGLIP_EPS)
        weights.calibrate(lambda: self(as_tensor(calibration_image(side_px))[None]))

    def __call__(self, crops: Tensor) -> Tensor:
        """uint8 [N, side, side, 3] to unit embeddings [N, D]."""
        x = transformer.run_blocks(self.blocks, self.embed(self.embed.cut(crops)) + self.positions)
        keys, values = self.key_value(self.norm(x)).chunk(2, -1)
        x = self.out(attend(self.query.expand(len(x), 1, -1), keys, values, self.heads)).float()
        return F.normalize((x + self.mlp(self.head_norm(x)))[:, 0]).cpu()
