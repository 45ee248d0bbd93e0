"""From values at sampled frames to a result's tubes and timeline, for both models."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.pace import Pace
from artstvg_cli.results import TimedBox, Timeline, Tube
from artstvg_cli.zones import Zones

Array = NDArray[np.float64]
_BINS = 512
_FINEST_STEP_S = 0.5


def frames_in(duration_s: float, fps: float) -> int:
    return max(1, round(duration_s * fps))


def sigmoid(logit: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-logit.clip(-30, 30))))


def logit(probability: Array) -> Array:
    bounded = probability.clip(1e-6, 1 - 1e-6)
    return np.asarray(np.log(bounded / (1 - bounded)))


@dataclass(frozen=True)
class Rating:
    """A span scores by its best part: a long stay always has poor views, which say little."""

    best_one_in: int = 3  # of its frames
    min_best_s: float = 2.5
    blank_s: float = 0.3125  # counted on top, so that a flicker scores less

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
    """`times_s` is by frame. `video_end_s` is needed only if the tube has the video's last."""
    first, last = int(frame[0]), int(frame[-1])
    start_s = pace.start_s(times_s[max(first - 1, 0)], times_s[first])
    end_s = video_end_s
    if last + 1 in times_s:
        end_s = pace.end_s(times_s[max(last - 1, 0)], times_s[last], times_s[last + 1])
    assert end_s is not None
    box_px = (box * (size_px * 2)).round(1)
    boxes = tuple(
        TimedBox(round(times_s[number], 3), tuple(corners))
        for number, corners in zip(frame.tolist(), box_px.tolist(), strict=True)
    )
    return Tube(round(start_s, 3), round(max(end_s, start_s + 1e-3), 3), round(score, 4), boxes)


def visits(tube: Tube, zones: Zones, size_px: tuple[int, int], gap_s: float = 0.0) -> list[Tube]:
    """Its parts in the zones, each with the whole one's score. They end halfway between boxes."""
    if not zones:
        return [tube]
    times_s = np.array([timed.time for timed in tube.boxes])
    edges_s = [tube.start, *((times_s[1:] + times_s[:-1]) / 2).round(3).tolist(), tube.end]
    runs: list[list[int]] = []  # from and up to
    for n in np.flatnonzero(zones.hold((timed.box for timed in tube.boxes), size_px)).tolist():
        if runs and edges_s[n] - edges_s[runs[-1][1]] <= gap_s:
            runs[-1][1] = n + 1
        else:
            runs.append([n, n + 1])
    return [tube.part(edges_s[a], edges_s[b], tube.boxes[a:b]) for a, b in runs]


class TimelineBuilder:
    """A query's best score over time, in a size that does not grow with the video."""

    def __init__(self) -> None:
        self._start_s, self._step_s = 0.0, _FINEST_STEP_S
        self._peaks, self._used = np.zeros(_BINS), 0

    def add(self, time_s: Array, probability: Array, held_s: float = 0.0) -> None:
        """The first of these has held for `held_s`."""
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
