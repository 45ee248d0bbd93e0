"""Scored tracks to tubes, as the video goes by.

Each track is cut into pieces when it ends. Pieces that continue one another are joined, and of
those that cover the same thing the best is kept. A piece becomes a tube once no live track could
still continue or replace it, so that files and live streams take one path.
"""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.open.spans.calibration import Calibration
from artstvg_cli.open.spans.cutting import CutConfig, best_spans, moments
from artstvg_cli.open.spans.pieces import Piece, PieceConfig, is_near, steady, without_doubles
from artstvg_cli.open.spans.subjects import Sighting, SubjectsConfig, most_telling
from artstvg_cli.pace import Pace
from artstvg_cli.results import MAX_POSSIBLE, Timeline, Tube
from artstvg_cli.sampled import Array, Rating, TimelineBuilder, frames_in, sigmoid, to_tube, visits
from artstvg_cli.zones import EVERYWHERE, Zones


@dataclass(frozen=True)
class SpansConfig:
    cutting: CutConfig = field(default_factory=CutConfig)
    pieces: PieceConfig = field(default_factory=PieceConfig)
    rating: Rating = field(default_factory=Rating)
    subjects: SubjectsConfig = field(default_factory=SubjectsConfig)
    keep_share: float = 0.25  # a piece with less of a hit's score can neither be nor extend one
    join_gap_s: float = 2.5
    join_overlap_s: float = 0.625
    join_share: float = 0.75  # the weaker of two joined pieces has this much of the other's mean
    rival_share: float = 0.5  # a piece waits for a live track nearby with this much of its score
    over_s: float = 2.5  # a hit whose track has scored next to nothing for this long is over
    max_track_s: float = 640.0  # a track that never ends is taken in parts, which are joined again
    min_gap_s: float = 0.7  # between two sightings; a shorter one is the detector's blink
    zone_gap_s: float = 1.0  # a target that is out of its zone for less has not left it


class FrameScores(NamedTuple):
    """The decoders' output for T frames and H hypotheses."""

    time_s: Array  # [T]
    after_cut: NDArray[np.bool_]  # [T]
    track: NDArray[np.int64]  # [T, H] ids, -1 where there is none
    seen: NDArray[np.bool_]  # [T, H]
    box: NDArray[np.float32]  # [T, H, 4] corners, as fractions of the picture
    timing: NDArray[np.float32]  # [T, H, 3] start, end and inside logits
    sighting: NDArray[np.object_]  # [T, H] see subjects.py


