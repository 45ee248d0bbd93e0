"""Where along a track the event is."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.tubes.pieces import Array, Piece, logit, sigmoid

_SMOOTH_FRAMES = 5
PEAK_SHARE = 0.15  # a span lasts while its track keeps this share of its peak probability
_SWITCH_COST = 2.0  # in logits, to begin or end in mid-track, on top of what the heads charge
_MOMENT_FRAMES = 9  # about the shortest that people mark an action
_MOMENT_LEAD = 0.3  # in logits: a peak that stands less above the track's median is no moment
_MOMENT_SHARE = 0.4  # of the way from the median up to the peak


def best_spans(start: Array, end: Array, inside: Array) -> Iterator[tuple[int, int]]:
    """The (first, last) frames of the best spans of one track, from its logits, by Viterbi.

    Frames earn by how far they stand above a share of the track's own peak, so that even a poor
    match has a sensible span. Beginning or ending with the track is free.
    """
    width = min(_SMOOTH_FRAMES, len(inside))
    level = PEAK_SHARE * np.convolve(sigmoid(inside), np.ones(width) / width, "valid").max()
    gains = np.clip(inside - math.log(level / (1 - level)), -2, 2).tolist()
    enter, leave = ((_SWITCH_COST + np.logaddexp(0, -x).clip(max=4)).tolist() for x in (start, end))
    enter[0] = leave[-1] = 0.0

    best_out, best_in, first = 0.0, -math.inf, 0
    ending_at: dict[int, int] = {}  # last frame → first, wherever ending a span beats all before
    for t, gain in enumerate(gains):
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


def moments(piece: Piece) -> list[Piece]:
    """For a brief action, the stretches of a long piece that stand out from the rest of it.

    Most of a match comes from who and where, which hold all along, so the rise may be small.
    """
    half, frames = _MOMENT_FRAMES // 2, len(piece.frame)
    if frames < 2 * _MOMENT_FRAMES:
        return [piece]
    bell = np.hanning(_MOMENT_FRAMES + 2)[1:-1]
    smooth = np.convolve(
        np.pad(logit(piece.probability), half, "reflect"), bell / bell.sum(), "valid"
    )
    usual, peak = np.median(smooth), smooth.max()
    if peak < usual + _MOMENT_LEAD:
        return [piece]
    is_in = smooth > usual + _MOMENT_SHARE * (peak - usual)
    for run in _runs(is_in):
        middle = min(max((run.start + run.stop) // 2, half), frames - half - 1)
        is_in[middle - half : middle + half + 1] = True
    return [piece.part(run) for run in _runs(is_in)]


def _runs(flags: NDArray[np.bool_]) -> list[slice]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return [slice(first, stop) for first, stop in edges.reshape(-1, 2).tolist()]
