"""What a search reads: a file, a stream, or frames from the caller."""

import math
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from artstvg_cli.errors import UnreadableError, UsageError
from artstvg_cli.files import sha256
from artstvg_cli.video.probe import (
    WHOLE,
    Span,
    VideoInfo,
    can_accelerate,
    check_size,
    probe,
    scaled_size,
)
from artstvg_cli.video.raw import Frame, RawReader
from artstvg_cli.video.reader import FrameReader
from artstvg_cli.video.stream import StreamReader, is_stream, public_name

Frames = Generator[Frame, None, None]
SideFor = Callable[[tuple[int, int]], int]  # the longer side wanted, for a picture of this size
_STREAM_SIDE_PX = 1280


@dataclass(frozen=True)
class Extent:
    """How much of some footage was read."""

    end_s: float = 0.0
    lost_s: float = 0.0  # the gaps that damage left before `end_s`
    damage: str | None = None
    is_cut_short: bool = False  # by `Footage.stop`


class Footage(ABC):
    """It fills in these attributes itself, while it is read."""

    size_px = 0, 0  # of the displayed picture
    header_duration_s: float | None = None
    latest_s = -1.0  # of the frames given out so far
    extent = Extent()

    def __init__(self, name: str, span_s: Span) -> None:
        self.name, self.span_s = name, span_s
        self.stop = threading.Event()  # set it to end the footage where it is

    @property
    def due_s(self) -> float | None:
        """About where it will end, if that is known."""
        due_s = min(self.header_duration_s or math.inf, self.span_s[1])
        return due_s if due_s < math.inf else None

    def stopped_at(self, latest_s: float, fps: float) -> Extent:
        end_s = min(latest_s + 1 / fps, self.span_s[1])
        return replace(self.extent, end_s=end_s, is_cut_short=True)

    @abstractmethod
    def frames(self, fps: float, side_for: SideFor, on_cuda: bool = False) -> Frames:
        """Raises UnreadableError if there is none."""

    def _follow(self, reader: RawReader, fps: float, after_s: float = -1.0) -> Frames:
        reader.stop, self.latest_s = self.stop, after_s
        try:
            with closing(reader.frames()) as frames:
                for frame in frames:
                    if frame.time_s > self.latest_s + 1e-4:
                        self.latest_s, self.extent = frame.time_s, Extent(damage=reader.damage)
                        yield frame
        finally:
            self.extent = Extent(reader.end_s, reader.lost_s, reader.damage)
        if self.stop.is_set():
            self.extent = self.stopped_at(self.latest_s, fps)
        else:
            reader.require_frames()


class FileFootage(Footage):
    def __init__(self, info: VideoInfo) -> None:
        super().__init__(str(info.path.absolute()), info.span_s)
        self.info, self.size_px = info, (info.width, info.height)
        self.header_duration_s = info.header_duration_s

    @cached_property
    def sha256(self) -> str:
        try:
            return sha256(self.info.path)
        except OSError as error:
            raise UnreadableError(f"{self.info.path}: {error.strerror}") from error

    def frames(
        self, fps: float, side_for: SideFor, on_cuda: bool = False, after_s: float = -1.0
    ) -> Frames:
        """With `after_s`, only those that a whole pass gives later than that."""
        hwaccel = "cuda" if on_cuda and can_accelerate(self.info, "cuda") else None
        reader = FrameReader(self.info, fps, side_for(self.size_px), after_s, True, hwaccel)
        return self._follow(reader, fps, after_s)


class StreamFootage(Footage):
    def __init__(self, source: str, span_s: Span) -> None:
        super().__init__(public_name(source), span_s)
        self._source = source

    def frames(self, fps: float, side_for: SideFor, on_cuda: bool = False) -> Frames:
        reader = StreamReader(self._source, self.span_s, fps, _STREAM_SIDE_PX)
        try:
            with closing(self._follow(reader, fps)) as frames:
                for frame in frames:
                    self.size_px = check_size(self.name, reader.size_px)
                    yield Frame(frame.time_s, _resized(frame.rgb, side_for(self.size_px)))
        except UnreadableError:
            if not any(self.size_px):
                raise
            # It cannot be read again, so keep what it gave.
            self.extent = replace(self.extent, damage="the stream stalled")


class OwnFootage(Footage):
    """(seconds, RGB picture) pairs, at any rate."""

    def __init__(self, pairs: Iterable[tuple[float, NDArray[np.uint8]]], span_s: Span) -> None:
        super().__init__("<frames>", span_s)
        self._pairs = pairs

    def frames(self, fps: float, side_for: SideFor, on_cuda: bool = False) -> Frames:
        last_s, last_slot = None, None
        for time_s, rgb in self._pairs:
            self._check(time_s, last_s, rgb)
            frame_s = 1 / fps if last_s is None else time_s - last_s
            self.extent, last_s = Extent(min(time_s + frame_s, self.span_s[1])), time_s
            if time_s >= self.span_s[1]:
                break
            slot = math.floor(time_s * fps + 1e-6)
            if time_s >= self.span_s[0] and slot != last_slot:
                last_slot = slot
                yield Frame(float(time_s), _resized(rgb, side_for(self.size_px)))
        if last_slot is None:
            raise UnreadableError(f"{self.name}: there is no frame to search")

    def _check(self, time_s: float, last_s: float | None, rgb: NDArray[np.uint8]) -> None:
        if not 0 <= time_s < math.inf or (last_s is not None and time_s <= last_s):
            raise UsageError(f"the frame at {time_s} s: times must rise, from 0 or later")
        if getattr(rgb, "dtype", None) != np.uint8 or rgb.shape[2:] != (3,) or not rgb.size:
            raise UsageError(f"the frame at {time_s} s is not a uint8 array [height, width, 3]")
        if last_s is None:
            self.size_px = check_size(self.name, (rgb.shape[1], rgb.shape[0]))
        elif rgb.shape[1::-1] != self.size_px:
            raise UsageError(f"the frame at {time_s} s is not of the first one's size")


def open_footage(source: str | Path, span_s: Span = WHOLE) -> Footage:
    """A file's name, `-` for stdin, or a URL."""
    if source == "-" and os.isatty(0):
        raise UsageError("- reads a video from a pipe, and nothing is piped in")
    if is_stream(str(source)):
        return StreamFootage(str(source), span_s)
    return FileFootage(probe(Path(source), span_s))


def _resized(rgb: NDArray[np.uint8], side_px: int) -> NDArray[np.uint8]:
    """Always a copy: a camera may fill the same buffer again."""
    size_px = scaled_size((rgb.shape[1], rgb.shape[0]), side_px)
    method = cv2.INTER_AREA if size_px[0] < rgb.shape[1] else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(rgb, size_px, interpolation=method), np.uint8)
