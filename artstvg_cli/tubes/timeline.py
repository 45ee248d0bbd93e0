"""A query's best score over time, in a size that does not grow with the video."""

import numpy as np

from artstvg_cli.results import Timeline
from artstvg_cli.tubes.calibration import Calibration
from artstvg_cli.tubes.pieces import Array

_BINS = 512
_FINEST_STEP_S = 0.5


class TimelineBuilder:
    def __init__(self) -> None:
        self._start_s, self._step_s = 0.0, _FINEST_STEP_S
        self._peaks, self._used = np.zeros(_BINS), 0

    def add(self, time_s: Array, probability: Array) -> None:
        if not self._used:
            self._start_s = float(time_s[0])
        while time_s[-1] - self._start_s >= _BINS * self._step_s:
            self._peaks = np.pad(self._peaks.reshape(-1, 2).max(1), (0, _BINS // 2))
            self._step_s *= 2
        bins = ((time_s - self._start_s) / self._step_s).astype(int)
        np.maximum.at(self._peaks, bins, probability)
        self._used = int(bins[-1]) + 1

    def finish(self, calibration: Calibration) -> Timeline:
        scores = (round(calibration.score(peak), 2) for peak in self._peaks[: self._used])
        return Timeline(round(self._start_s, 3), self._step_s, tuple(scores))
