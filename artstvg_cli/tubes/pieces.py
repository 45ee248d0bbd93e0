"""A stretch of one track, on its way to being a tube."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.results import TimedBox, Tube

Array = NDArray[np.float64]

_MIN_BEST_FRAMES = 8
_BRIEF_FRAMES = 1.0  # a score counts this many blank frames too, so that a flicker scores less


@dataclass(frozen=True, eq=False)
class Piece:
    frame: NDArray[np.int64]  # [N] rising, with gaps where the target was hidden
    box: Array  # [N, 4]
    probability: Array  # [N]
    shot: int = 0  # how many cuts came before it

    @cached_property
    def score(self) -> float:
        """By its best third: a long stay always has poor views, which say little against it."""
        frames = len(self.frame)
        best = np.sort(self.probability)[-max(_MIN_BEST_FRAMES, frames // 3) :]
        return float(best.mean() * frames / (frames + _BRIEF_FRAMES))

    def part(self, where: NDArray[np.bool_] | slice) -> "Piece":
        return Piece(self.frame[where], self.box[where], self.probability[where], self.shot)

    def followed_by(self, other: "Piece") -> "Piece":
        tail = other.part(other.frame > self.frame[-1])
        return Piece(
            np.concatenate([self.frame, tail.frame]),
            np.concatenate([self.box, tail.box]),
            np.concatenate([self.probability, tail.probability]),
            self.shot,
        )


def to_tube(piece: Piece, size_px: tuple[int, int], times_s: Mapping[int, float]) -> Tube:
    """`times_s` is by frame. After a video's last, it has a time that puts the end halfway."""
    first, last = int(piece.frame[0]), int(piece.frame[-1])
    # The true ends lie somewhere between a sample that shows the target and one that does not.
    start_s = (times_s[max(first - 1, 0)] + times_s[first]) / 2
    end_s = (times_s[last] + times_s[last + 1]) / 2
    box_px = (piece.box * (size_px * 2)).round(1)
    boxes = tuple(
        TimedBox(round(times_s[frame], 3), tuple(box))
        for frame, box in zip(piece.frame.tolist(), box_px.tolist(), strict=True)
    )
    return Tube(round(start_s, 3), round(end_s, 3), round(piece.score, 4), boxes)


def steady(frame: NDArray[np.int64], box: Array) -> Array:
    """Damp jitter: pull each box toward the line between its neighbours, which causes no lag."""
    share = ((frame[1:-1] - frame[:-2]) / (frame[2:] - frame[:-2]))[:, None]
    between = box[:-2] + share * (box[2:] - box[:-2])
    smooth = box.copy()
    smooth[1:-1] += 0.35 * (between - box[1:-1])
    return smooth


def without_doubles(pieces: list[Piece]) -> list[Piece]:
    """Drop each piece that mostly covers what weightier ones do, such as a part of one."""
    kept: list[Piece] = []
    for piece in sorted(pieces, key=lambda p: -p.score * len(p.frame) ** 0.25):
        doubled = np.zeros(len(piece.frame), bool)
        for other in kept:
            if other.frame[0] <= piece.frame[-1] and piece.frame[0] <= other.frame[-1]:
                at = other.frame.searchsorted(piece.frame).clip(max=len(other.frame) - 1)
                doubled |= (other.frame[at] == piece.frame) & (
                    _cover(piece.box, other.box[at]) > 0.7
                )
        if doubled.mean() <= 0.5:
            kept.append(piece)
    return kept


def _cover(a: Array, b: Array) -> Array:
    """[N]: the share of the smaller of two boxes [N, 4] that lies in the other."""
    shared = (np.minimum(a[:, 2:], b[:, 2:]) - np.maximum(a[:, :2], b[:, :2])).clip(min=0).prod(1)
    areas = ((box[:, 2:] - box[:, :2]).prod(1) for box in (a, b))
    return np.asarray(shared / (np.minimum(*areas) + 1e-9))


def is_near(a: Array, b: Array, frames_apart: int) -> bool:
    """Whether one thing could have moved from one box to the other."""
    a, b = a.reshape(2, 2), b.reshape(2, 2)
    reach = np.maximum(a[1] - a[0], b[1] - b[0]) * (0.6 + 0.2 * frames_apart)
    return bool((np.abs(a.mean(0) - b.mean(0)) < reach).all())


def sigmoid(logit: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-logit.clip(-30, 30))))


def logit(probability: Array) -> Array:
    bounded = probability.clip(1e-6, 1 - 1e-6)
    return np.asarray(np.log(bounded / (1 - bounded)))
