"""Scored tracks in, and the subjects' stays out, as the video goes by.

Each track is cut into segments when it ends. Segments that continue one another are joined, and of
those that cover the same object the best is kept. A segment becomes a stay once no live track could
still continue or replace it, so files and live streams take the same path.
"""

from dataclasses import replace
from itertools import count

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Array, sigmoid
from artstvg_cli.core.boxes import box_containment
from artstvg_cli.core.pace import Pace, frames_in
from artstvg_cli.core.results import MAX_POSSIBLE, Timeline
from artstvg_cli.core.tubes import TimelineBuilder, visits
from artstvg_cli.core.zones import EVERYWHERE, Zones
from artstvg_cli.search.stays.cutting import PEAK_SHARE, best_spans
from artstvg_cli.search.stays.platt import PlattScaling
from artstvg_cli.search.stays.samples import Samples
from artstvg_cli.search.stays.segments import Segment, is_near, without_duplicates
from artstvg_cli.search.subjects import DESCRIBED_S, mean_of_best
from artstvg_cli.search.values import Candidate, FrameScores, Shortlist, Thresholds

_KEEP_SHARE = 0.25  # a segment with less of a hit's score can neither be one nor extend one
_JOIN_GAP_S = 2.5
_JOIN_OVERLAP_S = 0.625
_JOIN_SHARE = 0.75  # the weaker of two joined segments has this much of the other's mean
# Someone who falls or lies down gets a box of another shape, with a lower score. It continues the
# old one if it comes this soon, and the smaller of the two lies this far within the other.
_CHANGE_GAP_S = 1.0
_CHANGE_CONTAINMENT = 0.2
_RIVAL_SHARE = 0.5  # a segment waits for a live track nearby that has this much of its score
_FADED_S = 2.5  # a hit is over when its track has scored next to nothing for this long
_MAX_TRACK_S = 640.0  # a track that never ends is taken in parts, which are joined again
ZONE_GAP_S = 1.0  # a target that is out of its zone for less has not left it
ONGOING_S = 240.0  # this much of a stay is remembered, where it is reported while it goes on
_FRAME, _SHOT, _BOX, _TIMING, _CUES = 0, 1, slice(2, 6), slice(6, 9), slice(9, None)  # columns


