"""A stretch of one track, on its way to being a tube."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.open.spans.subjects import Sighting
from artstvg_cli.sampled import Array


@dataclass(frozen=True)
class PieceConfig:
    steadiness: float = 0.35  # how far a box is pulled toward the line between its neighbours
    # Of two pieces on one thing, the one with less score times length to this power is dropped,
    length_power: float = 0.25
    double_cover: float = 0.7  # if the smaller box lies this far within the other
    double_share: float = 0.5  # for more than this share of its frames.
    reach: float = 0.6  # one thing can move this many of its own sizes at once,
    reach_per_s: float = 0.64  # and this many more each second.


@dataclass(frozen=True, eq=False)
class Piece:
    frame: NDArray[np.int64]  # [N] rising, with gaps where the target was hidden
    box: Array  # [N, 4]
    probability: Array  # [N]
    shot: int  # how many cuts came before it
    rate: Callable[[Array], float]  # its probabilities to its score
    look: Sighting | None = None  # known once its track has ended; its parts share it

    @cached_property
    def score(self) -> float:
        return self.rate(self.probability)

    def part(self, where: NDArray[np.bool_] | slice) -> "Piece":
        return replace(
            self, frame=self.frame[where], box=self.box[where], probability=self.probability[where]
        )

    def followed_by(self, other: "Piece") -> "Piece":
        tail = other.part(other.frame > self.frame[-1])
        return replace(
            self,
            frame=np.concatenate([self.frame, tail.frame]),
            box=np.concatenate([self.box, tail.box]),
            probability=np.concatenate([self.probability, tail.probability]),
            look=max(self, other, key=lambda piece: piece.score).look,
        )


def steady(frame: NDArray[np.int64], box: Array, config: PieceConfig) -> Array:
    """Damp jitter: pull each box toward the line between its neighbours, which causes no lag."""
    share = ((frame[1:-1] - frame[:-2]) / (frame[2:] - frame[:-2]))[:, None]
    between = box[:-2] + share * (box[2:] - box[:-2])
    smooth = box.copy()
    smooth[1:-1] += config.steadiness * (between - box[1:-1])
    return smooth


def without_doubles(pieces: list[Piece], config: PieceConfig) -> list[Piece]:
    """Drop each piece that mostly covers what weightier ones do, such as a part of one."""
    kept: list[Piece] = []
    for piece in sorted(pieces, key=lambda p: -p.score * len(p.frame) ** config.length_power):
        doubled = np.zeros(len(piece.frame), bool)
        for other in kept:
            if other.frame[0] <= piece.frame[-1] and piece.frame[0] <= other.frame[-1]:
                at = other.frame.searchsorted(piece.frame).clip(max=len(other.frame) - 1)
                is_covered = _cover(piece.box, other.box[at]) > config.double_cover
                doubled |= (other.frame[at] == piece.frame) & is_covered
        if doubled.mean() <= config.double_share:
            kept.append(piece)
    return kept


def _cover(a: Array, b: Array) -> Array:
    """[N]: the share of the smaller of two boxes [N, 4] that lies in the other."""
    shared = (np.minimum(a[:, 2:], b[:, 2:]) - np.maximum(a[:, :2], b[:, :2])).clip(min=0).prod(1)
    areas = ((box[:, 2:] - box[:, :2]).prod(1) for box in (a, b))
    return np.asarray(shared / (np.minimum(*areas) + 1e-9))


def is_near(a: Array, b: Array, apart_s: float, config: PieceConfig) -> bool:
    """Whether one thing could have moved from one box to the other."""
    a, b = a.reshape(2, 2), b.reshape(2, 2)
    reach = np.maximum(a[1] - a[0], b[1] - b[0]) * (config.reach + config.reach_per_s * apart_s)
    return bool((np.abs(a.mean(0) - b.mean(0)) < reach).all())
