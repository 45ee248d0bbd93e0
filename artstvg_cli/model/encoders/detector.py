"""Candidate boxes from OWL-ViT, found without the query."""

import math
from typing import NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from artstvg_cli.model.boxes import to_corners
from artstvg_cli.model.config import EncoderConfig
from artstvg_cli.model.device import Runtime
from artstvg_cli.model.encoders.hub import load_backbone, to_pixels

_MEAN, _STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


class Patches(NamedTuple):
    """One proposal for each of a frame's P patches."""

    box: Tensor  # [P, 4] corners, as fractions of the picture
    embedding: Tensor  # [P, D] unit length
    calibration: Tensor  # [P, 2] shift and scale, see `detector_logits`


def detector_logits(embedding: Tensor, calibration: Tensor, text: Tensor) -> Tensor:
    """[..., D], [..., 2] and unit text embeddings [N, D] to OWL-ViT's logits [..., N]."""
    return (embedding @ text.T + calibration[..., :1]) * calibration[..., 1:]


def resize(rgb: NDArray[np.uint8], width_px: int, height_px: int) -> NDArray[np.uint8]:
    shrinks = width_px * height_px < rgb.shape[0] * rgb.shape[1]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(rgb, (width_px, height_px), interpolation=method), np.uint8)


class Detector:
    def __init__(self, config: EncoderConfig, runtime: Runtime) -> None:
        self.config, self.runtime = config, runtime
        model = load_backbone("OwlViTForObjectDetection", config.detector, ["owlvit.text_model"])
        self.box_bias = model.box_bias.to(runtime.device, copy=True)  # too coarse in half precision
        self.model = model.to(runtime.device, runtime.dtype)
        self.patch_px = model.config.vision_config.patch_size
        self.side_patches = model.num_patches_width

    def __call__(self, pictures: list[NDArray[np.uint8]]) -> list[Patches]:
        """Run on RGB pictures of one size.

        A picture is read as the top left part of the square that OWL-ViT was trained on, with the
        position embeddings of that part. This fits boxes much better than interpolating them.
        """
        rows, columns = self._grid(*pictures[0].shape[:2])
        rgb = np.stack([resize(p, columns * self.patch_px, rows * self.patch_px) for p in pictures])
        pixels = to_pixels(torch.from_numpy(rgb), _MEAN, _STD, self.runtime)
        cells = torch.arange(self.side_patches**2, device=pixels.device)
        cells = cells.view(self.side_patches, -1)[:rows, :columns].flatten()  # [P]

        vision, head = self.model.owlvit.vision_model, self.model.class_head
        positions = vision.embeddings.position_embedding.weight  # the class token's comes first
        patches = vision.embeddings.patch_embedding(pixels).flatten(2).mT + positions[1 + cells]
        first = (vision.embeddings.class_embedding + positions[0]).expand(len(pixels), 1, -1)
        tokens = vision.pre_layernorm(torch.cat([first, patches], 1))  # [N, 1 + P, C]
        tokens = vision.post_layernorm(vision.encoder(inputs_embeds=tokens).last_hidden_state)
        features = self.model.layer_norm(tokens[:, 1:] * tokens[:, :1])

        in_square = (self.model.box_head(features).float() + self.box_bias[cells]).sigmoid().cpu()
        box = to_corners(in_square * self.side_patches / torch.tensor([columns, rows] * 2))
        embedding = F.normalize(head.dense0(features).float(), dim=-1).cpu()
        shift, scale = head.logit_shift(features).float(), head.logit_scale(features).float()
        calibration = torch.cat([shift, F.elu(scale) + 1], -1).cpu()
        return [Patches(*p) for p in zip(box.clamp(0, 1), embedding, calibration, strict=True)]

    def _grid(self, height_px: int, width_px: int) -> tuple[int, int]:
        """Rows and columns of patches: the picture's own size, within the budget."""
        native = height_px * width_px / self.patch_px**2
        patches = min(max(native, self.config.min_patches), self.config.max_patches)
        patches_per_px = min(
            math.sqrt(patches / (height_px * width_px)),
            self.side_patches / max(height_px, width_px),
        )
        return max(1, round(height_px * patches_per_px)), max(1, round(width_px * patches_per_px))
