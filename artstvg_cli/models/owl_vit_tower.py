"""OWL-ViT's image tower and heads, which can be run again on only some patches of a picture."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.core.arrays import Picture
from artstvg_cli.models import transformer
from artstvg_cli.models.images import (
    PatchEmbedding,
    as_tensor,
    calibration_image,
    halved,
    resize,
)
from artstvg_cli.models.protocols import Proposals
from artstvg_cli.models.weights import open_weights
from artstvg_cli.runtime import box_ops
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.runtime.hub import Backbone

_MEAN, _STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


class KeysAndValues(NamedTuple):
    """Each block's keys and values for one picture, [1, 1 + P, C] each."""

    keys: list[Tensor]
    values: list[Tensor]


class OwlVitTower:
    """A picture is read as the top left part of the square that OWL-ViT was trained on, with the
    position embeddings of that part. This fits boxes much better than interpolating them.
    """

    def __init__(self, backbone: Backbone, runtime: Runtime, patches: tuple[int, int]) -> None:
        self.device, (self.min_patches, self.max_patches) = runtime.device, patches
        with open_weights(backbone, runtime, "image") as weights:
            vision = weights / "owlvit.vision_model"
            self.embed = PatchEmbedding(vision / "embeddings", _MEAN, _STD)
            positions = vision.tensor("embeddings.position_embedding.weight")
            self.class_token = vision.tensor("embeddings.class_embedding") + positions[0]
            self.positions = positions[1:]
            self.norm_in, self.norm = vision.norm("pre_layernorm"), vision.norm("post_layernorm")
            heads = transformer.heads_of(weights, "vision")
            self.blocks = transformer.blocks_of(vision, "clip", heads)
            self.norm_out = weights.norm("layer_norm")
            self.box_head = [weights.linear(f"box_head.dense{n}") for n in range(3)]
            names = "dense0", "logit_shift", "logit_scale"
            self.class_head = [weights.linear(f"class_head.{name}") for name in names]
        self.patch_px, self.side_patches = self.embed.side_px, math.isqrt(len(self.positions))
        weights.calibrate(lambda: self(as_tensor(calibration_image(10 * self.patch_px))[None]))

    def fit(self, rgb: Picture) -> Picture:
        width_px, height_px = self.input_px(rgb.shape[1], rgb.shape[0])
        return resize(halved(rgb, max(width_px, height_px)), width_px, height_px)

    def __call__(
        self, fitted: Tensor, kept: KeysAndValues | None = None, redo: Tensor | None = None
    ) -> list[Proposals]:
        """Propose boxes in fitted pictures, uint8 [N, H, W, 3].

        An empty `kept` is filled. With a `kept` that an earlier picture filled, only the patches
        numbered in `redo` are run and returned, and they attend to the stored keys and values.
        """
        rows, columns = (side_px // self.patch_px for side_px in fitted.shape[1:3])
        cells = torch.arange(self.side_patches**2, device=self.device)
        cells = cells.view(self.side_patches, -1)[:rows, :columns].flatten()  # [P]
        patches = self.embed.cut(fitted)
        if redo is not None:
            cells, patches, tokens = cells[redo], patches[:, redo], F.pad(redo + 1, (1, 0))
        x = self.embed(patches) + self.positions[cells]
        x = self.norm_in(torch.cat([self.class_token.expand(len(x), 1, -1), x], 1))  # [N, 1 + P, C]
        for number, block in enumerate(self.blocks):
            q, k, v = block.project(x)
            if kept is not None and redo is not None:
                k = kept.keys[number].index_copy_(1, tokens, k)
                v = kept.values[number].index_copy_(1, tokens, v)
            elif kept is not None:
                kept.keys.append(k)
                kept.values.append(v)
            x = block.finish(x, q, k, v)
        x = self.norm(x)
        return self._propose(self.norm_out(x[:, 1:] * x[:, :1]), cells, rows, columns)

    def input_px(self, width_px: int, height_px: int) -> tuple[int, int]:
        """Return a size in whole patches, as near to a picture's own as the bounds allow."""
        native = height_px * width_px / self.patch_px**2
        patches = min(max(native, self.min_patches), self.max_patches)
        patches_per_px = min(
            math.sqrt(patches / (height_px * width_px)),
            self.side_patches / max(height_px, width_px),
        )
        columns, rows = (max(1, round(side * patches_per_px)) for side in (width_px, height_px))
        return columns * self.patch_px, rows * self.patch_px

    def _propose(self, features: Tensor, cells: Tensor, rows: int, columns: int) -> list[Proposals]:
        """Run the heads on features [N, P, C]. Each box is predicted relative to its patch."""
        side, one = self.side_patches, torch.ones_like(cells)
        anchor = torch.stack([cells % side + 1, cells // side + 1, one, one], -1) / side
        bias = (anchor + 1e-4).log() - (1e-4 - anchor).log1p()
        first, second, third = self.box_head
        in_square = (third(F.gelu(second(F.gelu(first(features))))) + bias).sigmoid()
        embedding, shift, scale = (head(features).float() for head in self.class_head)
        parts = in_square, F.normalize(embedding, dim=-1), shift, F.elu(scale) + 1
        in_square, embedding, extras = torch.cat(parts, -1).cpu().tensor_split([4, -2], -1)
        box = box_ops.to_corners(in_square * side / torch.tensor([columns, rows] * 2)).clamp(0, 1)
        return [Proposals(*picture) for picture in zip(box, embedding, extras, strict=True)]
