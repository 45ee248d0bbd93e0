"""What a search reads: a file, or frames from the caller. For a stream, see `live.py`."""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.files import sha256
from artstvg_cli.errors import UnreadableError, UsageError
from artstvg_cli.video.info import (
    EVERY_FRAME_FPS,
    ReadOptions,
    Span,
    VideoInfo,
    check_size,
    fitted,
    scaled_size,
)
from artstvg_cli.video.raw import Frame
from artstvg_cli.video.reader import FrameReader

Frames = Generator[Frame, None, None]
SideFor = Callable[
    [tuple[int, int]], int
]  # gives the longer side to decode at, for a picture's size
DEFAULT_OPTIONS = ReadOptions()


@dataclass(frozen=True)
class Coverage:
    """How much of some footage was read."""

    end_s: float = 0.0
    lost_s: float = 0.0  # the gaps that damage left before `end_s`
    damage: str | None = None
    is_cut_short: bool = False  # by `Footage.stop`
    warnings: tuple[str, ...] = ()
    gaps_s: tuple[Span, ...] = ()  # when a camera was disconnected
    thinned_s: tuple[Span, ...] = ()  # when it was sampled less, to keep up with the camera


class Footage(ABC):
    """Something to search. These attributes are filled in while it is read."""

    size_px = 0, 0  # of the displayed picture
    header_duration_s: float | None = None
    latest_s = -1.0  # of the frames given out so far
    is_behind = False  # whether its camera is far ahead of those frames
    coverage = Coverage()
    track: int | None = None  # if it has several

    def __init__(self, name: str, span_s: Span, options: ReadOptions) -> None:
        self.name, self.span_s, self.options = name, span_s, options
        self.stop = threading.Event()  # set it to end the footage where it is
        self.warnings: list[str] = []  # about parts of it that are not searched

    @property
    def due_s(self) -> float | None:
        """About where it will end, if that is known."""
        due_s = min(self.header_duration_s or math.inf, self.span_s[1])
        return due_s if due_s < math.inf else None

    def sampling(self, models_fps: float) -> float:
        return self.options.fps or models_fps

    def stopped_at(self, latest_s: float, fps: float) -> Coverage:
        end_s = min(latest_s + 1 / self.sampling(fps), self.span_s[1])
        return replace(self.coverage, end_s=end_s, is_cut_short=True)

    @abstractmethod
    def frames(self, fps: float, side_for: SideFor) -> Frames:
        """Yield frames at `sampling(fps)`. Raises UnreadableError if there are none."""

    def _warn_of_unsearched(self, tracks: int, has_times: bool) -> None:
        if tracks > 1 and not self.options.track:
            others = [n for n in range(1, tracks + 1) if n != self.track]
            which = "video track " + " and ".join(map(str, others))
            self.warnings.append(
                f"{which} was not searched; give --track {others[0]} or --track all"
                if self.track
                else f"one of its {tracks} video tracks was searched; --track N picks another"
            )
        if not has_times:
            advice = (
                "" if self.options.fps == EVERY_FRAME_FPS else "; --fps all looks at every frame"
            )
            self.warnings.append(f"it has no timestamps, so 25 frames count as a second{advice}")


class FileFootage(Footage):
    def __init__(self, info: VideoInfo, options: ReadOptions = DEFAULT_OPTIONS) -> None:
        super().__init__(str(info.path.absolute()), info.span_s, options)
        self.info, self.size_px = info, (info.width, info.height)
        self.header_duration_s = info.header_duration_s
        self.track = info.track if info.tracks > 1 else None
        self._warn_of_unsearched(info.tracks, info.has_times)
        if len(info.pictures) > 1:
            self.warnings.append("pictures have no times, so each counts as a second")

    @cached_property
    def sha256(self) -> str:
        try:
            checksum = sha256(*self.info.files)
        except OSError as error:
            raise UnreadableError(f"{self.info.path}: {error.strerror}") from error
        self.info.require_same_footage()
        return checksum

    def frames(self, fps: float, side_for: SideFor, after_s: float = -1.0) -> Frames:
        """With `after_s`, yield only the frames that a whole pass would give after that time."""
        # Start a little earlier, since a scene score is measured against the frames before it.
        seek_s = after_s - max(1, 3 / float(self.info.rate))
        side_px = side_for(self.size_px)
        reader = FrameReader(self.info, self.sampling(fps), side_px, seek_s, enlarge=True)
        reader.stop, self.latest_s = self.stop, after_s
        try:
            with closing(reader.frames()) as frames:
                for frame in frames:
                    if frame.time_s > self.latest_s + 1e-4:
                        self.latest_s, self.coverage = frame.time_s, Coverage(damage=reader.damage)
                        yield frame
        finally:
            self.coverage = Coverage(
                reader.end_s, reader.lost_s, reader.damage, False, reader.warnings
            )
        if self.stop.is_set():
            self.coverage = self.stopped_at(self.latest_s, fps)
        else:
            reader.require_frames()


class IterableFootage(Footage):
    """(seconds, RGB picture) pairs, at any rate."""

    def __init__(
        self,
        pairs: Iterable[tuple[float, NDArray[np.uint8]]],
        span_s: Span,
        options: ReadOptions = DEFAULT_OPTIONS,
    ) -> None:
        super().__init__("<frames>", span_s, options)
        self._pairs = pairs

    def frames(self, fps: float, side_for: SideFor) -> Frames:
        last_s, last_slot, step_s = None, None, math.inf
        for time_s, rgb in self._pairs:
            self._check(time_s, last_s, rgb)
            # The shorter of two steps, since one may be a pause.
            before_s, step_s = step_s, math.inf if last_s is None else time_s - last_s
            frame_s = 1 / fps if last_s is None else min(before_s, step_s)
            self.coverage, last_s = Coverage(min(time_s + frame_s, self.span_s[1])), time_s
            if time_s >= self.span_s[1]:
                break
            slot = math.floor(time_s * self.sampling(fps) + 1e-6)
            if time_s >= self.span_s[0] and slot != last_slot:
                last_slot, size_px = slot, scaled_size(self.size_px, side_for(self.size_px))
                yield Frame(float(time_s), fitted(rgb, size_px))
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
