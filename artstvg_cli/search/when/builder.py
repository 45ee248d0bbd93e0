"""The "when" stage: scored tracks in, and candidate tubes out, as the video goes by.

Each track is cut into segments when it ends. Segments that continue one another are joined, and of
those that cover the same object the best is kept. A segment becomes a tube once no live track could
still continue or replace it, so files and live streams take the same path.
"""

import math
from dataclasses import replace
from itertools import count, pairwise

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Array, sigmoid
from artstvg_cli.core.pace import Pace, frames_in
from artstvg_cli.core.results import MAX_POSSIBLE, Timeline
from artstvg_cli.core.tubes import TimelineBuilder, to_tube, visits
from artstvg_cli.core.zones import EVERYWHERE, Zones
from artstvg_cli.search.subjects import DESCRIBED_S, mean_of_best
from artstvg_cli.search.values import Candidate, FrameScores, Shortlist, Thresholds
from artstvg_cli.search.when.cutting import PEAK_SHARE, best_spans, moments
from artstvg_cli.search.when.platt import PlattScaling
from artstvg_cli.search.when.segments import Segment, is_near, smoothed, without_duplicates

_KEEP_SHARE = 0.25  # a segment with less of a hit's score can neither be one nor extend one
_JOIN_GAP_S = 2.5
_JOIN_OVERLAP_S = 0.625
_JOIN_SHARE = 0.75  # the weaker of two joined segments has this much of the other's mean
_RIVAL_SHARE = 0.5  # a segment waits for a live track nearby that has this much of its score
_FADED_S = 2.5  # a hit is over when its track has scored next to nothing for this long
_MAX_TRACK_S = 640.0  # a track that never ends is taken in parts, which are joined again
_MIN_GAP_S = 0.7  # between two sightings; a shorter gap is just a missed detection
_ZONE_GAP_S = 1.0  # a target that is out of its zone for less has not left it


