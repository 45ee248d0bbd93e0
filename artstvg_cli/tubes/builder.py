"""The `open` preset's tracks to tubes.

Each track is cut into pieces when it ends. Pieces that continue one another are joined, and of
those that cover the same thing the best is kept.
"""

import bisect
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.results import QueryResult, Tube
from artstvg_cli.tubes.calibration import Calibration
from artstvg_cli.tubes.pieces import Array, Piece, sigmoid, steady, to_tube, without_doubles
from artstvg_cli.tubes.spans import best_spans, moments

_AS_IS = Calibration()
_KEEP_SHARE = 0.25  # weaker pieces than this share of a hit can neither be one nor extend one
_JOIN_GAP_S = 2.5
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


class TubeBuilder:
    """Collects one query's scores as they come. It keeps only live tracks and plausible pieces."""

    def __init__(
        self, threshold: float, calibration: Calibration = _AS_IS, is_brief: bool = False
    ) -> None:
        self.threshold, self.calibration, self.is_brief = threshold, calibration, is_brief
        self._times_s: list[float] = []
        self._cut_frames: list[int] = []
        self._live: dict[int, list[Array]] = {}  # rows of frame, box and timing
        self._pieces: list[Piece] = []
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
        pieces = self._join(without_doubles([p for p in self._pieces if p.score >= self._floor]))
        if self.is_brief:
            pieces = [moment for piece in pieces for moment in moments(piece)]
        times_s = [*self._times_s, end_s]
        found: list[Tube] = []
        for piece in sorted(pieces, key=lambda piece: -piece.score):
            tube = to_tube(replace(piece, box=steady(piece.frame, piece.box)), size_px, times_s)
            tube = replace(tube, score=round(self.calibration.score(piece.score), 4))
            if tube.score < self.threshold:
                return QueryResult(query, tuple(found), None if found else tube)
            found.append(tube)
        return QueryResult(query, tuple(found), None)

    @property
    def _floor(self) -> float:
        return _KEEP_SHARE * min(self.calibration.raw(self.threshold), self._best_score)

    def _close(self, track: int) -> None:
        rows = np.concatenate(self._live.pop(track))
        whole = Piece(rows[:, 0].astype(np.int64), rows[:, 1:5], sigmoid(rows[:, 7]))
        if whole.probability.max() < self._floor:
            return
        for first, last in best_spans(*rows[:, 5:].T):
            piece = whole.part(slice(first, last + 1))
            self._best_score = max(self._best_score, piece.score)
            if piece.score >= self._floor:
                self._pieces.append(piece)

    def _join(self, pieces: list[Piece]) -> list[Piece]:
        """Mend the tracker's breaks: a piece takes up where a like one left off."""
        done: list[Piece] = []
        recent: list[Piece] = []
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

    def _continues(self, head: Piece, tail: Piece) -> bool:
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