class TubeBuilder:
    """One query's. It holds live tracks, unsettled pieces, what it found and the closest misses."""

    def __init__(
        self,
        config: SpansConfig,
        pace: Pace,
        threshold: float,
        calibration: Calibration,
        narrow_from_s: float = math.inf,
        zones: Zones = EVERYWHERE,
        keep_from: float = 1.0,
    ) -> None:
        """A span of `narrow_from_s` or more is narrowed to its moments, for a brief action.

        Every tube that scores `keep_from` is kept and given out as the hits are, for a second look.
        """
        self.config, self.pace, self.fps, self.zones = config, pace, pace.fps, zones
        self._max_frames = frames_in(config.max_track_s, self.fps)
        self._telling_frames = frames_in(config.subjects.telling_s, self.fps)
        self.calibration, self.narrow_from_s = calibration, narrow_from_s
        self.keep_from = min(keep_from, threshold)
        self._raw_threshold, self._raw_keep_from = map(calibration.raw, (threshold, self.keep_from))
        self._frames = self._shots = 0
        # A frame is one of the model's steps; a sparse sample is repeated to fill its several.
        self._sample_of: dict[int, int] = {}  # by frame, as far back as is needed
        self._times_s: dict[int, float] = {}  # by sample, likewise
        self._idle_samples: set[int] = set()  # likewise
        self._end_s: float | None = None
        self._live: dict[int, Array] = {}  # rows of frame, shot, box and timing
        self._seen: dict[int, NDArray[np.object_]] = {}  # the same rows' sightings
        self._pieces: list[Piece] = []
        # A tube leaves here with a `subject` of its own, which is its key to how it looked.
        self.looks: dict[int | None, Sighting] = {}
        self._keys = count()
        self._best_score = 0.0
        self._found: list[Tube] = []
        self.misses: list[Tube] = []  # best first
        self._timeline = TimelineBuilder()

    def add(
        self, scores: FrameScores, size_px: tuple[int, int], is_idle: bool = False
    ) -> list[Tube]:
        """Returns the hits that have just become final. An idle stretch counts as one frame."""
        latest = self._sample_of.get(self._frames - 1, -1)
        self._times_s.update(enumerate(scores.time_s.tolist(), latest + 1))
        if is_idle:
            self._idle_samples.add(latest + 1)
        gaps_s = np.diff(scores.time_s, prepend=self._times_s[max(latest, 0)])
        steps = np.where(scores.after_cut | is_idle, 1, [*map(self.pace.steps, gaps_s)])
        row = np.arange(len(steps)).repeat(steps)
        frame = self._frames + np.arange(len(row))
        shot = self._shots + scores.after_cut.cumsum()[row]
        self._sample_of.update(zip(frame.tolist(), (latest + 1 + row).tolist(), strict=True))
        self._frames, self._shots = int(frame[-1]) + 1, int(shot[-1])
        scores = FrameScores._make(x[row] for x in scores)
        inside = sigmoid(scores.timing[..., 2].astype(np.float64))
        held_s = float(gaps_s[0]) if is_idle else 0.0
        self._timeline.add(scores.time_s, (inside * scores.seen).max(1), held_s)
        for track in np.unique(scores.track[scores.seen]).tolist():
            t, slot = np.nonzero((scores.track == track) & scores.seen)
            rows = np.column_stack([frame[t], shot[t], scores.box[t, slot], scores.timing[t, slot]])
            self._live[track] = np.concatenate([self._live.get(track, rows[:0]), rows])
            seen = scores.sighting[t, slot]
            self._seen[track] = np.concatenate([self._seen.get(track, seen[:0]), seen])
        alive = set(scores.track[-1].tolist())
        self._close([track for track in self._live if track not in alive or self._is_over(track)])

        live = [self._whole(track) for track in self._live]
        hits = self._accept([p for p in self._pieces if self._is_settled(p, live)], size_px)
        needed = min((int(p.frame[0]) for p in (*live, *self._pieces)), default=self._frames)
        for old in range(next(iter(self._sample_of)), needed - 1):
            self._times_s.pop(self._sample_of.pop(old) - 1, None)
        self._idle_samples = {n for n in self._idle_samples if n in self._times_s}
        return hits

    def end(self, size_px: tuple[int, int], end_s: float) -> list[Tube]:
        """The video is over. Returns the last hits."""
        self._close(list(self._live))
        self._end_s = end_s
        return self._accept(self._pieces, size_px)

    def tubes(self) -> list[Tube]:
        """Those found so far and then the closest misses, best first."""
        return sorted(self._found, key=lambda tube: (-tube.score, tube.start)) + self.misses

    def timeline(self) -> Timeline:
        return self._timeline.finish(self.calibration.score)

    @property
    def floor(self) -> float:
        """The probability under which a track can no longer matter."""
        weak = self.config.keep_share * min(self._raw_threshold, self._best_score)
        return min(weak, self._raw_keep_from)

    def _time_s(self, frame: int) -> float:
        return self._times_s[self._sample_of[frame]]

    def _is_over(self, track: int) -> bool:
        probability, over = self._whole(track).probability, frames_in(self.config.over_s, self.fps)
        peak = np.sort(probability)[-over:].mean()
        has_faded = probability[-over:].max() < self.config.cutting.peak_share * peak
        return len(probability) >= self._max_frames or (has_faded and peak >= self._raw_threshold)

    def _close(self, tracks: list[int]) -> None:
        new: list[Piece] = []
        for track in sorted(tracks):
            whole, rows, seen = self._whole(track), self._live.pop(track), self._seen.pop(track)
            if whole.probability.max() >= self.floor:
                start, end, inside = rows[:, 6:].T
                for first, last in best_spans(start, end, inside, self.fps, self.config.cutting):
                    piece = whole.part(span := slice(first, last + 1))
                    look = most_telling(seen[span], piece.probability, self._telling_frames)
                    new.append(replace(piece, look=look))
        if new:
            self._best_score = max(self._best_score, *(piece.score for piece in new))
            plausible = [piece for piece in self._pieces + new if piece.score >= self.floor]
            self._pieces = self._join(without_doubles(plausible, self.config.pieces))

    def _is_settled(self, piece: Piece, live: list[Piece]) -> bool:
        last, last_s = int(piece.frame[-1]), self._time_s(piece.frame[-1])
        if last_s == self._time_s(self._frames - 1):  # its end depends on a sample yet to come
            return False
        if piece.score < self._raw_threshold and len(piece.frame) >= self._max_frames:
            return True  # a miss, which need not grow all day
        joinable_s = last_s + self.config.join_gap_s
        if piece.shot == self._shots and self._time_s(self._frames - 1) < joinable_s:
            return False

        bar = min(self.config.rival_share * piece.score, self._raw_threshold)

        def is_rival(track: Piece) -> bool:
            at = min(int(track.frame.searchsorted(last)), len(track.frame) - 1)
            return (
                track.shot == piece.shot
                and self._time_s(track.frame[0]) <= joinable_s
                and track.probability.max() >= bar
                and self._leads_to(piece, track, at)
            )

        return not any(map(is_rival, live))

    def _accept(self, settled: list[Piece], size_px: tuple[int, int]) -> list[Tube]:
        self._pieces = [piece for piece in self._pieces if piece not in settled]
        hits: list[Tube] = []
        for piece in sorted(
            (m for p in settled for m in self._narrowed(p)), key=lambda p: -p.score
        ):
            score = round(self.calibration.score(piece.score), 4)
            is_full = len(self.misses) == MAX_POSSIBLE
            if score < self.keep_from and is_full and score <= self.misses[-1].score:
                break
            sample, at = np.unique([self._sample_of[f] for f in piece.frame], return_index=True)
            box = steady(piece.frame, piece.box, self.config.pieces)[at]
            tube = to_tube(sample, box, score, size_px, self._times_s, self.pace, self._end_s)
            tube = replace(tube, gaps=self._gaps_s(sample))
            for part in visits(tube, self.zones, size_px, self.config.zone_gap_s):
                assert piece.look
                self.looks[key := next(self._keys)] = piece.look
                (hits if score >= self.keep_from else self.misses).append(
                    replace(part, subject=key)
                )
            self.misses.sort(key=lambda miss: -miss.score)
            while len(self.misses) > MAX_POSSIBLE:
                del self.looks[self.misses.pop().subject]
        self._found += hits
        return sorted(hits, key=lambda tube: tube.end)

    def _gaps_s(self, samples: NDArray[np.int64]) -> tuple[tuple[float, float], ...]:
        """Between which of these samples the target was looked for and not seen."""
        spans_s = (
            (round(self._times_s[before], 3), round(self._times_s[after], 3))
            for before, after in pairwise(samples.tolist())
            # An idle stretch is one sample, at its end, and what it shows was there all along.
            if after > before + 1 and after not in self._idle_samples
        )
        return tuple(span for span in spans_s if span[1] - span[0] >= self.config.min_gap_s)

    def _narrowed(self, piece: Piece) -> list[Piece]:
        is_long = len(piece.frame) / self.fps >= self.narrow_from_s
        return moments(piece, self.fps, self.config.cutting) if is_long else [piece]

    def _join(self, pieces: list[Piece]) -> list[Piece]:
        """Mend the tracker's breaks: a piece takes up where a like one left off."""
        joined: list[Piece] = []
        for piece in sorted(pieces, key=lambda p: p.frame[0]):
            if earlier := [head for head in joined if self._continues(head, piece)]:
                head = max(earlier, key=lambda p: p.score)
                joined[joined.index(head)] = head.followed_by(piece)
            else:
                joined.append(piece)
        return joined

    def _continues(self, head: Piece, tail: Piece) -> bool:
        last, first = int(head.frame[-1]), int(tail.frame[0])
        overlap = frames_in(self.config.join_overlap_s, self.fps)
        if head.shot != tail.shot or first < last - overlap or tail.frame[-1] <= last:
            return False
        weaker, stronger = sorted(p.probability.mean() for p in (head, tail))
        return bool(
            self._time_s(first) - self._time_s(last) <= self.config.join_gap_s
            and weaker > self.config.join_share * stronger
            and self._leads_to(head, tail, 0)
        )

    def _leads_to(self, head: Piece, other: Piece, at: int) -> bool:
        """Whether the thing that `head` ends on could be in the `other`'s box number `at`."""
        apart_s = abs(int(other.frame[at] - head.frame[-1])) / self.fps
        return is_near(head.box[-1], other.box[at], apart_s, self.config.pieces)

    def _whole(self, track: int) -> Piece:
        rows = self._live[track]
        frame, rate = rows[:, 0].astype(np.int64), partial(self.config.rating.score, fps=self.fps)
        return Piece(frame, rows[:, 2:6], sigmoid(rows[:, 8]), int(rows[0, 1]), rate)
