"""Where along a track the event is."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.open.spans.pieces import Piece
from artstvg_cli.sampled import Array, frames_in, logit, sigmoid


@dataclass(frozen=True)
class CutConfig:
    peak_s: float = 1.5625  # a track's peak probability is its best mean over this long
    peak_share: float = 0.15  # a span lasts while its track keeps this share of it
    max_gain: float = 2.0  # in logits, above or below that level
    gain_per_s: float = 3.2  # what a second earns for each of them
    switch_cost: float = 2.0  # to begin or end in mid-track, on top of what the heads charge
    max_head_cost: float = 4.0
    moment_s: float = 2.8125  # about the shortest that people mark an action
    moment_lead: float = 0.3  # in logits: a peak less far above the track's median is no moment
    moment_share: float = 0.4  # of the way from the median up to the peak


def best_spans(
    start: Array, end: Array, inside: Array, fps: float, config: CutConfig
) -> Iterator[tuple[int, int]]:
    """The (first, last) frames of the best spans of one track, from its logits.

    Frames earn by how far they stand above a share of the track's own peak, so that even a poor
    match has a sensible span. Beginning or ending with the track is free.
    """
    width = min(frames_in(config.peak_s, fps), len(inside))
    level = config.peak_share * np.convolve(sigmoid(inside), np.ones(width) / width, "valid").max()
    leads = np.clip(inside - math.log(level / (1 - level)), -config.max_gain, config.max_gain)
    gains = config.gain_per_s / fps * leads
    enter, leave = (
        config.switch_cost + np.logaddexp(0, -x).clip(max=config.max_head_cost)
        for x in (start, end)
    )
    return two_states(gains, enter, leave)


def two_states(gains: Array, to_enter: Array, to_leave: Array) -> Iterator[tuple[int, int]]:
    """The (first, last) frames of the spans that earn most, by Viterbi; all, if none earns."""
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


def moments(piece: Piece, fps: float, config: CutConfig) -> list[Piece]:
    """For a brief action, the stretches of a long piece that stand out from the rest of it.

    Most of a match comes from who and where, which hold all along, so the rise may be small.
    """
    half, frames = frames_in(config.moment_s, fps) // 2, len(piece.frame)
    width = 2 * half + 1
    if frames < 2 * width:
        return [piece]
    bell = np.hanning(width + 2)[1:-1]
    smooth = np.convolve(
        np.pad(logit(piece.probability), half, "reflect"), bell / bell.sum(), "valid"
    )
    usual, peak = np.median(smooth), smooth.max()
    if peak < usual + config.moment_lead:
        return [piece]
    is_in = smooth > usual + config.moment_share * (peak - usual)
    for run in runs(is_in):
        middle = min(max((run.start + run.stop) // 2, half), frames - half - 1)
        is_in[middle - half : middle + half + 1] = True
    return [piece.part(run) for run in runs(is_in)]


def runs(flags: NDArray[np.bool_]) -> list[slice]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return [slice(first, stop) for first, stop in edges.reshape(-1, 2).tolist()]
