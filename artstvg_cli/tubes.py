"""Per-frame probabilities to ranked tubes, in time linear in the video's length. NumPy only.

Each track is cut into pieces when it ends. Pieces that continue one another are joined, and of
those that cover the same thing the best is kept.
"""

import bisect
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.results import QueryResult, TimedBox, Tube

Array = NDArray[np.float64]

_SMOOTH_FRAMES = 5
_PEAK_SHARE = 0.15  # a span lasts while its track keeps this share of its peak probability
_SWITCH_COST = 2.0  # in logits, to begin or end in mid-track, on top of what the heads charge
_BRIEF_FRAMES = 1.0  # a score is a mean over the frames and this many blanks: a flicker counts less
_KEEP_SHARE = 0.25  # weaker pieces than this share of a hit can neither be one nor extend one
_JOIN_GAP_S = 1.5
_JOIN_SHARE = 0.75  # the weaker of two joined pieces has this share of the other's probability
_JOIN_REACH = 0.6  # in box sizes


class FrameScores(NamedTuple):
    """The decoders' output for T frames and H hypotheses."""

    time_s: Array  # [T]
    after_cut: NDArray[np.bool_]  # [T]
    track: NDArray[np.int64]  # [T, H] ids, -1 where there is none
    seen: NDArray[np.bool_]  # [T, H]
    box: NDArray[np.float32]  # [T, H, 4] corners, as fractions of the picture
    timing: NDArray[np.float32]  # [T, H, 3] start, end and inside logits


@dataclass
class _Piece:
    frame: NDArray[np.int64]  # [N] rising, with gaps where the target was hidden
    box: Array  # [N, 4]
    probability: Array  # [N]

    @property
    def score(self) -> float:
        return float(self.probability.sum() / (len(self.frame) + _BRIEF_FRAMES))

    def part(self, where: NDArray[np.bool_] | slice) -> "_Piece":
        return _Piece(self.frame[where], self.box[where], self.probability[where])


class TubeBuilder:
    """Collects one query's scores as they come. It keeps only live tracks and plausible pieces."""

    def __init__(self, threshold: float) -> None:
        self.threshold = threshold
        self._times_s: list[float] = []
        self._cut_frames: list[int] = []
        self._live: dict[int, list[Array]] = {}  # rows of frame, box and timing
        self._pieces: list[_Piece] = []
        self._best_score = 0.0

    def add(self, scores: FrameScores) -> None:
        frame = len(self._times_s) + np.arange(len(scores.time_s))
        self._times_s += scores.time_s.tolist()
        self._cut_frames += frame[scores.after_cut].tolist()
        for track in np.unique(scores.track[scores.seen]).tolist():
            t, slot = np.nonzero((scores.track == track) & scores.seen)
            rows = np.column_stack([frame[t], scores.box[t, slot], scores.timing[t, slot]])
            self._live.setdefault(track, []).append(rows)
        for track in sorted(self._live.keys() - set(scores.track[-1].tolist())):
            self._close(track)

    def finish(self, query: str, size_px: tuple[int, int], end_s: float) -> QueryResult:
        for track in sorted(self._live):
            self._close(track)
        pieces = self._join(_without_doubles([p for p in self._pieces if p.score >= self._floor]))
        pieces.sort(key=lambda piece: -piece.score)
        for piece in pieces:
            piece.box = steady(piece.frame, piece.box)
        times_s = [*self._times_s, end_s]
        found = [_tube(p, size_px, times_s) for p in pieces if p.score >= self.threshold]
        miss = _tube(pieces[0], size_px, times_s) if pieces and not found else None
        return QueryResult(query, tuple(found), miss)

    @property
    def _floor(self) -> float:
        return _KEEP_SHARE * min(self.threshold, self._best_score)

    def _close(self, track: int) -> None:
        rows = np.concatenate(self._live.pop(track))
        whole = _Piece(rows[:, 0].astype(np.int64), rows[:, 1:5], _sigmoid(rows[:, 7]))
        if whole.probability.max() < self._floor:
            return
        for first, last in best_spans(*rows[:, 5:].T):
            piece = whole.part(slice(first, last + 1))
            self._best_score = max(self._best_score, piece.score)
            if piece.score >= self._floor:
                self._pieces.append(piece)

    def _join(self, pieces: list[_Piece]) -> list[_Piece]:
        """Mend the tracker's breaks: a piece takes up where a like one left off."""
        done: list[_Piece] = []
        recent: list[_Piece] = []
        for piece in sorted(pieces, key=lambda p: p.frame[0]):
            since_s = self._times_s[piece.frame[0]] - _JOIN_GAP_S
            done += [p for p in recent if self._times_s[p.frame[-1]] < since_s]
            recent = [p for p in recent if self._times_s[p.frame[-1]] >= since_s]
            earlier = [p for p in recent if self._continues(p, piece)]
            if earlier:
                head = max(earlier, key=lambda p: p.score)
                tail = piece.part(piece.frame > head.frame[-1])
                head.frame = np.concatenate([head.frame, tail.frame])
                head.box = np.concatenate([head.box, tail.box])
                head.probability = np.concatenate([head.probability, tail.probability])
            else:
                recent.append(piece)
        return done + recent

    def _continues(self, head: _Piece, tail: _Piece) -> bool:
        last, first = int(head.frame[-1]), int(tail.frame[0])
        shots = {bisect.bisect(self._cut_frames, frame) for frame in (last, first)}
        if len(shots) > 1 or first < last - 2 or tail.frame[-1] <= last:
            return False
        a, b = head.box[-1].reshape(2, 2), tail.box[0].reshape(2, 2)
        extent = np.maximum(a[1] - a[0], b[1] - b[0])
        is_near = (
            np.abs(a.mean(0) - b.mean(0)) < extent * (_JOIN_REACH + 0.2 * abs(first - last))
        ).all()
        weaker, stronger = sorted(p.probability.mean() for p in (head, tail))
        return bool(is_near and weaker > _JOIN_SHARE * stronger)


