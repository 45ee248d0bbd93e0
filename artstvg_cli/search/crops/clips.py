"""Which frames, and which part of them, make a clip for the video model."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from artstvg_cli.core.arrays import Array
from artstvg_cli.core.boxes import box_hull
from artstvg_cli.index.config import Framing
from artstvg_cli.search.crops.framing import Crop, crop_of
from artstvg_cli.steps.kind import CLIP_S, ClipView
from artstvg_cli.steps.motion import Motion
from artstvg_cli.steps.sampling import nearest

_FRAMING = Framing(1.2, 1.0, 32)
_GRID_S = CLIP_S / 4  # a clip's middle snaps to this, so that queries about one visit share clips


class Clip(NamedTuple):
    """One part of the picture, which stays put so that the subject is seen to move within it."""

    first: Crop
    offsets_s: tuple[float, ...]  # of each frame, from the first

    @property
    def crops(self) -> list[Crop]:
        time_s = self.first.time_s
        return [self.first._replace(time_s=round(time_s + x, 3)) for x in self.offsets_s]


def clip_times_s(motion: Motion, middle_s: float, frames: int) -> list[float]:
    """Choose samples of the visit. Near its ends, the clip is moved to lie within it."""
    sampled_s, reach_s = motion.visit.samples.time_s.round(3), CLIP_S * (1 - 1 / frames) / 2
    middle_s = round(middle_s / _GRID_S) * _GRID_S
    first_s = max(sampled_s[0], min(middle_s - reach_s, sampled_s[-1] - 2 * reach_s))
    wanted_s = np.linspace(first_s, min(first_s + 2 * reach_s, sampled_s[-1]), frames)
    return [nearest(sampled_s, time_s) for time_s in wanted_s]


def clip_of(
    motion: Motion, times_s: Sequence[float], view: ClipView, members: Sequence[int] = ()
) -> Clip:
    """It is cut by the index's boxes, which are the same for every query."""
    seen, span_s = motion.visit.sightings, (min(times_s), max(times_s) + 1e-3)
    box = np.column_stack([np.interp(times_s, seen.time_s, edge) for edge in seen.box.T])
    boxes: list[Array] = [*(box * (motion.picture_px * 2))]
    if view == "group" and motion.company:
        tubes = (motion.company.tube_of(member, *span_s) for member in members)
        boxes += [np.array(timed.box) for tube in tubes for timed in tube.boxes]
    first = crop_of(reduce(box_hull, boxes), times_s[0], motion.picture_px, _FRAMING)
    return Clip(first, tuple(round(time_s - times_s[0], 3) for time_s in times_s))
