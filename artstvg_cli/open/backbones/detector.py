"""Candidate boxes from OWL-ViT, found without the query."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.boxes import to_corners
from artstvg_cli.open.backbones import transformer
from artstvg_cli.open.backbones.config import EncoderConfig
from artstvg_cli.open.backbones.pictures import (
    PatchEmbedding,
    Picture,
    calibration_card,
    resize,
    resized_on_device,
    uploaded,
)
from artstvg_cli.open.backbones.weights import opened
from artstvg_cli.runtime.device import Runtime

_MEAN, _STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


class Patches(NamedTuple):
    """One proposal for each of a frame's P patches."""

    box: Tensor  # [P, 4] corners, as fractions of the picture
    embedding: Tensor  # [P, D] unit length
    calibration: Tensor  # [P, 2] shift and scale, see `detector_logits`


class Activations(NamedTuple):
    """What one picture left in the detector, so that the next can redo only a part of it."""

    keys: list[Tensor]  # [1, 1 + P, C] for each block
    values: list[Tensor]


def detector_logits(embedding: Tensor, calibration: Tensor, text: Tensor) -> Tensor:
    """[..., D], [..., 2] and unit text embeddings [N, D] to OWL-ViT's logits [..., N]."""
    return (embedding @ text.T + calibration[..., :1]) * calibration[..., 1:]


class Detector:
    """A picture is read as the top left part of the square that OWL-ViT was trained on, with the
    position embeddings of that part. This fits boxes much better than interpolating them.
    """

    def __init__(self, config: EncoderConfig, runtime: Runtime) -> None:
        self.config, self.device = config, runtime.device
        with opened(config.detector, runtime) as weights:
            vision = weights / "owlvit.vision_model"
            self.embed = PatchEmbedding(vision / "embeddings", _MEAN, _STD)
            positions = vision.tensor("embeddings.position_embedding.weight")
            self.first = vision.tensor("embeddings.class_embedding") + positions[0]
            self.positions = positions[1:]
            self.norm_in, self.norm = vision.norm("pre_layernorm"), vision.norm("post_layernorm")
            heads = transformer.heads_of(weights, "vision")
            self.blocks = transformer.blocks_of(vision, "clip", heads)
            self.norm_out = weights.norm("layer_norm")
            self.box_head = [weights.linear(f"box_head.dense{n}") for n in range(3)]
            names = "dense0", "logit_shift", "logit_scale"
            self.class_head = [weights.linear(f"class_head.{name}") for name in names]
        self.patch_px, self.side_patches = self.embed.side_px, math.isqrt(len(self.positions))
        if runtime.int8:
            self([calibration_card(10 * self.patch_px)])

    def fit(self, rgb: Picture) -> Picture:
        """The picture in whole patches: at its own size, within the budget."""
        return resize(rgb, *self._fitted_px(*rgb.shape[:2]))

    def fit_all(self, pictures: Sequence[Picture]) -> Tensor:
        """The same for N of one size, as uint8 [N, H, W, 3]. A GPU does its own resizing."""
        if self.device.type == "cpu":
            return torch.from_numpy(np.stack([*map(self.fit, pictures)]))
        whole = uploaded(torch.from_numpy(np.stack(pictures)), self.device)
        return resized_on_device(whole, *self._fitted_px(*pictures[0].shape[:2]))

    def _fitted_px(self, height_px: int, width_px: int) -> list[int]:
        native = height_px * width_px / self.patch_px**2
        patches = min(max(native, self.config.min_patches), self.config.max_patches)
        patches_per_px = min(
            math.sqrt(patches / (height_px * width_px)),
            self.side_patches / max(height_px, width_px),
        )
        sides = (max(1, round(side_px * patches_per_px)) for side_px in (width_px, height_px))
        return [side * self.patch_px for side in sides]

    def __call__(
        self,
        fitted: Sequence[Picture] | Tensor,
        kept: Activations | None = None,
        redo: Tensor | None = None,
    ) -> list[Patches]:
        """Run on pictures of one size, from `fit` or `fit_all`.

        An empty `kept` is filled. With one that an earlier picture filled, only the patches
        numbered in `redo` are run and returned: they attend to the others as those were then.
        """
        rows, columns = (side_px // self.patch_px for side_px in fitted[0].shape[:2])
        cells = torch.arange(self.side_patches**2, device=self.device)
        cells = cells.view(self.side_patches, -1)[:rows, :columns].flatten()  # [P]
        batch = fitted if isinstance(fitted, Tensor) else torch.from_numpy(np.stack(fitted))
        patches = self.embed.cut(batch)
        if redo is not None:
            cells, patches, tokens = cells[redo], patches[:, redo], F.pad(redo + 1, (1, 0))
        x = self.embed(patches) + self.positions[cells]
        x = self.norm_in(torch.cat([self.first.expand(len(x), 1, -1), x], 1))  # [N, 1 + P, C]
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

    def _propose(self, features: Tensor, cells: Tensor, rows: int, columns: int) -> list[Patches]:
        side, one = self.side_patches, torch.ones_like(cells)
        own_cell = torch.stack([cells % side + 1, cells // side + 1, one, one], -1) / side
        bias = (own_cell + 1e-4).log() - (1e-4 - own_cell).log1p()
        first, second, third = self.box_head
        in_square = (third(F.gelu(second(F.gelu(first(features))))) + bias).sigmoid()
        embedding, shift, scale = (head(features).float() for head in self.class_head)
        parts = in_square, F.normalize(embedding, dim=-1), shift, F.elu(scale) + 1
        in_square, embedding, calibration = torch.cat(parts, -1).cpu().tensor_split([4, -2], -1)
        box = to_corners(in_square * side / torch.tensor([columns, rows] * 2)).clamp(0, 1)
        return [Patches(*p) for p in zip(box, embedding, calibration, strict=True)]
