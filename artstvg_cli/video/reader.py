"""Frames in order, with their true times, decoded ahead on a thread behind a bounded queue."""

import math
import queue
import re
import subprocess
import threading
from collections.abc import Generator, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.errors import UnreadableError
from artstvg_cli.video.probe import VideoInfo
from artstvg_cli.video.process import error_in, open_input, running

STALL_TIMEOUT_S = 300.0
_ROUNDING_S = 1e-3  # Matroska keeps times to this
_QUEUE_BYTES = 48 << 20
# settb=AVTB makes pts whole microseconds; pts_time has only six significant digits.
_SHOWINFO = re.compile(r"\[(?:showinfo@)?(every|kept) @ [^\]]*\] \[info\] n: *\d+ pts: *(-?\d+) ")
_TO_SDR = (
    "zscale=t=linear:npl=203,format=gbrpf32le,zscale=p=bt709,"
    "tonemap=mobius:param=0.7:peak=5:desat=0,zscale=t=bt709"
)


@dataclass(frozen=True)
class Frame:
    time_s: float  # as a player shows it
    rgb: NDArray[np.uint8]  # [H, W, 3]


class FrameReader:
    """One pass over a video. After it, `end_s` and `damage` say how much could be read.

    `fps` keeps the first frame of each 1/fps interval; None keeps every frame. `seek_s` is a hint:
    where the container cannot seek exactly, reading starts at the beginning. Only with `enlarge`
    does a small picture grow to `max_side_px`.
    """

    def __init__(
        self,
        info: VideoInfo,
        fps: float | None = None,
        max_side_px: int | None = None,
        seek_s: float = 0.0,
        enlarge: bool = False,
    ) -> None:
        self.info, self.fps = info, fps
        scale = max_side_px / max(info.width, info.height) if max_side_px else 1.0
        scale = scale if enlarge else min(1.0, scale)
        self.width = max(1, round(info.width * scale))
        self.height = max(1, round(info.height * scale))
        self.end_s = 0.0  # when the last frame decoded so far leaves the screen
        self.damage: str | None = None  # ffmpeg's first complaint about the data
        self._has_frames = False
        self._seek_s = max(0, seek_s, info.span_s[0] - _ROUNDING_S) if info.seeks_exactly else 0.0

    def frames(self) -> Generator[Frame, None, None]:
        """Closing the generator stops ffmpeg."""
        times: queue.Queue[float | None] = queue.Queue()
        frames: queue.Queue[Frame | None] = queue.Queue(
            max(2, _QUEUE_BYTES // (self.width * self.height * 3))
        )
        with running(self._graph()) as process:
            threads = [
                threading.Thread(target=self._read_log, args=(process.stderr, times), daemon=True),
                threading.Thread(
                    target=self._read_pixels, args=(process.stdout, times, frames), daemon=True
                ),
            ]
            for thread in threads:
                thread.start()
            try:
                while (frame := frames.get(timeout=STALL_TIMEOUT_S)) is not None:
                    self._has_frames = True
                    yield frame
                if process.wait(STALL_TIMEOUT_S) != 0:
                    self.damage = self.damage or f"ffmpeg ended with status {process.returncode}"
            except (queue.Empty, subprocess.TimeoutExpired) as error:
                raise UnreadableError(
                    f"{self.info.path}: ffmpeg gave no frame for {STALL_TIMEOUT_S:.0f} s"
                ) from error
            finally:
                process.kill()
                while any(thread.is_alive() for thread in threads):
                    with suppress(queue.Empty):  # a full queue would block its thread for ever
                        frames.get(timeout=0.01)

    def on_screen(
        self, times_s: Iterable[float]
    ) -> Generator[tuple[float, NDArray[np.uint8]], None, None]:
        """The picture that a player shows at each of some rising times."""
        slack_s = 0.45 / float(self.info.rate)  # timestamps need not fall on the caller's grid
        with closing(self.frames()) as frames:
            current = upcoming = next(frames, None)
            for time_s in times_s:
                while upcoming and upcoming.time_s <= time_s + slack_s:
                    current, upcoming = upcoming, next(frames, None)
                if not current or (not upcoming and time_s > self.end_s + 1):
                    raise UnreadableError(f"{self.info.path}: the video ends before {time_s:.1f} s")
                yield time_s, current.rgb

    def require_frames(self) -> None:
        """After a pass: a search of no frames must not pass for "not found"."""
        if not self._has_frames:
            reason = self.damage or f"the video ends before {self.info.span_s[0]:g} s"
            raise UnreadableError(f"{self.info.path}: no picture could be decoded ({reason})")

    def _graph(self) -> Any:
        filters = ["settb=AVTB", "showinfo@every=checksum=0"]
        if self.fps:  # the fps filter would return late frames and hide their timestamps
            slot, last_slot = (f"floor({t}*{self.fps}+1e-6)" for t in ("t", "prev_t"))
            filters.append(f"select='isnan(prev_t)+gt({slot},{last_slot})'")
        filters.append(f"scale={self.width}:{self.height}")
        if self.info.is_hdr:
            filters.append(_TO_SDR)
        filters += ["format=rgb24", "showinfo@kept=checksum=0"]
        limits = {"ss": self._seek_s, "t": self.info.span_s[1] + 0.5 - self._seek_s}
        source = open_input(
            self.info.path, **{key: f"{s:.6f}" for key, s in limits.items() if 0 < s < math.inf}
        )
        return source[str(self.info.video_stream)].output(
            "pipe:",
            f="rawvideo",
            vf=",".join(filters),
            fps_mode="passthrough",
            enc_time_base="1:1000000",  # the default, 1/rate, makes close frames collide
        )

    def _read_log(self, log: IO[bytes], times: "queue.Queue[float | None]") -> None:
        offset_s = self._seek_s or None
        last_s: float | None = None
        for raw in log:
            line = raw.decode(errors="replace")
            if match := _SHOWINFO.search(line):
                if offset_s is None:
                    offset_s = self.info.first_frame_s - int(match[2]) / 1e6
                time_s = round(int(match[2]) / 1e6 + offset_s, 6)
                if match[1] == "kept":
                    times.put(time_s)
                elif last_s is None or time_s > last_s:
                    self.end_s = min(time_s + 1 / float(self.info.rate), self.info.span_s[1])
                    last_s = time_s
            elif last_s is not None and self.damage is None and "[rawvideo @" not in line:
                # Complaints before the first picture are normal for a recording begun mid-GOP.
                self.damage = error_in(line) or ("corrupt data" if _is_corrupt(line) else None)
        times.put(None)

    def _read_pixels(
        self,
        pipe: IO[bytes],
        times: "queue.Queue[float | None]",
        frames: "queue.Queue[Frame | None]",
    ) -> None:
        size_bytes, last_s = self.height * self.width * 3, -1.0
        start_s, end_s = self.info.span_s
        while len(data := pipe.read(size_bytes)) == size_bytes:
            if (time_s := times.get()) is None:
                break
            if time_s > last_s and start_s <= time_s + _ROUNDING_S < end_s:
                rgb = np.frombuffer(data, np.uint8).reshape(self.height, self.width, 3)
                frames.put(Frame(time_s, rgb))
                last_s = time_s
        frames.put(None)


def _is_corrupt(log_line: str) -> bool:
    return "[warning]" in log_line and bool(
        re.search(r"Packet corrupt|corrupt (input packet|decoded frame)", log_line)
    )
