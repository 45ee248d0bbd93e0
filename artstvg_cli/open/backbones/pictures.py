"""From pixels to a vision transformer's tokens."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from artstvg_cli.open.backbones.weights import Weights, dense

Picture = NDArray[np.uint8]  # [H, W, 3] RGB


def resize(rgb: Picture, width_px: int, height_px: int) -> Picture:
    shrinks = width_px * height_px < rgb.shape[0] * rgb.shape[1]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(rgb, (width_px, height_px), interpolation=method), np.uint8)


def calibration_card(side_px: int) -> Picture:
    """What int8 is calibrated on: discs that hide one another, which have a photo's statistics."""
    rng = np.random.RandomState(0)  # the one generator whose stream NumPy never changes
    card = np.full((side_px, side_px, 3), 128, np.uint8)
    for radius_px in side_px / 2 / np.sqrt(np.arange(1, 400)):
        colour = rng.uniform(30, 220) + rng.normal(0, 25, 3)
        cv2.circle(
            card, rng.randint(side_px, size=2).tolist(), round(radius_px), colour.tolist(), -1
        )
    return card


class PatchEmbedding:
    def __init__(self, weights: Weights, mean: Sequence[float], std: Sequence[float]) -> None:
        kernel = weights.mapped("patch_embedding.weight")  # [C, 3, side, side]
        self.side_px, self.device = kernel.shape[-1], weights.runtime.device
        bias = weights.affine("patch_embedding")[1]
        self.linear = dense(kernel.permute(0, 2, 3, 1).flatten(1), bias, weights.runtime)
        self.mean, self.std = (
            255 * torch.tensor(x, device=self.device).tile(self.side_px**2) for x in (mean, std)
        )

    def cut(self, rgb: Tensor) -> Tensor:
        """uint8 [N, H, W, 3] to patches [N, P, side * side * 3] on the device."""
        if self.device.type == "cuda":
            rgb = rgb.pin_memory()
        rgb = rgb.to(self.device, non_blocking=self.device.type == "cuda")
        tiles: Tensor = rgb.unflatten(2, (-1, self.side_px)).unflatten(1, (-1, self.side_px))
        return tiles.transpose(2, 3).flatten(3).flatten(1, 2)

    def __call__(self, patches: Tensor) -> Tensor:
        return self.linear(patches.float().sub_(self.mean).div_(self.std))


def stretched(positions: Tensor, side: int) -> Tensor:
    """Position embeddings [S * S, C] for a square of another `side`, in patches."""
    square = positions.cpu().T.unflatten(1, (math.isqrt(len(positions)), -1))[None]
    return F.interpolate(square, side, mode="bicubic")[0].flatten(1).T.to(positions.device)