def most_likely_tube(
    box: Array, timing: Array, size_px: tuple[int, int], times_s: list[float]
) -> Tube:
    """The paper's one answer, from every frame's box [T, 4] and logits [T, 3].

    It is the start and the end, no earlier, whose probabilities have the greatest product.
    """
    start, end, inside = timing.T
    last = int((np.maximum.accumulate(start) + end).argmax())
    frame = np.arange(start[: last + 1].argmax(), last + 1)
    return _tube(_Piece(frame, box[frame].clip(0, 1), _sigmoid(inside[frame])), size_px, times_s)


def _tube(piece: _Piece, size_px: tuple[int, int], times_s: list[float]) -> Tube:
    """`times_s` has every frame's time, and then the video's end."""
    first, last = int(piece.frame[0]), int(piece.frame[-1])
    # The true ends lie somewhere between a sample that shows the target and one that does not.
    start_s = (times_s[max(first - 1, 0)] + times_s[first]) / 2
    is_final = last + 2 == len(times_s)
    end_s = times_s[-1] if is_final else (times_s[last] + times_s[last + 1]) / 2
    box_px = (piece.box * (size_px * 2)).round(1)
    boxes = tuple(
        TimedBox(round(times_s[frame], 3), tuple(box))
        for frame, box in zip(piece.frame.tolist(), box_px.tolist(), strict=True)
    )
    return Tube(round(start_s, 3), round(end_s, 3), round(piece.score, 4), boxes)


def best_spans(start: Array, end: Array, inside: Array) -> Iterator[tuple[int, int]]:
    """The (first, last) frames of the best spans of one track, from its logits, by Viterbi.

    Frames earn by how far they stand above a share of the track's own peak, so that even a poor
    match has a sensible span. Beginning or ending with the track is free.
    """
    width = min(_SMOOTH_FRAMES, len(inside))
    level = _PEAK_SHARE * np.convolve(_sigmoid(inside), np.ones(width) / width, "valid").max()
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


def steady(frame: NDArray[np.int64], box: Array) -> Array:
    """Damp jitter: pull each box toward the line between its neighbours, which causes no lag."""
    share = ((frame[1:-1] - frame[:-2]) / (frame[2:] - frame[:-2]))[:, None]
    between = box[:-2] + share * (box[2:] - box[:-2])
    smooth = box.copy()
    smooth[1:-1] += 0.35 * (between - box[1:-1])
    return smooth


def _without_doubles(pieces: list[_Piece]) -> list[_Piece]:
    """Drop each piece that mostly covers what a weightier one does, such as a part of it."""
    boxes_by_frame: dict[int, list[Array]] = {}
    kept = []
    for piece in sorted(pieces, key=lambda p: -p.score * len(p.frame) ** 0.25):
        rows = list(zip(piece.frame.tolist(), piece.box, strict=True))
        doubled = np.array(
            [any(_cover(box, b) > 0.7 for b in boxes_by_frame.get(f, ())) for f, box in rows]
        )
        if doubled.mean() <= 0.5:
            kept.append(piece)
            for frame, box in rows:
                boxes_by_frame.setdefault(frame, []).append(box)
    return kept


def _cover(a: Array, b: Array) -> float:
    """The share of the smaller box that lies in the other."""
    shared = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(min=0).prod()
    return float(shared / (min((a[2:] - a[:2]).prod(), (b[2:] - b[:2]).prod()) + 1e-9))


def _sigmoid(logit: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-logit.clip(-30, 30))))
