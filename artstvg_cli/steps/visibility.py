"""Which of a visit's sightings show enough of it to tell its state. Only those can change."""

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import true_runs
from artstvg_cli.core.boxes import box_size
from artstvg_cli.index.visit import Samples, Visit
from artstvg_cli.index.window import View

# What is hidden for this share of the time, this long before and after, is always seen so.
_USUAL_SHARE, _USUAL_S = 0.6, 5.0
_LASTING_S = 2.5  # and so is what is hidden for this long at a stretch
# It takes this long to come into view, or to go out of it. To fall out of view is quicker.
_CROSSING_S = 0.8, 1.5
_PARTLY_SHARE = 0.95  # of its area when that is over: with less, it is still in part covered
_ROUNDING_S = 0.01


def clear_sightings(visit: Visit) -> NDArray[np.bool_]:
    """[N]: false where it is hidden for a moment, or is on its way into view or out of it.

    Someone who sits behind a desk, or is filmed from the waist up, is clear all the same.
    """
    seen, (first_s, last_s) = visit.sightings, visit.watched_s
    is_clear = ~_is_briefly_hidden(seen)
    # A visit that begins with the video or at a cut was there already.
    if seen.time_s[0] > first_s + _ROUNDING_S:
        is_clear &= ~_is_coming_in(seen)
    if seen.time_s[-1] < last_s - _ROUNDING_S:
        is_clear &= ~_is_coming_in(seen.rows(slice(None, None, -1)))[::-1]
    return is_clear


def _is_briefly_hidden(seen: Samples) -> NDArray[np.bool_]:
    is_hidden = seen.view == View.HIDDEN
    first, stop = seen.time_s.searchsorted([seen.time_s - _USUAL_S, seen.time_s + _USUAL_S])
    hidden_so_far = np.concatenate([[0], is_hidden.cumsum()])
    is_usual = hidden_so_far[stop] - hidden_so_far[first] > _USUAL_SHARE * (stop - first)
    for run in true_runs(is_hidden):
        is_usual[run] |= np.diff(seen.span_s[run]).sum() >= _LASTING_S
    return np.asarray(is_hidden & ~is_usual)


def _is_coming_in(seen: Samples) -> NDArray[np.bool_]:
    """The first sightings of a visit, in which the border or something else still covers a part."""
    is_early = np.abs(seen.time_s - seen.time_s[0]) < _CROSSING_S[1]
    size = box_size(seen.box)  # [N, 2]
    later = size[is_early][-1]
    # Someone who lies down has a smaller box too, but a wider one.
    is_smaller = (size.prod(1) < _PARTLY_SHARE * later.prod()) & (size[:, 0] < later[0])
    is_partial = np.logical_and.accumulate((seen.view != View.WHOLE) | is_smaller) & is_early
    return np.asarray(is_partial & (np.diff(seen.span_s[is_partial]).sum() >= _CROSSING_S[0]))
