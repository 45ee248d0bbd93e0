"""What the gap between two sampled frames means.

The models expect frames at a steady rate. But recorders pause, and some write only a frame every
few seconds, so a long gap is either a pause or one frame that is shown for a long time.
"""

import math
from dataclasses import dataclass, field


def frames_in(duration_s: float, fps: float) -> int:
    return max(1, round(duration_s * fps))


@dataclass(frozen=True)
class PaceConfig:
    # A gap is sparse if it is longer than this many sampling periods: the video has no frame in it.
    sparse_periods: float = 2.0
    # A pause is a sparse gap this many times longer than the one before it, within these bounds.
    pause_gaps: float = 4.0
    pause_s: tuple[float, float] = (2.0, 30.0)
    rounding: float = 0.25  # of a step; samples fall on frames, so their gaps vary a little


@dataclass(frozen=True)
class Pace:
    fps: float  # the model's own rate: it counts durations in steps of 1 / fps
    sampled_fps: float  # the rate at which this video is sampled
    config: PaceConfig = field(default_factory=PaceConfig)

    def is_pause(self, gap_s: float, previous_gap_s: float | None) -> bool:
        """Nothing is known of what happened in a pause, so it ends a hit as a cut does."""
        shortest_s, longest_s = self.config.pause_s
        bound_s = self.config.pause_gaps * (previous_gap_s or longest_s)
        return self._is_sparse(gap_s) and gap_s > min(longest_s, max(shortest_s, bound_s))

    def steps(self, gap_s: float) -> int:
        """Return how many of the model's steps the sample after this gap stands for.

        It is at least one, so the model sees denser samples as slow motion.
        """
        gap_s = min(gap_s, self.config.pause_s[1])
        return max(1, math.floor(gap_s * self.fps + self.config.rounding))

    def start_s(self, before_s: float, time_s: float) -> float:
        """Return when something began that is first seen in the sample at `time_s`."""
        return time_s if self._is_sparse(time_s - before_s) else (before_s + time_s) / 2

    def end_s(self, before_s: float, time_s: float, after_s: float) -> float:
        """Return when something ended that is last seen in the sample at `time_s`."""
        gap_s, previous_gap_s = after_s - time_s, time_s - before_s
        if not self._is_sparse(gap_s):
            return time_s + gap_s / 2
        if not self.is_pause(gap_s, previous_gap_s):
            return after_s
        is_usual = 0 < previous_gap_s <= self.config.pause_s[1]
        return time_s + (previous_gap_s if is_usual else 1 / self.fps)

    def _is_sparse(self, gap_s: float) -> bool:
        return gap_s * min(self.fps, self.sampled_fps) > self.config.sparse_periods
