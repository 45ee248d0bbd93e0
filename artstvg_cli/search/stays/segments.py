"""A segment is a stretch of one track. Segments are joined and filtered, and become tubes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Array
from artstvg_cli.core.boxes import box_centre, box_containment, has_left
from artstvg_cli.core.pace import frames_in
from artstvg_cli.core.tubes import Rating
from artstvg_cli.search.subjects import Descriptor

_SMOOTHING = 0.35  # how far a box is pulled toward the line between its neighbours
# Of two segments on one object, the one with the lower score times length to this power is dropped.
_LENGTH_POWER = 0.25
# They are on one object if the smaller box lies this far inside the other, in this share of frames.
_DUPLICATE_CONTAINMENT = 0.7
_DUPLICATE_SHARE = 0.5
_REACH = 0.6  # an object can move this many of its own sizes at once,
_REACH_PER_S = 0.64  # and this many more in each second
_HEADING_S = 1.0  # a segment's last heading is measured over this long
_RATING = Rating()
_BY_FRAME = "frame", "box", "probability", "cues"


@dataclass(frozen=True, eq=False)
class Segment:
    frame: NDArray[np.int64]  # [N] rising, with gaps where the target was hidden
    box: Array  # [N, 4]
    probability: Array  # [N]
    cues: Array  # [N, 2] see `FrameScores`
    shot: int  # how many cuts came before it
    fps: float
    descriptor: Descriptor | None = None  # known once its track has ended
    is_trimmed: bool = False  # whether its first frames have been forgotten

    @cached_property
    def score(self) -> float:
        return _RATING.score(self.probability, self.fps)

    def part(self, where: NDArray[np.bool_] | slice) -> "Segment":
        return replace(self, **{name: getattr(self, name)[where] for name in _BY_FRAME})

    def has_left_after(self, unseen_frames: int) -> bool:
        """Whether the object would be out of the picture, if it went on as it was going."""
        since = max(0, len(self.frame) - 1 - frames_in(_HEADING_S, self.fps))
        frames = max(1, int(self.frame[-1] - self.frame[since]))
        velocity = (box_centre(self.box[-1]) - box_centre(self.box[since])) / frames
        return bool(has_left(self.box[-1], velocity * max(0, unseen_frames)))

    def followed_by(self, other: "Segment") -> "Segment":
        tail = other.part(other.frame > self.frame[-1])
        rows: dict[str, Any] = {
            name: np.concatenate([getattr(self, name), getattr(tail, name)]) for name in _BY_FRAME
        }
        better = max(self, other, key=lambda segment: segment.score)
        return replace(self, **rows, descriptor=better.descriptor)


def smoothed(frame: NDArray[np.int64], box: Array) -> Array:
    """Damp jitter: pull each box toward the line between its neighbours, which causes no lag."""
    share = ((frame[1:-1] - frame[:-2]) / (frame[2:] - frame[:-2]))[:, None]
    between = box[:-2] + share * (box[2:] - box[:-2])
    smooth = box.copy()
    smooth[1:-1] += _SMOOTHING * (between - box[1:-1])
    return smooth


def without_duplicates(segments: list[Segment]) -> list[Segment]:
    """Drop each segment that mostly covers the same object as better ones, or a part of it."""
    kept: list[Segment] = []
    for segment in sorted(segments, key=lambda p: -p.score * len(p.frame) ** _LENGTH_POWER):
        is_duplicate = np.zeros(len(segment.frame), bool)
        for other in kept:
            if other.frame[0] <= segment.frame[-1] and segment.frame[0] <= other.frame[-1]:
                at = other.frame.searchsorted(segment.frame).clip(max=len(other.frame) - 1)
                is_covered = box_containment(segment.box, other.box[at]) > _DUPLICATE_CONTAINMENT
                is_duplicate |= (other.frame[at] == segment.frame) & is_covered
        if is_duplicate.mean() <= _DUPLICATE_SHARE:
            kept.append(segment)
    return kept


def is_near(a: Array, b: Array, apart_s: float) -> bool:
    """Whether one object could have moved from one box to the other."""
    a, b = a.reshape(2, 2), b.reshape(2, 2)
    reach = np.maximum(a[1] - a[0], b[1] - b[0]) * (_REACH + _REACH_PER_S * apart_s)
    return bool((np.abs(a.mean(0) - b.mean(0)) < reach).all())
