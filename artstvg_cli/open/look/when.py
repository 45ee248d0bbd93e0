"""When, within a subject's stay, it does what the query says.

Who and where hold all along, and make most of a match. What is left when the subject's own match
is taken from the sentence's rises during the action.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.open.spans.cutting import runs, two_states
from artstvg_cli.results import TimedBox, Tube
from artstvg_cli.sampled import Array


@dataclass(frozen=True)
class WhenConfig:
    min_stay_s: float = 5.5  # a shorter one is taken whole
    max_stay_s: float = 40.0  # in a longer one the views would miss it: the first pass places it
    min_span_s: float = 2.8  # about the shortest that people mark an action
    usual_quantile: float = 0.25
    level: float = 0.5  # of the way from the usual up to the peak
    switch_cost: float = 0.5  # in views that stand that whole way above the level
    # In cosine: a smaller rise is noise. A query that names a brief action is sure to have one.
    min_rise: float = 0.05
    min_brief_rise: float = 0.02


def occurrences(
    tube: Tube,
    times_s: Array,
    sentence: Array,
    subject: Array,
    is_brief: bool,
    config: WhenConfig,
) -> list[tuple[Tube, NDArray[np.bool_]]]:
    """Each span and its views, from the views' cosines [N] to the sentence and to its subject."""
    whole, action = [(tube, np.ones(len(times_s), bool))], sentence - subject
    smooth = np.convolve(np.pad(action, 1, "edge"), np.array([1, 2, 1]) / 4, "valid")
    usual = np.quantile(smooth, config.usual_quantile)
    if tube.end - tube.start < config.min_stay_s or smooth.max() - usual < 1e-6:
        return whole
    gains = (action - usual) / (smooth.max() - usual) - config.level
    is_in, costs = np.zeros(len(gains), bool), np.full(len(gains), config.switch_cost)
    for first, last in two_states(gains, costs, costs):
        is_in[first : last + 1] = True
    if is_in.all():
        return whole
    # Where the subject is merely hidden or blurred, both matches fall together.
    rise, clearer = (x[is_in].mean() - x[~is_in].mean() for x in (action, subject))
    if rise - max(0, clearer) < (config.min_brief_rise if is_brief else config.min_rise):
        return whole
    edges_s = [tube.start, *((times_s[1:] + times_s[:-1]) / 2).tolist(), tube.end]
    spans_s: list[list[float]] = []
    for run in runs(is_in):
        start_s, end_s = edges_s[run.start], edges_s[run.stop]
        pad_s = max(0, config.min_span_s - (end_s - start_s)) / 2
        spans_s.append([max(tube.start, start_s - pad_s), min(tube.end, end_s + pad_s)])
    for earlier, later in pairwise(spans_s):  # two that the padding made overlap stay two
        if later[0] < earlier[1]:
            earlier[1] = later[0] = (earlier[1] + later[0]) / 2
    parts = (_part(tube, *span_s) for span_s in spans_s)
    views = ((times_s >= times_s[r.start]) & (times_s <= times_s[r.stop - 1]) for r in runs(is_in))
    return list(zip(parts, views, strict=True))


def _part(tube: Tube, start_s: float, end_s: float) -> Tube:
    start_s, end_s = round(start_s, 3), round(end_s, 3)
    held = TimedBox(start_s, tuple(tube.boxes_at(start_s).round(1).tolist()))
    boxes = tuple(timed for timed in tube.boxes if start_s <= timed.time < end_s)
    return tube.part(start_s, end_s, boxes or (held,))
