"""When, within a subject's stay, it does what the query says.

The subject and the place are there all along, and make up most of a crop's match with the sentence.
So the match with the subject alone is subtracted. What is left rises during the action.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Array, true_runs
from artstvg_cli.core.results import TimedBox, Tube
from artstvg_cli.search.stays.cutting import viterbi_spans

_MIN_STAY_S = 5.5  # a shorter stay is taken whole
MAX_STAY_S = 40.0  # in a longer stay the crops would miss the action, so the first pass places it
_MIN_SPAN_S = 2.8  # about the shortest span that people mark for an action
_USUAL_QUANTILE = 0.25
_LEVEL = 0.5  # of the way from the usual up to the peak
_SWITCH_COST = 0.5  # to begin or end a span; one crop at the peak earns `1 - _LEVEL`
# In cosine: a smaller rise is noise. A query that names a brief action is sure to have one.
_MIN_RISE = 0.05
_MIN_BRIEF_RISE = 0.02


def occurrences(
    tube: Tube,
    times_s: Array,
    sentence: Array,
    subject: Array,
    is_brief: bool,
) -> list[tuple[Tube, NDArray[np.bool_]]]:
    """Return each span with a mask [N] of its crops.

    `sentence` and `subject` [N] are the cosines of the crops at `times_s` to those two phrases.
    """
    whole, action = [(tube, np.ones(len(times_s), bool))], sentence - subject
    smooth = np.convolve(np.pad(action, 1, "edge"), np.array([1, 2, 1]) / 4, "valid")
    usual = np.quantile(smooth, _USUAL_QUANTILE)
    if tube.end - tube.start < _MIN_STAY_S or smooth.max() - usual < 1e-6:
        return whole
    gains = (action - usual) / (smooth.max() - usual) - _LEVEL
    is_in, costs = np.zeros(len(gains), bool), np.full(len(gains), _SWITCH_COST)
    for first, last in viterbi_spans(gains, costs, costs):
        is_in[first : last + 1] = True
    if is_in.all():
        return whole
    # Where the subject is merely hidden or blurred, both matches fall together.
    rise, clearer = (x[is_in].mean() - x[~is_in].mean() for x in (action, subject))
    if rise - max(0, clearer) < (_MIN_BRIEF_RISE if is_brief else _MIN_RISE):
        return whole
    edges_s = [tube.start, *((times_s[1:] + times_s[:-1]) / 2).tolist(), tube.end]
    spans_s: list[list[float]] = []
    for run in true_runs(is_in):
        start_s, end_s = edges_s[run.start], edges_s[run.stop]
        pad_s = max(0, _MIN_SPAN_S - (end_s - start_s)) / 2
        spans_s.append([max(tube.start, start_s - pad_s), min(tube.end, end_s + pad_s)])
    for earlier, later in pairwise(spans_s):  # two that the padding made overlap stay two
        if later[0] < earlier[1]:
            earlier[1] = later[0] = (earlier[1] + later[0]) / 2
    parts = (_part(tube, *span_s) for span_s in spans_s)
    masks = (
        (times_s >= times_s[r.start]) & (times_s <= times_s[r.stop - 1]) for r in true_runs(is_in)
    )
    return list(zip(parts, masks, strict=True))


def _part(tube: Tube, start_s: float, end_s: float) -> Tube:
    start_s, end_s = round(start_s, 3), round(end_s, 3)
    held = TimedBox(start_s, tuple(tube.boxes_at(start_s).round(1).tolist()))
    boxes = tuple(timed for timed in tube.boxes if start_s <= timed.time < end_s)
    return tube.part(start_s, end_s, boxes or (held,))
