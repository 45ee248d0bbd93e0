"""Cutting a visit into the spans in which a query's activity holds."""

import math
from collections.abc import Iterator

import numpy as np

from artstvg_cli.core.arrays import Array, sigmoid
from artstvg_cli.core.pace import frames_in

_PEAK_S = 1.5625  # a visit's peak probability is its best mean over this long
_PEAK_SHARE = 0.15  # a span lasts while the probability stays above this share of the peak
_MAX_GAIN = 2.0  # a frame's logit counts for at most this much above or below that level
_GAIN_PER_S = 3.2  # what a second earns for each such logit
_SWITCH_COST = 2.0  # to begin or end in mid-visit, on top of what the heads charge
_MAX_HEAD_COST = 4.0


def best_spans(start: Array, end: Array, inside: Array, fps: float) -> Iterator[tuple[int, int]]:
    """Yield the first and last frame of each of a visit's best spans, from its logits [T].

    Frames earn by how far they stand above a share of the visit's own peak, so that even a poor
    match has a sensible span. Beginning or ending with the visit is free.
    """
    width = min(frames_in(_PEAK_S, fps), len(inside))
    level = _PEAK_SHARE * np.convolve(sigmoid(inside), np.ones(width) / width, "valid").max()
    leads = np.clip(inside - math.log(level / (1 - level)), -_MAX_GAIN, _MAX_GAIN)
    gains = _GAIN_PER_S / fps * leads
    enter, leave = (
        _SWITCH_COST + np.logaddexp(0, -x).clip(max=_MAX_HEAD_COST) for x in (start, end)
    )
    return viterbi_spans(gains, enter, leave)


def viterbi_spans(gains: Array, to_enter: Array, to_leave: Array) -> Iterator[tuple[int, int]]:
    """Yield the first and last frame of the spans that earn most, by a two-state Viterbi pass.

    If no span earns anything, the whole visit is yielded.
    """
    enter, leave = [0.0, *to_enter[1:].tolist()], [*to_leave[:-1].tolist(), 0.0]
    best_out, best_in, first = 0.0, -math.inf, 0
    ending_at: dict[int, int] = {}  # last frame → first, wherever ending a span beats all before
    for t, gain in enumerate(gains.tolist()):
        if best_out - enter[t] > best_in:
            best_in, first = best_out - enter[t], t
        best_in += gain
        if best_in - leave[t] > best_out:
            best_out, ending_at[t] = best_in - leave[t], first
    taken_from = len(gains)
    for last, first in reversed(ending_at.items()):
        if last < taken_from:
            yield first, last
            taken_from = first
    if not ending_at:
        yield 0, len(gains) - 1
