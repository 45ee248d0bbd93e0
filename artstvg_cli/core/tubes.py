"""Turning values at sampled frames into a result's tubes and timeline. Both presets use it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Array
from artstvg_cli.core.boxes import box_hull, box_iou
from artstvg_cli.core.pace import Pace, frames_in
from artstvg_cli.core.results import TimedBox, Timeline, Tube
from artstvg_cli.core.zones import Zones

_SAME_IOU = 0.5
_BINS = 512  # of a timeline
_FINEST_STEP_S = 0.5


@dataclass(frozen=True)
class Rating:
    """A span is scored by its best frames, since a long stay always has some poor views."""

    best_one_in: int = 3  # the best third of the frames count
    min_best_s: float = 2.5  # and at least this many seconds of them
    blank_s: float = 0.3125  # this much time at zero is added, so that a flicker scores less

    def score(self, probability: Array, fps: float) -> float:
        frames = len(probability)
        counted = max(frames_in(self.min_best_s, fps), frames // self.best_one_in)
        best = np.sort(probability)[-counted:]
        return float(best.mean() * frames / (frames + self.blank_s * fps))


def to_tube(
    frame: NDArray[np.int64],
    box: Array,
    score: float,
    size_px: tuple[int, int],
    times_s: Mapping[int, float],
    pace: Pace,
    video_end_s: float | None,
) -> Tube:
    """Make a tube from its frames' numbers [N] and boxes [N, 4], in fractions of the picture.

    `times_s` gives each frame's time. `video_end_s` is needed only if the tube has the last frame.
    """
    first, last = int(frame[0]), int(frame[-1])
    start_s = pace.start_s(times_s[max(first - 1, 0)], times_s[first])
    end_s = video_end_s
    if last + 1 in times_s:
        end_s = pace.end_s(times_s[max(last - 1, 0)], times_s[last], times_s[last + 1])
    assert end_s is not None
    sampled_s = [times_s[number] for number in frame.tolist()]
    return boxed_tube((start_s, end_s), score, sampled_s, box * (size_px * 2))


def boxed_tube(
    span_s: tuple[float, float], score: float, times_s: Iterable[float], box_px: Array
) -> Tube:
    """Make a tube with these boxes [N, 4], and round its numbers as a result has them."""
    (start_s, end_s), corners = span_s, map(tuple, box_px.round(1).tolist())
    boxes = tuple(map(TimedBox, (round(time_s, 3) for time_s in times_s), corners))
    return Tube(round(start_s, 3), round(max(end_s, start_s + 1e-3), 3), round(score, 4), boxes)


def parts_in_zones(
    tube: Tube, zones: Zones, size_px: tuple[int, int], gap_s: float = 0.0
) -> list[Tube]:
    """Cut a tube into its times in the zones. Each part has the whole tube's score.

    An absence of up to `gap_s` does not end a part.
    """
    if not zones:
        return [tube]
    times_s = np.array([timed.time for timed in tube.boxes])
    edges_s = [tube.start, *((times_s[1:] + times_s[:-1]) / 2).round(3).tolist(), tube.end]
    runs: list[list[int]] = []  # each part's first box, and the one after its last
    for n in np.flatnonzero(zones.follow([timed.box for timed in tube.boxes], size_px)).tolist():
        if runs and edges_s[n] - edges_s[runs[-1][1]] <= gap_s:
            runs[-1][1] = n + 1
        else:
            runs.append([n, n + 1])
    return [tube.part(edges_s[a], edges_s[b], tube.boxes[a:b]) for a, b in runs]


def are_same(a: Tube, b: Tube) -> bool:
    """Whether two tubes box one thing at one time."""
    if not a.is_together_with(b):
        return False
    times_s = np.linspace(max(a.start, b.start), min(a.end, b.end))
    return bool(box_iou(a.boxes_at(times_s), b.boxes_at(times_s)).mean() >= _SAME_IOU)


def hull_of(tube: Tube) -> Tube:
    """Return a tube whose boxes hold all of this one's participants."""
    times_s = [timed.time for timed in tube.boxes]
    each = (x.boxes_at(times_s) for x in (tube, *map(tube.of_other, tube.others)))
    return boxed_tube((tube.start, tube.end), tube.score, times_s, reduce(box_hull, each))


class TimelineBuilder:
    """A query's best score over time, in a size that does not grow with the video."""

    def __init__(self) -> None:
        self._start_s, self._step_s = 0.0, _FINEST_STEP_S
        self._peaks, self._used = np.zeros(_BINS), 0

    def add(self, time_s: Array, probability: Array, held_s: float = 0.0) -> None:
        """Add some frames. The first one's probability also covers the `held_s` before it."""
        if not self._used:
            self._start_s = float(time_s[0])
        while time_s[-1] - self._start_s >= _BINS * self._step_s:
            self._peaks = np.pad(self._peaks.reshape(-1, 2).max(1), (0, _BINS // 2))
            self._step_s *= 2
        bins = ((time_s - self._start_s) / self._step_s).astype(int)
        np.maximum.at(self._peaks, bins, probability)
        since = max(0, int((time_s[0] - held_s - self._start_s) / self._step_s))
        self._peaks[since : bins[0]] = self._peaks[since : bins[0]].clip(min=probability[0])
        self._used = int(bins[-1]) + 1

    def finish(self, calibrated: Callable[[float], float] = float) -> Timeline:
        scores = (round(calibrated(peak), 2) for peak in self._peaks[: self._used])
        return Timeline(round(self._start_s, 3), self._step_s, tuple(scores))
