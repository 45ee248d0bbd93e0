"""Resizing and comparing pictures, and turning them into a vision transformer's tokens."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from artstvg_cli.core.arrays import Picture
from artstvg_cli.models.weights import Weights, dense

_MAX_FLOAT_PIXELS = 2**24  # that a device resizes at once, which is 200 MB as floats


def resize(rgb: Picture, width_px: int, height_px: int) -> Picture:
    shrinks = width_px * height_px < rgb.shape[0] * rgb.shape[1]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(rgb, (width_px, height_px), interpolation=method), np.uint8)


def reduced(rgb: Picture, side_px: int) -> Picture:
    """Resize to a longer side of `side_px`. It halves first, which is many times faster."""
    size_px = (np.array(rgb.shape[1::-1]) * side_px / max(rgb.shape)).round().clip(min=1)
    return resize(halved(rgb, side_px), *size_px.astype(int))


def halved(rgb: Picture, side_px: int) -> Picture:
    """Halve a picture for as long as its longer side stays at least `side_px`."""
    while max(rgb.shape) >= 2 * side_px and not (rgb.shape[0] % 2 or rgb.shape[1] % 2):
        rgb = resize(rgb, rgb.shape[1] // 2, rgb.shape[0] // 2)
    return rgb


def differs(a: Picture, b: Picture, levels: int) -> NDArray[np.bool_]:
    """Return a mask [H, W] of the pixels that differ by more than `levels` in any channel."""
    return np.asarray(cv2.inRange(cv2.absdiff(a, b), np.zeros(3), np.full(3, float(levels))) == 0)


def resize_tensor(rgb: Tensor, width_px: int, height_px: int) -> Tensor:
    """`resize` for uint8 [N, H, W, 3], on the device that holds them."""
    if not rgb.is_cpu:
        return resize_on_device(rgb, width_px, height_px)
    return torch.from_numpy(np.stack([resize(one, width_px, height_px) for one in rgb.numpy()]))


def resize_on_device(rgb: Tensor, width_px: int, height_px: int) -> Tensor:
    """The same in torch, to within a level or two. Shrinking is two matrix products."""
    height, width = rgb.shape[1:3]
    weights = _area_weights if width_px <= width and height_px <= height else _linear_weights
    resized = []
    for part in rgb.split(max(1, _MAX_FLOAT_PIXELS // (height * width))):
        planes = part.movedim(-1, 1).float()
        if width_px * height_px < height * width:
            down = weights(height, height_px, rgb.device)
            planes = down @ planes @ weights(width, width_px, rgb.device).T
        else:
            planes = F.interpolate(planes, (height_px, width_px), mode="bicubic")
        resized.append(planes.round_().clamp_(0, 255).byte().movedim(1, -1))
    return torch.cat(resized)


def _area_weights(from_px: int, to_px: int, device: torch.device) -> Tensor:
    """Return [to, from]: the share of each new pixel that each old one covers."""
    edges = torch.linspace(0, from_px, to_px + 1, device=device)[:, None]
    covered = (edges - torch.arange(from_px, device=device)).clamp(0, 1)
    return covered.diff(dim=0) * (to_px / from_px)


def _linear_weights(from_px: int, to_px: int, device: torch.device) -> Tensor:
    """Return [to, from] where one side grows. OpenCV then blends only two pixels along a side."""
    new, zoom = np.arange(to_px), to_px / from_px
    first = np.floor(new * (1 / zoom))
    share_of_second = (new + 1 - (first + 1) * zoom).astype(np.float32).clip(min=0) % 1
    places = (first + share_of_second).clip(max=from_px - 1).astype(np.float32)
    distances = to_device(torch.from_numpy(places), device)[:, None]
    distances = distances - torch.arange(from_px, device=device)
    return (1 - distances.abs()).clamp(min=0)


def as_tensor(rgb: Picture) -> Tensor:
    """Share a picture's memory. It is copied only if it is read-only, which torch cannot honour."""
    return torch.from_numpy(np.require(rgb, requirements=["WRITEABLE", "C_CONTIGUOUS"]))


def upload(pictures: Sequence[Picture], device: torch.device) -> Tensor:
    """Return pictures of one size as uint8 [N, H, W, 3] on the device."""
    is_pinned = device.type == "cuda"
    batch = torch.empty(len(pictures), *pictures[0].shape, dtype=torch.uint8, pin_memory=is_pinned)
    np.stack(pictures, out=batch.numpy())
    return batch.to(device, non_blocking=is_pinned)


def to_device(x: Tensor, device: torch.device) -> Tensor:
    """Copy from pinned memory, so that the host need not wait for the GPU's earlier work."""
    is_pinned = device.type == "cuda" and x.is_cpu
    return (x.pin_memory() if is_pinned else x).to(device, non_blocking=is_pinned)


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


def resize_positions(positions: Tensor, side: int, mode: str) -> Tensor:
    """Resize a square of position embeddings [S * S, C] to another `side`, in patches."""
    square = positions.cpu().T.unflatten(1, (math.isqrt(len(positions)), -1))[None]
    return F.interpolate(square, side, mode=mode)[0].flatten(1).T.to(positions.device)
