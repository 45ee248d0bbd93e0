"""Getting back the frames that the first pass has been through."""

import os
import tempfile
import weakref
from collections.abc import Collection, Iterator
from contextlib import closing
from functools import cached_property
from itertools import pairwise
from typing import IO, Protocol

import cv2
import numpy as np

from artstvg_cli.video import Frame, FrameReader, VideoInfo

_SEEK_FROM_S = 6.0  # a shorter gap is quicker to decode than to seek over
_JPEG_QUALITY = 92


class Recall(Protocol):
    def has(self, time_s: float) -> bool: ...

    def at(self, times_s: Collection[float]) -> Iterator[Frame]:
        """The sampled frames at these times of a tube's boxes, in order; those still to be had."""


class FileRecall:
    def __init__(self, info: VideoInfo, fps: float, max_side_px: int) -> None:
        self.info, self.fps, self.max_side_px = info, fps, max_side_px

    def has(self, time_s: float) -> bool:
        return True

    def at(self, times_s: Collection[float]) -> Iterator[Frame]:
        runs: list[list[float]] = []
        wanted_s = set(times_s)
        for before_s, time_s in pairwise([-np.inf, *sorted(wanted_s)]):
            if not runs or (time_s - before_s > _SEEK_FROM_S and self.info.seeks_exactly):
                runs.append([])
            runs[-1].append(time_s)
        for run in runs:
            # From a sample earlier, so that the first one wanted is sampled as it was before.
            reader = FrameReader(self.info, self.fps, self.max_side_px, run[0] - 1 / self.fps)
            with closing(reader.frames()) as frames:
                for frame in frames:
                    if (time_s := round(frame.time_s, 3)) in wanted_s and time_s >= run[0]:
                        yield Frame(time_s, frame.rgb)
                    if time_s >= run[-1]:
                        break


class Buffer:
    """For a stream, which cannot be read again: its latest frames, and those of its candidates.

    The candidates' go into a temporary file with no name, so memory stays flat and nothing is left.
    """

    def __init__(self, latest_frames: int) -> None:
        self.latest_frames = latest_frames
        self._latest: dict[float, bytes] = {}  # JPEGs, by time
        self._held: dict[float, tuple[int, int]] = {}  # where each is in the file, and its size

    def add(self, frame: Frame) -> None:
        bgr = cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2BGR)
        _, jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
        self._latest[round(frame.time_s, 3)] = jpeg.tobytes()

    def has(self, time_s: float) -> bool:
        return time_s in self._latest or time_s in self._held

    def hold(self, times_s: Collection[float]) -> None:
        for time_s in (self._latest.keys() & times_s) - self._held.keys():
            at = self._file.seek(0, os.SEEK_END)
            self._held[time_s] = at, self._file.write(self._latest[time_s])

    def forget_old(self) -> None:
        """By number, not by age, so that the frames from before an idle stretch outlast it."""
        self._latest = dict([*self._latest.items()][-self.latest_frames :])

    def at(self, times_s: Collection[float]) -> Iterator[Frame]:
        for time_s in sorted(set(times_s)):
            if jpeg := self._latest.get(time_s) or self._read(time_s):
                rgb = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)
                yield Frame(time_s, np.asarray(rgb, np.uint8))

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the buffer)
        weakref.finalize(self, file.close)
        return file

    def _read(self, time_s: float) -> bytes | None:
        if time_s not in self._held:
            return None
        at, size_bytes = self._held[time_s]
        self._file.seek(at)
        return self._file.read(size_bytes)
