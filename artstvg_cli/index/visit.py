"""A visit is one thing's unbroken time in view. Every query is answered from the same visits."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Array, concatenated
from artstvg_cli.core.boxes import box_centre
from artstvg_cli.core.results import Bystander, Tube
from artstvg_cli.core.tubes import boxed_tube
from artstvg_cli.index.subjects import Descriptor
from artstvg_cli.index.tracker import Floats

_MIN_GAP_S = 0.7  # between two sightings; a shorter gap is just a missed detection


class Samples(NamedTuple):
    """The N frames from a visit's first sighting to its last, whether it is seen in them or not."""

    time_s: Array  # [N]
    span_s: Array  # [N, 2] the time that each stands for
    is_idle: NDArray[np.bool_]  # [N] see `Window`
    camera: Floats  # [N, 2, 3] likewise
    seen: NDArray[np.bool_]  # [N]
    box: Floats  # [N, 4] this and the rest are as a `Window` has them
    view: NDArray[np.int64]  # [N]
    change: Floats  # [N]
    objectness: Floats  # [N]

    def rows(self, which: NDArray[np.bool_] | slice) -> "Samples":
        return Samples._make(x[which] for x in self)


@dataclass(frozen=True, eq=False)
class Visit:
    """A very long one comes in parts, so that memory stays flat. All but the last are not over."""

    id: int
    kind: str  # one of the everyday nouns
    subject: int
    looks: Descriptor
    samples: Samples
    bystanders: Array  # [M, 6] when and where others were in its box: see `Bystander`
    watched_s: tuple[float, float]  # the span around it that was seen without a cut
    is_over: bool = True
    crowd: float = 1.0  # how many people, animals and vehicles were in view with it, on average

    @cached_property
    def sightings(self) -> Samples:
        return self.samples.rows(self.samples.seen)

    @property
    def span_s(self) -> tuple[float, float]:
        span_s = self.samples.span_s[self.samples.seen]
        return float(span_s[0, 0]), float(span_s[-1, 1])

    def followed_by(self, part: "Visit") -> "Visit":
        samples = Samples._make(concatenated([self.samples, part.samples]))
        bystanders = np.concatenate([self.bystanders, part.bystanders])
        watched_s = self.watched_s[0], part.watched_s[1]
        return replace(part, samples=samples, bystanders=bystanders, watched_s=watched_s)

    def part(self, sightings: slice) -> Self:
        rows = np.flatnonzero(self.samples.seen)[sightings]
        return replace(self, samples=self.samples.rows(slice(rows[0], rows[-1] + 1)))

    def tube(self, score: float, size_px: tuple[int, int], boxes: Floats | None = None) -> Tube:
        """`boxes` [N, 4] take the place of its sightings' own."""
        seen, scale = self.sightings, np.array(size_px * 2)
        boxes = seen.box if boxes is None else boxes
        tube = boxed_tube(self.span_s, score, seen.time_s.tolist(), boxes * scale)
        # An idle stretch is one sample, at its end, and what it shows was there all along.
        was_missed = (np.diff(np.flatnonzero(self.samples.seen)) > 1) & ~seen.is_idle[1:]
        is_gap = was_missed & (np.diff(seen.time_s) >= _MIN_GAP_S)
        gaps = np.column_stack([seen.time_s[:-1], seen.time_s[1:]])[is_gap].round(3)
        spans_s, swept = self.bystanders[:, :2].round(3), (self.bystanders[:, 2:] * scale).round()
        others = zip(spans_s.tolist(), map(tuple, swept.tolist()), strict=True)
        bystanders = tuple(Bystander(start_s, end_s, box) for (start_s, end_s), box in others)
        tube = replace(tube, gaps=tuple(map(tuple, gaps.tolist())), bystanders=bystanders)
        return replace(
            tube.part(tube.start, tube.end, tube.boxes), kind=self.kind, subject=self.subject
        )

    def camera_moves(self) -> tuple[Array, Array]:
        """Return how the camera alone shifted [N, 2] and scaled [N] the box before each sighting.

        The second is a logarithm. Both are NaN where the camera's move is not known.
        """
        samples = self.samples
        rows = np.flatnonzero(samples.seen)
        moves = samples.camera[rows[0] + 1 : rows[-1] + 1].astype(float)
        if not len(moves):
            return np.zeros((1, 2)), np.zeros(1)
        centre = box_centre(samples.box[rows[:-1]]).repeat(np.diff(rows), 0)
        shift = np.einsum("nij,nj->ni", moves[..., :2], centre) + moves[..., 2] - centre
        area = moves[:, 0, 0] * moves[:, 1, 1] - moves[:, 0, 1] * moves[:, 1, 0]
        steps = np.column_stack([shift, np.log(np.abs(area) + 1e-9) / 2])
        sums = np.pad(np.add.reduceat(steps, rows[:-1] - rows[0]), ((1, 0), (0, 0)))
        return sums[:, :2], sums[:, 2]
