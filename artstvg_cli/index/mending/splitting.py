"""Where a track may have gone over to something else. Linking joins again what it can."""

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.boxes import box_centre, box_size
from artstvg_cli.index.mending.table import ACTIVE_CHANGE, Table, is_background, means

_MAX_MISSED_S = 0.5  # the tracker's guess after a longer absence is made again, with hindsight
_COMPARED_S = 1.3  # colours and scores are compared over this long, before and after
# Each of these alone makes a break. They add up.
_PALETTE_CHANGE = 0.42  # a cosine distance, beyond how much the colours vary on either side
_SCORE_CHANGE = 4.0  # in logits: a box that stays on the background loses its score
_JUMP_SIZES = 1.2  # of a box's move, beyond what it moved just before and just after
_BACKGROUND_S = 3.0


def breaks(table: Table) -> NDArray[np.bool_]:
    """[N]: whether a row may show another thing than the row before it in its chain."""
    row, before = np.arange(len(table.chain)), table.neighbours(-1)
    first, stop = table.near(_COMPARED_S)
    sides = (np.minimum(first, before), row), (row, np.maximum(stop - 1, row + 1))
    earlier, later = (means(table.palette, *side) for side in sides)
    # Half of this squared distance is the cosine distance, less the variation within each side.
    change = np.square(earlier - later).sum(1) / 2 / _PALETTE_CHANGE
    change += np.abs(np.subtract(*(means(table.score, *side) for side in sides))) / _SCORE_CHANGE
    change *= table.light[sides[0][0]] == table.light[sides[1][1] - 1]
    change = (change + _jumps(table) / _JUMP_SIZES) * ~table.is_first
    is_peak = (change > change[before]) & (change >= change[table.neighbours(1)])
    missed_s = table.clock_s - table.clock_s[before] - table.gap_s
    return np.asarray(
        (is_peak & (change > 1)) | (missed_s > _MAX_MISSED_S) | _leaves_background(table)
    )


def _leaves_background(table: Table) -> NDArray[np.bool_]:
    """[N]: where a box that was on the background begins to change."""
    earlier = table.near(_BACKGROUND_S)[0], np.arange(len(table.chain))
    score, change = means(table.score, *earlier), means(table.change, *earlier)
    is_active = table.change > ACTIVE_CHANGE
    begins = is_active & ~is_active[table.neighbours(-1)]
    length_s = table.clock_s - table.clock_s[earlier[0]]
    return np.asarray(begins & is_background(table.families(), score, change, length_s))


def _jumps(table: Table) -> NDArray[np.float64]:
    """[N]: in its own sizes, how far a box leapt, with hardly any movement before and after."""
    before, after = table.neighbours(-1), table.neighbours(1)
    apart_s = (table.clock_s - table.clock_s[before]).clip(min=1e-3)[:, None]
    size = np.sqrt(box_size(table.box).prod(1) + 1e-6)
    leaps = []
    for place in box_centre(table.box), box_centre(table.box) - table.pan:
        velocity = (place - place[before]) / apart_s
        surprises = (
            np.linalg.norm((velocity - velocity[n]) * apart_s, axis=1) for n in (before, after)
        )
        leaps.append(np.minimum.reduce([*surprises, np.linalg.norm(velocity * apart_s, axis=1)]))
    return np.asarray(np.minimum(*leaps) / np.maximum(size, size[before]))
