"""Resizing and comparing pictures, and turning them into a vision transformer's tokens."""

import math
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from artstvg_cli.core.arrays import Picture
from artstvg_cli.models.weights import Weights, dense


def resize(rgb: Picture, width_px: int, height_px: int) -> Picture:
    shrinks = width_px * height_px < rgb.shape[0] * rgb.shape[1]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(rgb, (width_px, height_px), interpolation=method), np.uint8)


def reduced(rgb: Picture, side_px: int) -> Picture:
    """Resize to a longer side of `side_px`. It halves first, which is many times faster."""
    size_px = (np.array(rgb.shape[1::-1]) * side_px / max(rgb.shape)).round().clip(min=1)
    while max(rgb.shape) >= 2 * side_px and not (rgb.shape[0] % 2 or rgb.shape[1] % 2):
        rgb = resize(rgb, rgb.shape[1] // 2, rgb.shape[0] // 2)
    return resize(rgb, *size_px.astype(int))


def differs(a: Picture, b: Picture, levels: int) -> NDArray[np.bool_]:
    """Return a mask [H, W] of the pixels that differ by more than `levels` in any channel."""
    return np.asarray(cv2.inRange(cv2.absdiff(a, b), np.zeros(3), np.full(3, float(levels))) == 0)


def resize_on_device(rgb: Tensor, width_px: int, height_px: int) -> Tensor:
    """`resize` for uint8 [N, H, W, 3], to within a level or two, as two matrix products."""
    shrinks = width_px * height_px < rgb.shape[1] * rgb.shape[2]
    down = _resampling(rgb.shape[1], height_px, shrinks, rgb.device)
    across = _resampling(rgb.shape[2], width_px, shrinks, rgb.device)
    planes = down @ rgb.movedim(-1, 1).float() @ across.T
    return planes.round_().clamp_(0, 255).byte().movedim(1, -1)


@lru_cache(maxsize=8)
def _resampling(from_px: int, to_px: int, shrinks: bool, device: torch.device) -> Tensor:
    """Return OpenCV's resampling weights [to, from], found by resizing an identity matrix."""
    method = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    weights = cv2.resize(np.eye(from_px, dtype=np.float32), (from_px, to_px), interpolation=method)
    return torch.from_numpy(weights).to(device)


def to_device(rgb: Tensor, device: torch.device) -> Tensor:
    is_pinned = device.type == "cuda" and rgb.is_cpu
    return (rgb.pin_memory() if is_pinned else rgb).to(device, non_blocking=is_pinned)


def calibration_image(side_px: int) -> Picture:
    """Draw the picture that int8 is calibrated on. Overlapping discs have a photo's statistics."""
    rng = np.random.RandomState(0)  # the one generator whose stream NumPy never changes
    image = np.full((side_px, side_px, 3), 128, np.uint8)
    for radius_px in side_px / 2 / np.sqrt(np.arange(1, 400)):
        colour = rng.uniform(30, 220) + rng.normal(0, 25, 3)
        cv2.circle(
            image, rng.randint(side_px, size=2).tolist(), round(radius_px), colour.tolist(), -1
        )
    return image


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
        rgb = to_device(rgb, self.device)
        tiles: Tensor = rgb.unflatten(2, (-1, self.side_px)).unflatten(1, (-1, self.side_px))
        return tiles.transpose(2, 3).flatten(3).flatten(1, 2)

    def __call__(self, patches: Tensor) -> Tensor:
        return self.linear(patches.float().sub_(self.mean).div_(self.std))


def interpolate_positions(positions: Tensor, side: int) -> Tensor:
    """Resize a square of position embeddings [S * S, C] to another `side`, in patches."""
    square = positions.cpu().T.unflatten(1, (math.isqrt(len(positions)), -1))[None]
    return F.interpolate(square, side, mode="bicubic")[0].flatten(1).T.to(positions.device)
