"""Frames out of ffmpeg, with their true times, read ahead on a thread behind a bounded queue."""

import math
import queue
import re
import subprocess
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Generator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.errors import UnreadableError
from artstvg_cli.video import process
from artstvg_cli.video.probe import Span

ROUNDING_S = 1e-3  # Matroska keeps times to this
_QUEUE_BYTES = 48 << 20
# settb=AVTB makes pts whole microseconds; pts_time has only six significant digits.
_SHOWINFO = re.compile(
    r"\[(?:showinfo@)?(every|kept) @ [^\]]*\] \[info\] n: *\d+ pts: *(-?\d+) "
    r".* sar:(\d+)/(\d+) s:(\d+)x(\d+) "
)
_CORRUPT = re.compile(r"\[warning\].*(Packet corrupt|corrupt (input packet|decoded frame))")
# Logged as errors, though every picture is whole: cameras' private data, and our own output's.
_HARMLESS = re.compile(r"unable to decode APP fields|SEI type \d+ .*truncated|\[rawvideo @")


@dataclass(frozen=True)
class Frame:
    time_s: float  # as a player shows it
    rgb: NDArray[np.uint8]  # [H, W, 3]


class RawReader(ABC):
    """One pass of ffmpeg over a source. After it, the attributes say how much could be read."""

    def __init__(self, url: str, name: str, span_s: Span, frame_s: float) -> None:
        """ffmpeg opens `url`, which may hold a password; messages say `name`."""
        self.url, self.name, self.span_s = url, name, span_s
        self.end_s = 0.0  # when the last frame decoded so far leaves the screen
        self.damage: str | None = None  # ffmpeg's first complaint about the data
        self.lost_s = 0.0  # the gaps that damage left before `end_s`
        self.stop = threading.Event()  # set it to end the pass as if the source had ended
        self._frame_s = frame_s
        self._has_frames = False
        self._early_log: list[str] = []  # from before the first picture
        self._heard_s = time.monotonic()

    @abstractmethod
    def _running(self) -> AbstractContextManager["subprocess.Popen[bytes]"]:
        """ffmpeg, writing `rgb_output`."""

    @abstractmethod
    def _begin(self, first_pts_s: float, shape: list[int]) -> float:
        """Told the first picture's pixel aspect and size. Gives what turns pts to player time."""

    def frames(self) -> Generator[Frame, None, None]:
        """Closing the generator stops ffmpeg."""
        kept: queue.Queue[tuple[float, int, int] | None] = queue.Queue()
        frames: queue.Queue[Frame | None] = queue.Queue()
        with self._running() as ffmpeg:
            threads = [
                threading.Thread(target=self._read_log, args=(ffmpeg.stderr, kept), daemon=True),
                threading.Thread(
                    target=self._read_pixels, args=(ffmpeg.stdout, kept, frames), daemon=True
                ),
            ]
            for thread in threads:
                thread.start()
            try:
                while frame := self._next(frames):
                    self._has_frames = True
                    yield frame
                if not self.stop.is_set() and ffmpeg.wait(process.STALL_TIMEOUT_S) != 0:
                    self.damage = self.damage or f"ffmpeg ended with status {ffmpeg.returncode}"
            except subprocess.TimeoutExpired as error:
                raise UnreadableError(
                    f"{self.name}: ffmpeg gave no frame for {error.timeout:.0f} s"
                ) from error
            finally:
                ffmpeg.kill()
                while any(thread.is_alive() for thread in threads):
                    with suppress(queue.Empty):  # a full queue would block its thread for ever
                        frames.get(timeout=0.01)

    def require_frames(self) -> None:
        """After a pass: a search of no frames must not pass for "not found"."""
        if not self._has_frames:
            reason = self.damage or f"the video ends before {self.span_s[0]:g} s"
            raise UnreadableError(f"{self.name}: no picture could be decoded ({reason})")

    def _next(self, frames: "queue.Queue[Frame | None]") -> Frame | None:
        """Frames that are decoded and dropped, as before `--start`, are signs of life too."""
        self._heard_s = time.monotonic()
        while not self.stop.is_set():
            with suppress(queue.Empty):
                return frames.get(timeout=0.1)
            if time.monotonic() - self._heard_s > process.STALL_TIMEOUT_S:
                raise subprocess.TimeoutExpired("ffmpeg", process.STALL_TIMEOUT_S)
        return None

    def _read_log(self, log: IO[bytes], kept: "queue.Queue[tuple[float, int, int] | None]") -> None:
        offset_s: float | None = None
        last_s: float | None = None
        for raw in log:
            line = raw.decode(errors="replace")
            if match := _SHOWINFO.search(line):
                self._heard_s = time.monotonic()
                pts_us, *shape = map(int, match.groups()[1:])
                if offset_s is None:
                    offset_s = self._begin(pts_us / 1e6, shape)
                time_s = round(pts_us / 1e6 + offset_s, 6)
                if match[1] == "kept":
                    kept.put((time_s, shape[2], shape[3]))
                elif last_s is None or time_s > last_s:
                    self._advance(time_s, last_s)
                    last_s = time_s
                elif time_s < last_s - 1:  # such frames have no place in the result, and are lost
                    self.damage = self.damage or "its clock jumps back"
                continue
            line = line.replace(self.url, self.name)
            if last_s is None:  # complaints here are normal for a recording begun mid-GOP
                self._early_log = [*self._early_log[-200:], line]
            elif self.damage is None and not _HARMLESS.search(line):
                is_corrupt = _CORRUPT.search(line)
                self.damage = process.error_in(line) or ("corrupt data" if is_corrupt else None)
        kept.put(None)

    def _advance(self, time_s: float, last_s: float | None) -> None:
        start_s, end_s = self.span_s
        gap_s = min(time_s, end_s) - max(self.end_s, start_s)
        if self.damage and last_s is not None and gap_s > self._frame_s / 2:
            self.lost_s += gap_s
        self.end_s = min(time_s + self._frame_s, end_s)

    def _read_pixels(
        self,
        pipe: IO[bytes],
        kept: "queue.Queue[tuple[float, int, int] | None]",
        frames: "queue.Queue[Frame | None]",
    ) -> None:
        last_s, shape = -1.0, None
        for time_s, width, height in iter(kept.get, None):
            shape = shape or (height, width, 3)  # ffmpeg scales later pictures to the first's size
            size_bytes = math.prod(shape)
            frames.maxsize = max(2, _QUEUE_BYTES // size_bytes)
            data = np.frombuffer(pipe.read(size_bytes), np.uint8)
            if len(data) < size_bytes:
                break
            if time_s > last_s and self.span_s[0] <= time_s + ROUNDING_S < self.span_s[1]:
                frames.put(Frame(time_s, data.reshape(shape)))
                last_s = time_s
        frames.put(None)


def rgb_output(source: Any, fps: float | None, shift_s: int, *picture: str, **options: Any) -> Any:
    """Raw frames on stdout, after the `picture` filters, and each one's time in the log.

    `fps` keeps the first frame of each 1/fps interval. The intervals begin `shift_s` before pts 0.
    """
    filters = ["settb=AVTB", "showinfo@every=checksum=0"]
    if fps:  # the fps filter would return late frames and hide their timestamps
        slot, last_slot = (f"floor(({t}+{shift_s})*{fps}+1e-6)" for t in ("t", "prev_t"))
        filters.append(f"select='isnan(prev_t)+gt({slot},{last_slot})'")
    return source.output(
        "pipe:",
        f="rawvideo",
        vf=",".join([*filters, *picture, "format=rgb24", "showinfo@kept=checksum=0"]),
        fps_mode="passthrough",
        enc_time_base="1:1000000",  # the default, 1/rate, makes close frames collide
        **options,
    )
