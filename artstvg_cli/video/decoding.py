"""Frames out of a running ffmpeg: pixels on stdout, and each one's timestamp in the log."""

import math
import queue
import re
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from io import BufferedReader
from typing import IO, Any

import numpy as np

from artstvg_cli.video import log, process
from artstvg_cli.video.clock import Decoded

_QUEUE_BYTES = 48 << 20
_MIN_SCENE_SCORE = 2
_PATIENCE = 1.25  # so that a source's own time-out comes first, and what it held is decoded
# Each frame is logged once when it is decoded, and again if it is kept. ffmpeg's threads can break
# each other's lines, prefix and all, so the second line is known by this odd pixel aspect.
_KEPT_SAR = 97
# settb=AVTB makes pts whole microseconds; pts_time has only six significant digits.
_SHOWINFO = re.compile(r"\bn: *\d+ pts: *(-?\d+) .* sar:(\d+)/(\d+) s:(\d+)x(\d+) ")
_SCENE_SCORE = re.compile(r"lavfi\.scd\.score: ([\d.]+)")
_CORRUPT = re.compile(r"\[warning\].*(Packet corrupt|corrupt (input packet|decoded frame))")
_CUT_SHORT = re.compile(r"^File ended prematurely|: partial file$")
# Logged as errors, though every picture is whole: cameras' private data, a playlist's sound, and
# the count of frames beginning again when a recording changes its size or colours.
_HARMLESS = re.compile(
    r"unable to decode APP fields|SEI type \d+ .*truncated|\[(aac|e?ac3|mp3) @|dts to muxer"
)
_Kept = tuple[list[Decoded], tuple[int, int, int] | None]  # frames, and the last one's shape


class StalledError(Exception):
    """No frame came for `STALL_TIMEOUT_S`."""


class Decoding:
    """One run of `rgb_output` with a coloured log, read ahead on threads behind a bounded queue."""

    def __init__(self, stop: threading.Event, redact: Callable[[str], str] = str) -> None:
        """`redact` takes the secrets out of a line of the log."""
        self.stop, self.redact = stop, redact
        self.shape: list[int] = []  # the first picture's pixel aspect and size
        self.header: deque[str] = deque(maxlen=400)  # the log, up to the first picture
        self.damage: str | None = None  # ffmpeg's first complaint after it
        self.received_bye = False  # an RTSP server said that it had finished
        self.last_active_s = time.monotonic()  # when ffmpeg last showed any sign of life
        self.on_stall: Callable[[], None] | None = None  # ends ffmpeg's input

    def frames(self, ffmpeg: "subprocess.Popen[bytes]") -> Generator[Decoded, None, None]:
        """Yield every frame, with pixels for those that are kept. Closing it stops ffmpeg."""
        kept: queue.Queue[_Kept] = queue.Queue()
        frames: queue.Queue[list[Decoded] | None] = queue.Queue()
        threads = [
            threading.Thread(target=self._read_log, args=(ffmpeg.stderr, kept), daemon=True),
            threading.Thread(target=_read_pixels, args=(ffmpeg.stdout, kept, frames), daemon=True),
        ]
        for thread in threads:
            thread.start()
        try:
            while (some := self._next(frames)) is not None:
                yield from some
            if not self.stop.is_set() and ffmpeg.wait(process.STALL_TIMEOUT_S) != 0:
                threads[0].join()
                status = f"ffmpeg ended with status {ffmpeg.returncode}"
                self.damage = self.damage or self.complaint or status
        except subprocess.TimeoutExpired:
            raise StalledError from None  # its text is the command, password and all
        finally:
            ffmpeg.kill()
            while any(thread.is_alive() for thread in threads):
                with suppress(queue.Empty):  # a full queue would block its thread for ever
                    frames.get(timeout=0.01)

    @property
    def complaint(self) -> str | None:
        """ffmpeg's reason for giving no picture."""
        return next(self._complaints(), None)

    def _complaints(self) -> Iterator[str]:
        return filter(None, map(log.error_in, tuple(self.header)))

    def _next(self, frames: "queue.Queue[list[Decoded] | None]") -> list[Decoded] | None:
        self.last_active_s = time.monotonic()
        while not self.stop.is_set():
            with suppress(queue.Empty):
                return frames.get(timeout=0.1)
            if time.monotonic() - self.last_active_s > _PATIENCE * process.STALL_TIMEOUT_S:
                if not self.on_stall:
                    raise StalledError
                self.on_stall()
                self.on_stall, self.last_active_s = None, time.monotonic()
        return None

    def _read_log(self, pipe: IO[bytes], kept: "queue.Queue[_Kept]") -> None:
        waiting: list[Decoded] = []
        scene_score = 0.0
        for line in log.lines_of(pipe):
            if not self.shape and log.describes_input(line):
                self.header.append(self.redact(line))
            elif match := _SHOWINFO.search(line):
                pts_us, *shape = map(int, match.groups())
                self.last_active_s, self.shape = time.monotonic(), self.shape or shape
                if shape[:2] != [_KEPT_SAR, 1]:
                    waiting.append(Decoded(pts_us / 1e6, None, scene_score, self.damage))
                    scene_score = 0.0
                    continue
                times_s = [one.time_s for one in waiting]
                if pts_us / 1e6 not in times_s:  # its first line was broken
                    waiting.append(Decoded(pts_us / 1e6, None, 0.0, self.damage))
                count = [*times_s, pts_us / 1e6].index(pts_us / 1e6) + 1
                kept.put((waiting[:count], (shape[3], shape[2], 3)))
                del waiting[:count]
            elif match := _SCENE_SCORE.search(line):
                scene_score = float(match[1])
            elif "Received BYE" in line:
                self.received_bye = True
            elif "[debug]" in line:
                continue
            elif not self.shape:  # complaints here are normal for a recording begun mid-GOP
                self.header.append(self.redact(line))
            elif self.damage is None and not _HARMLESS.search(line):
                is_corrupt = _CORRUPT.search(line)
                error = log.error_in(line) or ("corrupt data" if is_corrupt else None)
                self.damage = error and self.redact(error)
        # ffmpeg reads ahead, so it may come to the cut before it has given any picture.
        self.damage = self.damage or next(filter(_CUT_SHORT.search, self._complaints()), None)
        kept.put((waiting, None))


