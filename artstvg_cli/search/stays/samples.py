"""The recent samples of a video, which give a segment its times and its camera movement.

A "sample" is a frame of the video, and a "frame" here is one step of the model. They differ where
samples are sparse: such a sample is repeated to fill several frames.
"""

from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Array
from artstvg_cli.core.boxes import box_centre
from artstvg_cli.core.pace import Pace
from artstvg_cli.core.results import Tube
from artstvg_cli.core.tubes import to_tube
from artstvg_cli.search.stays.segments import Segment, smoothed
from artstvg_cli.search.values import FrameScores, Trace

_MIN_GAP_S = 0.7  # between two sightings; a shorter gap is just a missed detection


@dataclass
class Samples:
    pace: Pace
    frames: int = 0  # how many there have been
    shot: int = 0  # how many cuts
    end_s: float | None = None  # of the video, once it is known
    _sample_of: dict[int, int] = field(default_factory=dict)  # by frame
    _times_s: dict[int, float] = field(default_factory=dict)  # by sample, as are the next two
    _cameras: dict[int, Array] = field(default_factory=dict)
    _idle: set[int] = field(default_factory=set)
    _shots_s: dict[int, tuple[float, float]] = field(default_factory=dict)  # first and last sample

    def add(
        self, scores: FrameScores, is_idle: bool
    ) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
        """Take a window. Returns for each new frame its row in the window, its number and shot."""
        latest = self._sample_of.get(self.frames - 1, -1)
        self._times_s.update(enumerate(scores.time_s.tolist(), latest + 1))
        self._cameras.update(enumerate(scores.camera, latest + 1))
        if is_idle:
            self._idle.add(latest + 1)
        gaps_s = np.diff(scores.time_s, prepend=self._times_s[max(latest, 0)])
        steps = np.where(scores.after_cut | is_idle, 1, [*map(self.pace.steps, gaps_s)])
        row = np.arange(len(steps)).repeat(steps)
        frame, shots = self.frames + np.arange(len(row)), self.shot + scores.after_cut.cumsum()
        self._sample_of.update(zip(frame.tolist(), (latest + 1 + row).tolist(), strict=True))
        for shot, time_s in zip(shots.tolist(), scores.time_s.tolist(), strict=True):
            self._shots_s[shot] = self._shots_s.get(shot, (time_s,))[0], time_s
        self.frames, self.shot = int(frame[-1]) + 1, int(shots[-1])
        return row, frame, shots[row]

    def forget_before(self, frame: int) -> None:
        """The sample before this frame's is kept too, since a stay begins between the two."""
        frame = min(frame, self.frames - 1)
        for old in range(next(iter(self._sample_of)), frame):
            del self._sample_of[old]
        for sample in range(next(iter(self._times_s)), self._sample_of[frame] - 1):
            del self._times_s[sample], self._cameras[sample]
            self._idle.discard(sample)
        oldest_s = next(iter(self._times_s.values()))
        self._shots_s = {n: span_s for n, span_s in self._shots_s.items() if span_s[1] >= oldest_s}

    def time_s(self, frame: int) -> float:
        return self._times_s[self._sample_of[frame]]

    @property
    def now_s(self) -> float:
        return self.time_s(self.frames - 1)

    def stay(self, segment: Segment, score: float, size_px: tuple[int, int]) -> tuple[Tube, Trace]:
        sample, at = np.unique([self._sample_of[f] for f in segment.frame], return_index=True)
        box = smoothed(segment.frame, segment.box)[at]
        end_s = self.now_s if self.end_s is None else self.end_s
        tube = to_tube(sample, box, score, size_px, self._times_s, self.pace, end_s)
        change, beside = segment.cues[at].T
        shift, zoom = self._camera_moves(sample, box_centre(box))
        first_s, last_s = self._shots_s[segment.shot]
        watched_s = tube.start if segment.is_trimmed else first_s, last_s
        trace = Trace(segment.probability[at], change, beside, shift * size_px, zoom, watched_s)
        return replace(tube, gaps=self._gaps_s(sample)), trace

    def _camera_moves(self, samples: NDArray[np.int64], centres: Array) -> tuple[Array, Array]:
        """Return how the camera alone shifted [N, 2] and scaled [N] the box before each one."""
        shift, zoom = np.zeros_like(centres), np.zeros(len(centres))
        for n, (before, after) in enumerate(pairwise(samples.tolist())):
            point = centres[n]
            for sample in range(before + 1, after + 1):
                (a, b, _), (c, d, _) = move = self._cameras[sample]
                point = move[:, :2] @ point + move[:, 2]
                zoom[n + 1] += np.log(abs(a * d - b * c) + 1e-9) / 2
            shift[n + 1] = point - centres[n]
        return shift, zoom

    def _gaps_s(self, samples: NDArray[np.int64]) -> tuple[tuple[float, float], ...]:
        """Return the spans between these samples in which the target was sought and not seen."""
        spans_s = (
            (round(self._times_s[before], 3), round(self._times_s[after], 3))
            for before, after in pairwise(samples.tolist())
            # An idle stretch is one sample, at its end, and what it shows was there all along.
            if after > before + 1 and after not in self._idle
        )
        return tuple(span for span in spans_s if span[1] - span[0] >= _MIN_GAP_S)
