"""Cutting a track's crops out of its frames, on the device that holds them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from artstvg_cli.index.config import Framing
from artstvg_cli.models.images import resize_tensor
from artstvg_cli.models.protocols import ImageText

WHOLE_WIDTH = 0.0, 1.0


def crop_box(
    picture: Tensor,
    box: Tensor,
    framing: Framing,
    side_px: int,
    room: tuple[float, float] = WHOLE_WIDTH,
) -> Tensor:
    """Cut the region around a box [4] out of a picture [H, W, 3], and resize it to a square.

    The region stays inside the picture. It is widened only within `room`, from left to right.
    """
    size = np.array(picture.shape[1::-1])  # width, height
    low, high = box.numpy().reshape(2, 2) * size
    extent = (high - low) * framing.margin
    extent = np.maximum(extent, extent.max() / framing.max_aspect)
    extent = extent.clip(framing.min_side_px, size).round().astype(int)
    left, top = ((low + high - extent) / 2).clip(0, size - extent).astype(int)
    right = min(left + extent[0], max(round(room[1] * size[0]), int(high[0]) + 1))
    left = max(left, min(round(room[0] * size[0]), int(low[0]), right - 1))
    return resize_tensor(picture[None, top : top + extent[1], left:right], side_px, side_px)[0]


def crop_track(
    model: ImageText,
    framing: Framing,
    pictures: Sequence[Tensor],
    box: Tensor,
    clearest: int,
    room: tuple[float, float] = WHOLE_WIDTH,
) -> Tensor:
    """Crop a track that has a box [T, 4] in each picture. Returns uint8 [frames, side, side, 3].

    A model of single images gets the `clearest` frame, and a video model evenly spaced ones.
    """
    if model.frames == 1:
        return crop_box(pictures[clearest], box[clearest], framing, model.side_px, room)[None]
    picks = np.linspace(0, len(pictures) - 1, model.frames).round().astype(int).tolist()
    return torch.stack([crop_box(pictures[t], box[t], framing, model.side_px) for t in picks])


def room_between(box: Tensor, others: Tensor) -> tuple[float, float]:
    """Return how far left and right of a box [4] the nearest of its neighbours begin.

    A neighbour is one of the `others` [N, 4] that stands level with it, and has its middle beside
    it. It may overlap the box: a wider crop of a half-hidden person would show who hides them.
    """
    x1, y1, x2, y2 = box.tolist()
    level = others[:, 3].clamp(max=y2) - others[:, 1].clamp(min=y1)
    left, right = others[level > (y2 - y1) / 2][:, ::2].T
    middle = (left + right) / 2
    return max([0.0, *right[middle < x1].tolist()]), min([1.0, *left[middle > x2].tolist()])