class TubeBuilder:
    """Builds one query's stays. It holds only live tracks, open segments and a few weak tubes."""

    def __init__(
        self,
        pace: Pace,
        thresholds: Thresholds,
        calibration: PlattScaling,
        zones: Zones = EVERYWHERE,
        peak_share: float = PEAK_SHARE,
        follows_changes: bool = False,  # whether the subject is expected to change its shape
        reports_ongoing: bool = False,
    ) -> None:
        self.fps, self.zones, self.calibration = pace.fps, zones, calibration
        self.peak_share, self._keep_from = peak_share, thresholds.keep
        self.follows_changes, self.reports_ongoing = follows_changes, reports_ongoing
        self._raw_threshold = calibration.raw(thresholds.first_pass)
        self._raw_keep_from = calibration.raw(thresholds.keep)
        self._max_frames = frames_in(_MAX_TRACK_S, self.fps)
        self._samples = Samples(pace)  # only as far back as a live track or an open segment goes
        self._live: dict[int, Array] = {}  # by track: a row for each frame in which it was seen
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
        if self.reports_ongoing:
            shortlist = shortlist._replace(ongoing=self._ongoing(size_px))
            self._trim(self._samples.frames - frames_in(ONGOING_S, self.fps))
        firsts = [rows[0, _FRAME] for rows in self._live.values()]
        firsts += [segment.frame[0] for segment in self._segments]
        self._samples.forget_before(int(min(firsts, default=self._samples.frames)))
        return shortlist

    def finish(self, size_px: tuple[int, int], end_s: float) -> Shortlist:
        """End every track, since the video is over."""
        self._close(list(self._live))
        self._samples.end_s = end_s
        return self._accept(self._segments, size_px)

    def timeline(self) -> Timeline:
        return self._timeline.finish(self.calibration.score)

    def _extend_tracks(self, scores: FrameScores, is_idle: bool) -> None:
        held_s = scores.time_s[0] - self._samples.now_s if is_idle and self._samples.frames else 0
        row, frame, shot = self._samples.add(scores, is_idle)
        scores = FrameScores._make(x[row] for x in scores)
        inside = sigmoid(scores.timing[..., 2].astype(np.float64))
        self._timeline.add(scores.time_s, (inside * scores.seen).max(1), float(held_s))
        for track in np.unique(scores.track[scores.seen]).tolist():
            t, slot = np.nonzero((scores.track == track) & scores.seen)
            values = (x[t, slot] for x in (scores.box, scores.timing, scores.cues))
            rows = np.column_stack([frame[t], shot[t], *values])
            self._live[track] = np.concatenate([self._live.get(track, rows[:0]), rows])
            new = scores.descriptor[t, slot]
            self._descriptors[track] = np.concatenate([self._descriptors.get(track, new[:0]), new])

    def _whole(self, track: int) -> Segment:
        rows = self._live[track]
        frame, shot = rows[:, _FRAME].astype(np.int64), int(rows[0, _SHOT])
        probability = sigmoid(rows[:, _TIMING][:, 2])
        return Segment(frame, rows[:, _BOX], probability, rows[:, _CUES], shot, self.fps)

    def _is_over(self, track: int) -> bool:
        """Whether to close a live track, because it is too long or its hit has faded."""
        probability, frames = self._whole(track).probability, frames_in(_FADED_S, self.fps)
        peak = np.sort(probability)[-frames:].mean()
        has_faded = probability[-frames:].max() < self.peak_share * peak
        longest = frames_in(ONGOING_S, self.fps) if self.reports_ongoing else self._max_frames
        return len(probability) >= longest or (has_faded and peak >= self._raw_threshold)

    def _cut(self, track: int) -> list[Segment]:
        whole, segments = self._whole(track), []
        if whole.probability.max() >= self.floor:
            start, end, inside = self._live[track][:, _TIMING].T
            for first, last in best_spans(start, end, inside, self.fps, self.peak_share):
                segment = whole.part(span := slice(first, last + 1))
                frames = frames_in(DESCRIBED_S, self.fps)
                described = mean_of_best(
                    self._descriptors[track][span], segment.probability, frames
                )
                segments.append(replace(segment, descriptor=described))
        return segments

    def _close(self, tracks: list[int]) -> None:
        new = [segment for track in sorted(tracks) for segment in self._cut(track)]
        for track in tracks:
            del self._live[track], self._descriptors[track]
        if new:
            self._best_score = max(self._best_score, *(segment.score for segment in new))
            self._segments = self._with_open_segments(new)

    def _with_open_segments(self, new: list[Segment]) -> list[Segment]:
        plausible = [s for s in self._segments + new if s.score >= self.floor]
        return self._join(without_duplicates(plausible))

    def _ongoing(self, size_px: tuple[int, int]) -> list[Candidate]:
        """Return the stays that there would be if the video ended now."""
        new = [segment for track in sorted(self._live) for segment in self._cut(track)]
        good = (s for s in self._with_open_segments(new) if s.score >= self._raw_keep_from)
        return [stay for segment in good for stay in self._candidates(segment, size_px)]

    def _trim(self, oldest: int) -> None:
        """Forget the frames of open segments that came before this one."""
        self._segments = [
            replace(s.part(s.frame >= oldest), is_trimmed=True)
            if s.frame[0] < oldest <= s.frame[-1]
            else s
            for s in self._segments
        ]

    def _is_final(self, segment: Segment, live: list[Segment]) -> bool:
        """Whether nothing that is still to come could continue or replace it."""
        samples, last = self._samples, int(segment.frame[-1])
        if samples.time_s(last) == samples.now_s:  # its end depends on a sample yet to come
            return False
        if segment.score < self._raw_threshold and len(segment.frame) >= self._max_frames:
            return True  # a miss, which need not grow all day
        joinable_s = samples.time_s(last) + _JOIN_GAP_S
        if segment.shot == samples.shot and samples.now_s < joinable_s:
            return False

        rival_from = min(_RIVAL_SHARE * segment.score, self._raw_threshold)

        def is_rival(track: Segment) -> bool:
            at = min(int(track.frame.searchsorted(last)), len(track.frame) - 1)
            return (
                track.shot == segment.shot
                and samples.time_s(track.frame[0]) <= joinable_s
                and (track.probability.max() >= rival_from or self._changes_to(segment, track))
                and self._leads_to(segment, track, at)
            )

        return not any(map(is_rival, live))

    def _accept(self, final: list[Segment], size_px: tuple[int, int]) -> Shortlist:
        """Turn these segments into candidates."""
        self._segments = [segment for segment in self._segments if segment not in final]
        finished: list[Candidate] = []
        for segment in sorted(final, key=lambda s: -s.score):
            score = self._score(segment)
            if score >= self._keep_from:
                finished += self._candidates(segment, size_px)
            elif len(self._weak) < MAX_POSSIBLE or score > self._weak[-1].tube.score:
                weak = self._weak + self._candidates(segment, size_px)
                self._weak = sorted(weak, key=lambda c: -c.tube.score)[:MAX_POSSIBLE]
        return Shortlist(finished, self._weak)

    def _score(self, segment: Segment) -> float:
        return round(self.calibration.score(segment.score), 4)

    def _candidates(self, segment: Segment, size_px: tuple[int, int]) -> list[Candidate]:
        """Return a candidate for each of a segment's visits to the zones."""
        assert segment.descriptor
        tube, trace = self._samples.stay(segment, self._score(segment), size_px)
        return [
            Candidate(visit, segment.descriptor, next(self._keys), None if self.zones else trace)
            for visit in visits(tube, self.zones, size_px, ZONE_GAP_S)
        ]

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
        return self._changes_to(head, tail) or bool(
            self._samples.time_s(first) - self._samples.time_s(last) <= _JOIN_GAP_S
            and weaker > _JOIN_SHARE * stronger
            and self._leads_to(head, tail, 0)
            and not head.has_left_after(first - last - 1)
        )

    def _changes_to(self, head: Segment, tail: Segment) -> bool:
        """Whether `tail` could be `head`'s object, just after a change of posture."""
        apart_s = self._samples.time_s(tail.frame[0]) - self._samples.time_s(head.frame[-1])
        return bool(
            self.follows_changes
            and abs(apart_s) <= _CHANGE_GAP_S
            and box_containment(head.box[-1], tail.box[0]) >= _CHANGE_CONTAINMENT
        )

    def _leads_to(self, head: Segment, other: Segment, at: int) -> bool:
        """Whether the object in `head`'s last box could be the one in `other`'s box number `at`."""
        apart_s = abs(int(other.frame[at] - head.frame[-1])) / self.fps
        return is_near(head.box[-1], other.box[at], apart_s)
