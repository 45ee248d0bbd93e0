"""What a visit's boxes say once they are known to be its own: its steady path, and each view."""

import numpy as np

from artstvg_cli.core.arrays import Array
from artstvg_cli.core.boxes import box_area, box_centre, box_intersection
from artstvg_cli.index.mending.table import Table, means, pairs_in_one_frame
from artstvg_cli.index.tracker import Indices
from artstvg_cli.index.window import View
from artstvg_cli.models.confidence import LIKELY_LOGIT

_SMOOTHING = 0.35  # how far a box is pulled toward the line between its neighbours
_MAX_SMOOTHED_S = 1.4  # between those neighbours; over more, a real path bends
_BORDER = 0.01  # of the picture: a box's edge this near the border is cut off by it
_COVERED_SHARE = 0.3  # of a box, by a nearer one
# Behind what no track holds, such as a pillar, a box is both smaller and less sure than usual.
_USUAL_S, _SHRUNK_SHARE, _UNSURE_LOGITS = 3.0, 0.8, 0.7


def smoothed_boxes(table: Table) -> Array:
    """[N, 4]: damp jitter, by a pull toward the line between a box's neighbours, with no lag."""
    before, after, clock_s = table.neighbours(-1), table.neighbours(1), table.clock_s
    apart_s = clock_s[after] - clock_s[before]
    share = ((clock_s - clock_s[before]) / apart_s.clip(min=1e-6))[:, None]
    between = table.box[before] + share * (table.box[after] - table.box[before])
    pull = _SMOOTHING * (apart_s <= _MAX_SMOOTHED_S)[:, None]
    return np.asarray(table.box + pull * (between - table.box))


def velocities(table: Table) -> tuple[Array, Array]:
    """Return each box's velocity [N, 2], and the box before it [N, 4] as that would move it on."""
    before, after, centre = table.neighbours(-1), table.neighbours(1), box_centre(table.box)
    apart_s = (table.clock_s[after] - table.clock_s[before]).clip(min=1e-3)
    velocity = (centre[after] - centre[before]) / apart_s[:, None]
    moved = velocity * (table.clock_s - table.clock_s[before])[:, None]
    return velocity, table.box[before] + np.tile(moved, 2)


def views(table: Table, aspect: float) -> Indices:
    """[N]: each row's `View`. Of two boxes, the one whose lower edge is lower is the nearer."""
    box, area, near = table.box, box_area(table.box), table.near(_USUAL_S)
    is_hidden = area < _SHRUNK_SHARE * means(area, *near)
    is_hidden &= table.score < means(table.score, *near) - _UNSURE_LOGITS
    a, b = pairs_in_one_frame(table)
    is_in_front = (box[b, 3] > box[a, 3]) & (table.score[b] > LIKELY_LOGIT)
    covered = box_intersection(box[a], box[b]) / (area[a] + 1e-9)
    # What lies wholly within a larger box is more often carried, or on it, than behind it.
    is_cover = (covered > _COVERED_SHARE) & (
        (covered < 1) | (table.families()[a] == table.families()[b])
    )
    is_hidden[a[is_in_front & is_cover]] = True
    is_cut_off = (np.abs(box / [aspect, 1, aspect, 1] - [0, 0, 1, 1]) < _BORDER).any(1)
    return np.where(is_hidden, View.HIDDEN, np.where(is_cut_off, View.CUT_OFF, View.WHOLE))
