"""A window is a few seconds of tracks. It is the unit that the index yields and caches."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

ResumeState = dict[str, Tensor]  # all that the encoder needs to go on after a window
MOVER_LOGIT = -3.0  # the `mover_score` from which a box may hold a person, an animal or a vehicle


class Window(NamedTuple):
    """T frames without a cut, by H slots. A track out of sight keeps its last values."""

    time_s: Tensor  # [T] float64
    after_cut: Tensor  # [T] bool
    camera: Tensor  # [T, 2, 3] its move since the last frame, as `camera_move`; NaN if it was lost
    track: Tensor  # [T, H] the id in each slot, -1 where empty
    seen: Tensor  # [T, H] bool
    is_new: Tensor  # [T, H] bool: the track's first frame
    box: Tensor  # [T, H, 4] corners, as fractions of the picture
    previous_box: Tensor  # [T, H, 4] the last box, moved on at the track's velocity
    velocity: Tensor  # [T, H, 2] picture fractions a frame
    link_cost: Tensor  # [T, H]
    change: Tensor  # [T, H] the share of the box that changed since the last frame
    objectness: Tensor  # [T, H]
    mover_score: Tensor  # [T, H] see `Detections`
    colours: Tensor  # [T, H, 2, colours]
    palette: Tensor  # [T, H, stripes, bins] see `palettes`
    embedding: Tensor  # [T, H, D] the detector's, packed
    extras: Tensor  # [T, H, E] see `Proposals`
    appearance: Tensor  # [A, D] one row for each track that has been embedded
    appearance_row: Tensor  # [T, H] into `appearance`, -1 for none
    motion: Tensor  # [M, D] the same for clips; empty if the checkpoint has no motion model
    motion_row: Tensor  # [T, H]
    is_idle: Tensor = torch.tensor(False)  # []: nothing has changed since the window before it
    # S more boxes, from one frame: see `survey.py`. An idle window has none.
    survey_box: Tensor = torch.zeros(0)  # [S, 4]
    survey_seen: Tensor = torch.zeros(0)  # [T, S] bool
    survey_embedding: Tensor = torch.zeros(0)  # [S, D] packed
    survey_extras: Tensor = torch.zeros(0)  # [S, E]
    survey_colours: Tensor = torch.zeros(0)  # [S, 2, colours]


def pack(embedding: NDArray[Any]) -> NDArray[np.int8]:
    """Quantise to int8. Only an embedding's direction matters, so no scale is stored."""
    largest = np.abs(embedding).max(-1, keepdims=True).clip(min=1e-12)
    return np.asarray((embedding / largest * 127).round(), np.int8)


def unpack(packed: Tensor) -> Tensor:
    embedding = packed.to(torch.float32, copy=True)
    # In place, which for thousands of rows is many times faster than making a second copy.
    return embedding.div_(embedding.norm(dim=-1, keepdim=True).clamp(min=1e-12))
