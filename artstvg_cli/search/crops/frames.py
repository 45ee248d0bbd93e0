"""Getting back the frames that the first pass has been through."""

import os
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing
from functools import cached_property
from itertools import pairwise
from typing import IO, Protocol

import cv2
import numpy as np

from artstvg_cli.core.pace import frames_in
from artstvg_cli.video import FileFootage, Frame, FrameReader, Recording, VideoInfo

MAX_FRAME_SIDE_PX = 3840  # at which a file's frames are read again
_SEEK_FROM_S = 6.0  # a shorter gap is quicker to decode than to seek over
BUFFER_S = 60.0  # of a stream's latest frames
_MAX_BUFFERED_FPS = 30.0  # `--fps all` asks for far more frames than a stream has
_JPEG_QUALITY = 92


class FrameSource(Protocol):
    can_seek: bool  # if not, each call of `at` decodes the video from its beginning

    def has(self, time_s: float) -> bool: ...

    def at(self, times_s: Collection[float]) -> Iterator[Frame]:
        """Yield, in order, the sampled frames at these times that can still be had."""

    # Only a source that cannot read the video again needs these three.

    def add(self, frame: Frame) -> None:
        """Take a frame as the first pass decodes it."""

    def hold(self, times_s: Iterable[float]) -> None:
        """Keep the frames at these times until the search ends."""

    def forget_old(self) -> None:
        """Drop the frames that are neither recent nor held."""


def frame_source(recording: Recording, fps: float) -> FrameSource:
    if isinstance(recording.files[0], FileFootage):
        return FileFrames(recording, fps)
    return FrameBuffer(frames_in(BUFFER_S, min(fps, _MAX_BUFFERED_FPS)))


class FileFrames:
    """Decodes a recording's files again, at the times that are needed."""

    def __init__(self, recording: Recording, fps: float) -> None:
        self._infos = [file.info for file in recording.files if isinstance(file, FileFootage)]
        self._recording, self.fps = recording, fps
        self.can_seek = all(info.seeks_exactly for info in self._infos)

    def has(self, time_s: float) -> bool:
        return True

    def add(self, frame: Frame) -> None:
        pass

    def hold(self, times_s: Iterable[float]) -> None:
        pass

    def forget_old(self) -> None:
        pass

    def at(self, times_s: Collection[float]) -> Iterator[Frame]:
        by_file = defaultdict[int, dict[float, float]](dict)
        for time_s in sorted(times_s):
            file, in_file_s = self._recording.locate(time_s)
            by_file[file][in_file_s] = time_s
        for file, wanted_s in by_file.items():
            yield from self._read(self._infos[file], wanted_s)

    def _read(self, info: VideoInfo, wanted_s: Mapping[float, float]) -> Iterator[Frame]:
        """`wanted_s` maps times in the file to times in the recording."""
        runs: list[list[float]] = []
        for before_s, time_s in pairwise([-np.inf, *sorted(wanted_s)]):
            if not runs or (time_s - before_s > _SEEK_FROM_S and info.seeks_exactly):
                runs.append([])
            runs[-1].append(time_s)
        for run in runs:
            # Start one sample early, so that the same frames are sampled as in the first pass.
            reader = FrameReader(info, self.fps, MAX_FRAME_SIDE_PX, run[0] - 1 / self.fps)
            with closing(reader.frames()) as frames:
                for frame in frames:
                    if (time_s := round(frame.time_s, 3)) in wanted_s and time_s >= run[0]:
                        yield Frame(wanted_s[time_s], frame.rgb)
                    if time_s >= run[-1]:
                        break


class FrameBuffer:
    """Keeps a stream's latest frames and those of its candidates, as it cannot be read again.

    Held frames go into a temporary file with no name, so memory stays flat and nothing is left.
    """

    can_seek = True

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

    def hold(self, times_s: Iterable[float]) -> None:
        for time_s in (self._latest.keys() & set(times_s)) - self._held.keys():
            at = self._file.seek(0, os.SEEK_END)
            self._held[time_s] = at, self._file.write(self._latest[time_s])

    def forget_old(self) -> None:
        """Go by count, not by age, so that the frames from before an idle stretch outlast it."""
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
