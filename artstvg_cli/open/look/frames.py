"""Getting back the frames that the first pass has been through."""

from collections.abc import Collection, Iterator
from contextlib import closing
from itertools import pairwise
from typing import Protocol

import cv2
import numpy as np

from artstvg_cli.open.backbones.pictures import Picture
from artstvg_cli.video import Frame, FrameReader, VideoInfo

_SEEK_FROM_S = 6.0  # a shorter gap is quicker to decode than to seek over
_JPEG_QUALITY = 92


class Recall(Protocol):
    def at(self, times_s: Collection[float]) -> Iterator[Frame]:
        """The sampled frames at these times of a tube's boxes, in order; those still to be had."""


class FileRecall:
    def __init__(self, info: VideoInfo, fps: float, max_side_px: int) -> None:
        self.info, self.fps, self.max_side_px = info, fps, max_side_px

    def at(self, times_s: Collection[float]) -> Iterator[Frame]:
        runs: list[list[float]] = []
        for before_s, time_s in pairwise([-np.inf, *sorted(set(times_s))]):
            if not runs or (time_s - before_s > _SEEK_FROM_S and self.info.seeks_exactly):
                runs.append([])
            runs[-1].append(time_s)
        for run in runs:
            # From a sample earlier, so that the first one wanted is sampled as it was before.
            reader = FrameReader(self.info, self.fps, self.max_side_px, run[0] - 1 / self.fps)
            with closing(reader.frames()) as frames:
                for frame in frames:
                    if (time_s := round(frame.time_s, 3)) in run:
                        yield Frame(time_s, frame.rgb)
                    if time_s >= run[-1]:
                        break


class Buffer:
    """For a stream, which cannot be read again: its latest frames, and those of its candidates."""

    def __init__(self, latest_s: float) -> None:
        self.latest_s = latest_s
        self._jpegs: dict[float, np.ndarray] = {}

    def add(self, frame: Frame) -> None:
        bgr = cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2BGR)
        _, jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
        self._jpegs[round(frame.time_s, 3)] = jpeg

    def keep(self, now_s: float, wanted_s: Collection[float]) -> None:
        oldest_s = now_s - self.latest_s
        self._jpegs = {t: x for t, x in self._jpegs.items() if t >= oldest_s or t in wanted_s}

    def at(self, times_s: Collection[float]) -> Iterator[Frame]:
        for time_s in sorted(self._jpegs.keys() & times_s):
            rgb: Picture = np.asarray(cv2.imdecode(self._jpegs[time_s], cv2.IMREAD_COLOR_RGB))
            yield Frame(time_s, rgb)
