"""A window is a few seconds of tracks. It is the unit that the index yields and caches."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from artstvg_cli.core.nouns import PEOPLE
from artstvg_cli.models.confidence import LIKELY_LOGIT

ResumeState = dict[str, Tensor]  # all that the encoder needs to go on after a window


class View(IntEnum):
    """How well a thing is seen in one sample."""

    WHOLE = 0
    HIDDEN = 1  # in part, behind something else
    CUT_OFF = 2  # by the picture's border


class Window(NamedTuple):
    """T frames without a cut, by the H tracks that they show. An unseen box is all zeros.

    The same type holds visits, once the tracks have been mended.
    """

    time_s: Tensor  # [T] float64
    after_cut: Tensor  # [T] bool
    is_relit: Tensor  # [T] bool: the light has jumped since the last frame
    camera: Tensor  # [T, 2, 3] its move since the last frame, as `camera_move`; NaN if it was lost
    ids: Tensor  # [H]
    seen: Tensor  # [T, H] bool
    box: Tensor  # [T, H, 4] corners, as fractions of the picture
    change: Tensor  # [T, H] the share of the box that changed since the last frame
    objectness: Tensor  # [T, H] see `Detections`, for this and the next two
    mover_score: Tensor  # [T, H]
    by_noun: Tensor  # [T, H, nouns]
    colours: Tensor  # [T, H, 2, colours]
    palette: Tensor  # [T, H, stripes, bins] see `palettes`
    embedding: Tensor  # [T, H, D] the detector's, packed
    extras: Tensor  # [T, H, E] see `Proposals`
    appearance_row: Tensor  # [T, H] into `appearance`, -1 for none
    appearance: Tensor  # [A, D] the embeddings of some of the tracks' crops
    is_idle: Tensor = torch.tensor(False)  # []: nothing has changed since the window before it
    thumbnails: Tensor = torch.zeros(0)  # [2, rows, columns, 3] of its first and last frames
    # S more boxes, from one frame: see `survey.py`. An idle window has none.
    survey_box: Tensor = torch.zeros(0)  # [S, 4]
    survey_seen: Tensor = torch.zeros(0)  # [T, S] bool
    survey_embedding: Tensor = torch.zeros(0)  # [S, D] packed
    survey_extras: Tensor = torch.zeros(0)  # [S, E]
    survey_colours: Tensor = torch.zeros(0)  # [S, 2, colours]
    # Only a window of visits has the rest.
    view: Tensor = torch.zeros(0)  # [T, H] a `View`
    is_new: Tensor = torch.zeros(0)  # [T, H] bool: the visit's first frame
    velocity: Tensor = torch.zeros(0)  # [T, H, 2] picture fractions a second
    previous_box: Tensor = torch.zeros(0)  # [T, H, 4] the last box, moved on at that velocity
    open_ids: Tensor = torch.zeros(0)  # the visits that may go on after it, seen in it or not

    @property
    def is_person(self) -> Tensor:
        """[H]: whether the detector takes each for a person, in any frame in which it is seen."""
        return ((self.by_noun[..., : len(PEOPLE)].amax(-1) > LIKELY_LOGIT) & self.seen).any(0)

    def on_clock(self, start_s: float) -> "Window":
        """Move it to the clock of a recording in which its file begins at this time."""
        # A sample's time must lead back to its frame, which is found by the millisecond.
        time_s = [round(start_s + round(x, 3), 3) for x in self.time_s.tolist()]
        return self._replace(time_s=torch.tensor(time_s, dtype=torch.float64))

    def state_dict(self) -> dict[str, Tensor]:
        """Only the boxes that are seen are stored."""
        boxes = () if self.is_idle else BY_BOX[1:]
        return {
            name: x[self.seen] if name in boxes else x.clone() for name, x in self._asdict().items()
        }

    @classmethod
    def from_state_dict(cls, state: dict[str, Tensor]) -> "Window":
        seen, fields = state["seen"], dict(state)
        for name in () if state["is_idle"] else BY_BOX[1:]:
            fields[name] = blank(name, state[name], seen.shape)
            fields[name][seen] = state[name]
        return cls(**fields)

    @classmethod
    def idle(cls, time_s: float) -> "Window":
        """The end of a stretch in which nothing changed."""
        no, camera = torch.zeros(1, dtype=torch.bool), torch.eye(2, 3)[None]
        of_frame = torch.tensor([time_s], dtype=torch.float64), no, no, camera
        nothing = (torch.zeros(0) for _ in range(len(BY_BOX) + 2))
        return cls(*of_frame, *nothing)._replace(is_idle=torch.tensor(True))


BY_FRAME = Window._fields[: Window._fields.index("ids")]
BY_BOX = Window._fields[Window._fields.index("seen") : Window._fields.index("appearance")]
OF_VISITS = "view", "is_new", "velocity", "previous_box"


def blank(name: str, rows: Tensor, shape: Sequence[int]) -> Tensor:
    """Return a field [T, H, ...] in which no box is seen, for rows [N, ...] like these."""
    return rows.new_full((*shape, *rows.shape[1:]), -1 if name == "appearance_row" else 0)


def pack(embedding: NDArray[Any]) -> NDArray[np.int8]:
    """Quantise to int8. Only an embedding's direction matters, so no scale is stored."""
    largest = np.abs(embedding).max(-1, keepdims=True).clip(min=1e-12)
    return np.asarray((embedding / largest * 127).round(), np.int8)


def unpack(packed: Tensor) -> Tensor:
    embedding = packed.to(torch.float32, copy=True)
    # In place, which for thousands of rows is many times faster than making a second copy.
    return embedding.div_(embedding.norm(dim=-1, keepdim=True).clamp(min=1e-12))
