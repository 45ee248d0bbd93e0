"""What the encoder knows of a stretch of video before it hears the query; the cached part."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

Bookmark = dict[str, Tensor]  # the encoder's state between two windows


class Window(NamedTuple):
    """T frames without a cut, by H slots. A track out of sight keeps its last values."""

    time_s: Tensor  # [T] float64
    after_cut: Tensor  # [T] bool
    track: Tensor  # [T, H] the id in each slot, -1 where empty
    seen: Tensor  # [T, H] bool
    is_new: Tensor  # [T, H] bool: the track's first frame
    box: Tensor  # [T, H, 4] corners, as fractions of the picture
    previous_box: Tensor  # [T, H, 4] the last one, moved on at the track's speed
    velocity: Tensor  # [T, H, 2] picture fractions a frame
    link_cost: Tensor  # [T, H]
    change: Tensor  # [T, H] the share of the box that changed since the last frame
    objectness: Tensor  # [T, H]
    moverness: Tensor  # [T, H]
    colours: Tensor  # [T, H, 2, colours]
    embedding: Tensor  # [T, H, D] the detector's, packed
    calibration: Tensor  # [T, H, 2]
    appearance: Tensor  # [A, D] one row for each track that was looked at closely
    appearance_row: Tensor  # [T, H] into `appearance`, -1 for none
    motion: Tensor  # [M, D]
    motion_row: Tensor  # [T, H]
    is_idle: Tensor = torch.tensor(False)  # []: nothing has changed since the window before it


def pack(embedding: Tensor) -> Tensor:
    """Only an embedding's direction matters, and a byte a channel keeps it."""
    return (F.normalize(embedding, p=torch.inf, dim=-1) * 127).round().to(torch.int8)


def unpack(packed: Tensor) -> Tensor:
    return F.normalize(packed.float(), dim=-1)
