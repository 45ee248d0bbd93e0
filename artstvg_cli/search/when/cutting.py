"""Cutting a track into the spans in which the query holds."""

import math
from collections.abc import Iterator

import numpy as np

from artstvg_cli.core.arrays import Array, logit, sigmoid, true_runs
from artstvg_cli.core.pace import frames_in
from artstvg_cli.search.when.segments import Segment

_PEAK_S = 1.5625  # a track's peak probability is its best mean over this long
PEAK_SHARE = 0.15  # a span lasts while the probability stays above this share of the peak
_MAX_GAIN = 2.0  # a frame's logit counts for at most this much above or below that level
_GAIN_PER_S = 3.2  # what a second earns for each such logit
_SWITCH_COST = 2.0  # to begin or end in mid-track, on top of what the heads charge
_MAX_HEAD_COST = 4.0
_MOMENT_S = 2.8125  # about the shortest span that people mark for an action
_MOMENT_LEAD = 0.3  # in logits: how far a brief action's peak must rise above the median
_MOMENT_SHARE = 0.4  # of the way from the median up to the peak


def best_spans(
    start: Array, end: Array, inside: Array, fps: float, peak_share: float = PEAK_SHARE
) -> Iterator[tuple[int, int]]:
    """Yield the first and last frame of each of a track's best spans, from its logits [T].

    Frames earn by how far they stand above a share of the track's own peak, so that even a poor
    match has a sensible span. Beginning or ending with the track is free.
    """
    width = min(frames_in(_PEAK_S, fps), len(inside))
    level = peak_share * np.convolve(sigmoid(inside), np.ones(width) / width, "valid").max()
    leads = np.clip(inside - math.log(level / (1 - level)), -_MAX_GAIN, _MAX_GAIN)
    gains = _GAIN_PER_S / fps * leads
    enter, leave = (
        _SWITCH_COST + np.logaddexp(0, -x).clip(max=_MAX_HEAD_COST) for x in (start, end)
    )
    return viterbi_spans(gains, enter, leave)


def viterbi_spans(gains: Array, to_enter: Array, to_leave: Array) -> Iterator[tuple[int, int]]:
    """Yield the first and last frame of the spans that earn most, by a two-state Viterbi pass.

    If no span earns anything, the whole track is yielded.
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


def moments(segment: Segment, fps: float) -> list[Segment]:
    """For a brief action, return the parts of a long segment that stand out from the rest.

    Most of a match comes from who and where, which hold all along, so the rise may be small.
    """
    half, frames = frames_in(_MOMENT_S, fps) // 2, len(segment.frame)
    width = 2 * half + 1
    if frames < 2 * width:
        return [segment]
    bell = np.hanning(width + 2)[1:-1]
    smooth = np.convolve(
        np.pad(logit(segment.probability), half, "reflect"), bell / bell.sum(), "valid"
    )
    usual, peak = np.median(smooth), smooth.max()
    if peak < usual + _MOMENT_LEAD:
        return [segment]
    is_in = smooth > usual + _MOMENT_SHARE * (peak - usual)
    for run in true_runs(is_in):
        middle = min(max((run.start + run.stop) // 2, half), frames - half - 1)
        is_in[middle - half : middle + half + 1] = True
    return [segment.part(run) for run in true_runs(is_in)]