class TubeBuilder:
    """Builds one query's tubes. It holds only live tracks, open segments and a few weak tubes.

    A "sample" is a frame of the video, and a "frame" here is one step of the model. They differ
    where samples are sparse: such a sample is repeated to fill several frames.
    """

    def __init__(
        self,
        pace: Pace,
        thresholds: Thresholds,
        calibration: PlattScaling,
        narrow_from_s: float = math.inf,
        zones: Zones = EVERYWHERE,
        peak_share: float = PEAK_SHARE,
    ) -> None:
        """A span of `narrow_from_s` or more is narrowed to its peaks, as suits a brief action."""
        self.pace, self.fps, self.zones = pace, pace.fps, zones
        self.calibration, self.narrow_from_s = calibration, narrow_from_s
        self.peak_share, self._keep_from = peak_share, thresholds.keep
        self._raw_threshold = calibration.raw(thresholds.first_pass)
        self._raw_keep_from = calibration.raw(thresholds.keep)
        self._max_frames = frames_in(_MAX_TRACK_S, self.fps)
        self._frames = self._shots = 0
        # These three go back only as far as a live track or an open segment does.
        self._sample_of: dict[int, int] = {}  # by frame
        self._times_s: dict[int, float] = {}  # by sample
        self._idle_samples: set[int] = set()
        self._end_s: float | None = None
        self._live: dict[int, Array] = {}  # by track: [N, 9] rows of frame, shot, box and timing
        self._descriptors: dict[int, NDArray[np.object_]] = {}  # for the same rows
        self._segments: list[Segment] = []
        self._weak: list[Candidate] = []  # best first
        self._keys = count()
        self._best_score = 0.0
        self._timeline = TimelineBuilder()

    @property
    def floor(self) -> float:
        """The probability under which a track can no longer matter."""
        return min(_KEEP_SHARE * min(self._raw_threshold, self._best_score), self._raw_keep_from)

    def add(
        self, scores: FrameScores, size_px: tuple[int, int], is_idle: bool = False
    ) -> Shortlist:
        """Take the next window. An idle stretch counts as one frame."""
        self._extend_tracks(scores, is_idle)
        alive = set(scores.track[-1].tolist())
        self._close([track for track in self._live if track not in alive or self._is_over(track)])
        live = [self._whole(track) for track in self._live]
        shortlist = self._accept([s for s in self._segments if self._is_final(s, live)], size_px)
        needed = min((int(s.frame[0]) for s in (*live, *self._segments)), default=self._frames)
        for old in range(next(iter(self._sample_of)), needed - 1):
            self._times_s.pop(self._sample_of.pop(old) - 1, None)
        self._idle_samples = {n for n in self._idle_samples if n in self._times_s}
        return shortlist

    def finish(self, size_px: tuple[int, int], end_s: float) -> Shortlist:
        """End every track, since the video is over."""
        self._close(list(self._live))
        self._end_s = end_s
        return self._accept(self._segments, size_px)

    def timeline(self) -> Timeline:
        return self._timeline.finish(self.calibration.score)

    def _extend_tracks(self, scores: FrameScores, is_idle: bool) -> None:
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
            new = scores.descriptor[t, slot]
            self._descriptors[track] = np.concatenate([self._descriptors.get(track, new[:0]), new])

    def _time_s(self, frame: int) -> float:
        return self._times_s[self._sample_of[frame]]

    def _whole(self, track: int) -> Segment:
        rows = self._live[track]
        frame, shot = rows[:, 0].astype(np.int64), int(rows[0, 1])
        return Segment(frame, rows[:, 2:6], sigmoid(rows[:, 8]), shot, self.fps)

    def _is_over(self, track: int) -> bool:
        """Whether to close a live track, because it is too long or its hit has faded."""
        probability, frames = self._whole(track).probability, frames_in(_FADED_S, self.fps)
        peak = np.sort(probability)[-frames:].mean()
        has_faded = probability[-frames:].max() < self.peak_share * peak
        return len(probability) >= self._max_frames or (has_faded and peak >= self._raw_threshold)

    def _close(self, tracks: list[int]) -> None:
        """Cut these tracks into segments."""
        new: list[Segment] = []
        for track in sorted(tracks):
            whole = self._whole(track)
            rows, descriptors = self._live.pop(track), self._descriptors.pop(track)
            if whole.probability.max() >= self.floor:
                start, end, inside = rows[:, 6:].T
                for first, last in best_spans(start, end, inside, self.fps, self.peak_share):
                    segment = whole.part(span := slice(first, last + 1))
                    frames = frames_in(DESCRIBED_S, self.fps)
                    descriptor = mean_of_best(descriptors[span], segment.probability, frames)
                    new.append(replace(segment, descriptor=descriptor))
        if new:
            self._best_score = max(self._best_score, *(segment.score for segment in new))
            plausible = [s for s in self._segments + new if s.score >= self.floor]
            self._segments = self._join(without_duplicates(plausible))

    def _is_final(self, segment: Segment, live: list[Segment]) -> bool:
        """Whether nothing that is still to come could continue or replace it."""
        last, last_s = int(segment.frame[-1]), self._time_s(segment.frame[-1])
        if last_s == self._time_s(self._frames - 1):  # its end depends on a sample yet to come
            return False
        if segment.score < self._raw_threshold and len(segment.frame) >= self._max_frames:
            return True  # a miss, which need not grow all day
        joinable_s = last_s + _JOIN_GAP_S
        if segment.shot == self._shots and self._time_s(self._frames - 1) < joinable_s:
            return False

        rival_from = min(_RIVAL_SHARE * segment.score, self._raw_threshold)

        def is_rival(track: Segment) -> bool:
            at = min(int(track.frame.searchsorted(last)), len(track.frame) - 1)
            return (
                track.shot == segment.shot
                and self._time_s(track.frame[0]) <= joinable_s
                and track.probability.max() >= rival_from
                and self._leads_to(segment, track, at)
            )

        return not any(map(is_rival, live))

    def _accept(self, final: list[Segment], size_px: tuple[int, int]) -> Shortlist:
        """Turn these segments into candidates."""
        self._segments = [segment for segment in self._segments if segment not in final]
        narrowed = (part for segment in final for part in self._narrowed(segment))
        finished: list[Candidate] = []
        for segment in sorted(narrowed, key=lambda s: -s.score):
            score = round(self.calibration.score(segment.score), 4)
            if score >= self._keep_from:
                finished += self._candidates(segment, score, size_px)
            elif len(self._weak) < MAX_POSSIBLE or score > self._weak[-1].tube.score:
                weak = self._weak + self._candidates(segment, score, size_px)
                self._weak = sorted(weak, key=lambda c: -c.tube.score)[:MAX_POSSIBLE]
        return Shortlist(finished, self._weak)

    def _candidates(
        self, segment: Segment, score: float, size_px: tuple[int, int]
    ) -> list[Candidate]:
        """Return a candidate for each of a segment's visits to the zones."""
        assert segment.descriptor
        sample, at = np.unique([self._sample_of[f] for f in segment.frame], return_index=True)
        box = smoothed(segment.frame, segment.box)[at]
        tube = to_tube(sample, box, score, size_px, self._times_s, self.pace, self._end_s)
        parts = visits(replace(tube, gaps=self._gaps_s(sample)), self.zones, size_px, _ZONE_GAP_S)
        return [Candidate(part, segment.descriptor, next(self._keys)) for part in parts]

    def _gaps_s(self, samples: NDArray[np.int64]) -> tuple[tuple[float, float], ...]:
        """Return the spans between these samples in which the target was sought and not seen."""
        spans_s = (
            (round(self._times_s[before], 3), round(self._times_s[after], 3))
            for before, after in pairwise(samples.tolist())
            # An idle stretch is one sample, at its end, and what it shows was there all along.
            if after > before + 1 and after not in self._idle_samples
        )
        return tuple(span for span in spans_s if span[1] - span[0] >= _MIN_GAP_S)

    def _narrowed(self, segment: Segment) -> list[Segment]:
        is_long = len(segment.frame) / self.fps >= self.narrow_from_s
        return moments(segment, self.fps) if is_long else [segment]

    def _join(self, segments: list[Segment]) -> list[Segment]:
        """Mend the tracker's breaks, where a segment begins just as a similar one has ended."""
        joined: list[Segment] = []
        for segment in sorted(segments, key=lambda s: s.frame[0]):
            if earlier := [head for head in joined if self._continues(head, segment)]:
                head = max(earlier, key=lambda s: s.score)
                joined[joined.index(head)] = head.followed_by(segment)
            else:
                joined.append(segment)
        return joined

    def _continues(self, head: Segment, tail: Segment) -> bool:
        last, first = int(head.frame[-1]), int(tail.frame[0])
        overlap = frames_in(_JOIN_OVERLAP_S, self.fps)
        if head.shot != tail.shot or first < last - overlap or tail.frame[-1] <= last:
            return False
        weaker, stronger = sorted(s.probability.mean() for s in (head, tail))
        return bool(
            self._time_s(first) - self._time_s(last) <= _JOIN_GAP_S
            and weaker > _JOIN_SHARE * stronger
            and self._leads_to(head, tail, 0)
            and not head.has_left_after(first - last - 1)
        )

    def _leads_to(self, head: Segment, other: Segment, at: int) -> bool:
        """Whether the object in `head`'s last box could be the one in `other`'s box number `at`."""
        apart_s = abs(int(other.frame[at] - head.frame[-1])) / self.fps
        return is_near(head.box[-1], other.box[at], apart_s)