def _read_pixels(
    pipe: BufferedReader, kept: "queue.Queue[_Kept]", frames: "queue.Queue[list[Decoded] | None]"
) -> None:
    while True:
        some, shape = kept.get()
        if not shape:
            frames.put(some)
            break
        frames.maxsize = max(2, _QUEUE_BYTES // math.prod(shape))
        rgb = np.empty(shape, np.uint8)
        if pipe.readinto(rgb.data.cast("B")) < rgb.size:
            break
        frames.put([*some[:-1], some[-1]._replace(rgb=rgb)])
    frames.put(None)


def scale_within(width_px: float, height_px: float, enlarge: bool) -> str:
    """Return a filter that gives square pixels, and the largest size within this one."""
    width, height = "iw*max(sar,1)", "ih/min(sar,1)"
    factor = f"min({width_px}/({width}),{height_px}/({height}))"
    factor = factor if enlarge else f"min(1,{factor})"
    sides = (f"'max(1,round({side}*{factor}))'" for side in (width, height))
    return f"scale={':'.join(sides)}:eval=frame"


def rgb_output(source: Any, fps: float | None, shift_s: int, *picture: str) -> Any:
    """Build an output of raw frames on stdout, after the `picture` filters, with times in the log.

    `fps` keeps the first frame of each 1/fps interval. The intervals begin `shift_s` before pts 0.
    """
    scene_scores = [f"scdet=t={_MIN_SCENE_SCORE}"] if fps else []
    filters = ["settb=AVTB", *scene_scores, "showinfo=checksum=0"]
    if fps:  # the fps filter would return late frames and redact their timestamps
        slot, last_slot = (f"floor(({t}+{shift_s})*{fps}+1e-6)" for t in ("t", "prev_t"))
        filters.append(f"select='isnan(prev_t)+not(eq({slot},{last_slot}))'")
    # The muxer wants times that rise, whatever the source's do.
    kept = "format=rgb24", f"setsar={_KEPT_SAR}", "showinfo=checksum=0", "setpts=N"
    return source.output(
        "pipe:",
        f="rawvideo",
        vf=",".join([*filters, *picture, *kept]),
        fps_mode="passthrough",
        noautoscale=None,  # or a picture that changes shape midway is stretched to the first one
        enc_time_base="1:1000000",  # the default, 1/rate, makes close frames collide
        **process.NO_TAGS,
    )
