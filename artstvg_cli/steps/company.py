"""Who is with a subject, for a query that needs several participants together.

A length is the longer side of a box, which for someone standing is their height.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Array, ramp
from artstvg_cli.core.boxes import box_centre, box_hull, box_intersection, box_size
from artstvg_cli.core.results import Bystander, Tube
from artstvg_cli.core.tubes import boxed_tube

# How many lengths apart two participants may be.
TOUCHING_LENGTHS, GROUP_LENGTHS, NEARBY_LENGTHS, IN_SIGHT_LENGTHS = 0.4, 0.7, 1.5, 4.0
_FADING = 2.0  # at this many times their reach, two are not together at all
_MIN_SHARE = 0.4  # of a span, for which a companion must be there
_UPRIGHT_ASPECT = 1.3  # a box's height over its width; someone who is seen from above has less
_DRIFT_S, _DRIFT_LENGTHS_PER_S = 0.9, (0.5, 0.25)  # over this long: it passes by, and it keeps pace
_REACH_PER_MEMBER = 0.5  # each further member of a group adds this share to its reach


class Reach(NamedTuple):
    """How near a step needs its further participants to be."""

    lengths: float
    is_optional: bool = False  # it can also be done with nobody there, as a kick can
    keeps_pace: bool = False  # they go where the subject goes, or stay with it, and do not pass by


class Neighbours(NamedTuple):
    """The K visits that are nearest to a subject in each of its N sightings."""

    ids: NDArray[np.int64]  # [N, K] -1 where there are fewer
    box: Array  # [N, K, 4] in pixels
    fit: Array  # [N, K, C] from 0 to 1: how well each fits each of the query's C companions
    is_person: NDArray[np.bool_]  # [N, K]


@dataclass(frozen=True)
class Company:
    time_s: Array  # [N] of the subject's sightings
    box: Array  # [N, 4] the subject's, in pixels
    neighbours: Neighbours

    def together(self, reach: Reach) -> Array:
        """[N] from 0 to 1: whether each companion that is needed is within reach."""
        return _assigned(self._suited(reach))[1]

    def toward(self, reach: Reach) -> Array:
        """[N, 2]: the direction in which the first companion is, at unit length."""
        nearest = _assigned(self._suited(reach))[0][:, 0]
        offset = box_centre(self.neighbours.box[np.arange(len(nearest)), nearest] - self.box)
        return np.asarray(offset / (np.linalg.norm(offset, axis=1, keepdims=True) + 1e-9))

    def members(self, start_s: float, end_s: float, reach: Reach) -> tuple[int, ...]:
        """Return the visit that is each companion in a span, or none if any of them is lacking."""
        rows = self._rows(start_s, end_s)
        ids, which = np.unique(self.neighbours.ids[rows], return_inverse=True)
        suited = self._suited(reach)[rows]  # [n, K, C]
        shares = np.zeros((len(ids), suited.shape[2]))
        np.add.at(shares, which.reshape(suited.shape[:2]), suited / len(suited))
        chosen, least = _assigned(shares[None])
        return tuple(ids[chosen[0]].tolist()) if least[0] >= _MIN_SHARE else ()

    def tube_of(self, member: int, start_s: float, end_s: float) -> Tube:
        """Return a neighbour's boxes in a span, in some of which it must have been seen."""
        rows = self._rows(start_s, end_s)
        at, column = (self.neighbours.ids[rows] == member).nonzero()
        box = self.neighbours.box[rows][at, column]
        return boxed_tube((start_s, end_s), 1.0, self.time_s[rows][at].tolist(), box)

    def bystanders(self, group: Tube, members: tuple[int, ...]) -> tuple[Bystander, ...]:
        """Return where anyone else comes into the boxes of a tube that holds a whole group."""
        (ids, box, _, is_person), found = self.neighbours, []
        rows = self._rows(group.start, group.end)
        for row in range(max(0, rows.start - 1), min(rows.stop + 1, len(ids))):
            before = max(0, row - 1)
            times_s = self.time_s[[before, min(row + (row == 0), len(ids) - 1)]].round(3)
            held = box_hull(*group.boxes_at(times_s))
            for column in np.flatnonzero(is_person[row] & ~np.isin(ids[row], members)):
                was = box[before, ids[before] == ids[row, column]]
                swept = box_hull(box[row, column], was[0] if len(was) else box[row, column])
                if box_intersection(swept, held) > 0:
                    start_s, end_s = times_s.tolist()
                    found.append(Bystander(start_s, end_s, tuple(swept.round().tolist())))
        return tuple(found)

    def _rows(self, start_s: float, end_s: float) -> slice:
        first, stop = self.time_s.searchsorted([start_s, end_s]).tolist()
        first = min(first, len(self.time_s) - 1)
        return slice(first, max(stop, first + 1))

    @cached_property
    def _gap_lengths(self) -> Array:
        """[N, K]. Of two upright boxes that overlap one may be far behind, which its feet show."""
        own, other = self.box[:, None], self.neighbours.box
        gaps = np.maximum(own, other)[..., :2] - np.minimum(own, other)[..., 2:]
        sizes = np.stack(np.broadcast_arrays(box_size(own), box_size(other))) + 1  # [2, N, K, 2]
        across, above = np.moveaxis(gaps.clip(min=0), -1, 0) / sizes.max((0, 3))
        behind = np.abs(own[..., 3] - other[..., 3]) / sizes[..., 1].min(0)
        are_upright = (sizes[..., 1] > _UPRIGHT_ASPECT * sizes[..., 0]).all(0)
        return np.asarray(np.hypot(across, np.where(are_upright, behind, above)))

    @cached_property
    def _drift_lengths_per_s(self) -> Array:
        """[N, K]: how fast each neighbour moves, as the subject sees it. It is 0 for a newcomer."""
        ids, box, _, _ = self.neighbours
        offset = box_centre(box - self.box[:, None])  # [N, K, 2]
        earlier = self.time_s.searchsorted(self.time_s - _DRIFT_S, "right").clip(min=1) - 1
        is_same = ids[..., None] == ids[earlier, None]  # [N, K, K]
        was = np.take_along_axis(offset[earlier], is_same.argmax(-1)[..., None], 1)
        moved = np.linalg.norm(offset - was, axis=-1) * is_same.any(-1)
        scale = (box_size(self.box).max(-1) + 1) * (self.time_s - self.time_s[earlier] + 1e-3)
        return np.asarray(moved / scale[:, None])

    def _suited(self, reach: Reach) -> Array:
        """[N, K, C] from 0 to 1: whether each neighbour could be each companion."""
        ids, _, fit, _ = self.neighbours
        lengths = reach.lengths * (1 + _REACH_PER_MEMBER * max(0, fit.shape[2] - 1))
        near = ramp(self._gap_lengths, (_FADING * lengths, lengths)) * (ids >= 0)
        if reach.keeps_pace:
            near *= ramp(self._drift_lengths_per_s, _DRIFT_LENGTHS_PER_S)
        return np.asarray(near[..., None] * fit)


def _assigned(suited: Array) -> tuple[NDArray[np.int64], Array]:
    """Give each companion in turn the best of the neighbours [N, K, C] that is not yet taken.

    Returns their columns [N, C], and how well the worst of them is suited [N].
    """
    rows, count = np.arange(len(suited)), suited.shape[2]
    left, chosen, least = suited.copy(), np.zeros((len(rows), count), np.int64), np.ones(len(rows))
    for companion in range(count):
        chosen[:, companion] = best = left[..., companion].argmax(1)
        least = np.minimum(least, left[rows, best, companion])
        left[rows, best] = 0
    return chosen, least
