"""What the time from one sample to the next means. Recorders pause, and some write few frames."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class PaceConfig:
    sparse_periods: float = 2.0  # of the sampling; a longer gap holds no frame that was skipped
    # A pause is a sparse gap this much longer than the one before it, within these bounds.
    pause_gaps: float = 4.0
    pause_s: tuple[float, float] = (2.0, 30.0)
    rounding: float = 0.25  # of a step; samples fall on frames, so their gaps vary


@dataclass(frozen=True)
class Pace:
    config: PaceConfig
    fps: float  # the model's: its durations are counted in steps of this
    sampled_fps: float

    def is_pause(self, gap_s: float, previous_gap_s: float | None) -> bool:
        """Nothing is known of what happened in a pause, so it ends a hit as a cut does."""
        shortest_s, longest_s = self.config.pause_s
        bound_s = self.config.pause_gaps * (previous_gap_s or longest_s)
        return self._is_sparse(gap_s) and gap_s > min(longest_s, max(shortest_s, bound_s))

    def steps(self, gap_s: float) -> int:
        """How many the sample after this gap stands for. Denser ones are slow motion."""
        gap_s = min(gap_s, self.config.pause_s[1])
        return max(1, math.floor(gap_s * self.fps + self.config.rounding))

    def start_s(self, before_s: float, time_s: float) -> float:
        """Of what is first seen in the sample at `time_s`."""
        return time_s if self._is_sparse(time_s - before_s) else (before_s + time_s) / 2

    def end_s(self, before_s: float, time_s: float, after_s: float) -> float:
        """Of what is last seen there. With no frame between, it lasts while its frame does."""
        gap_s, previous_gap_s = after_s - time_s, time_s - before_s
        if not self._is_sparse(gap_s):
            return time_s + gap_s / 2
        if not self.is_pause(gap_s, previous_gap_s):
            return after_s
        is_usual = 0 < previous_gap_s <= self.config.pause_s[1]
        return time_s + (previous_gap_s if is_usual else 1 / self.fps)

    def _is_sparse(self, gap_s: float) -> bool:
        return gap_s * min(self.fps, self.sampled_fps) > self.config.sparse_periods
