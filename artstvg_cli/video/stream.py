"""Reading a pipe or a URL, which can be neither probed first nor read twice."""

import math
import os
import re
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ffmpeg

from artstvg_cli.errors import UnreadableError
from artstvg_cli.video import process
from artstvg_cli.video.probe import Span, displayed_size, frame_rate, why_unreadable
from artstvg_cli.video.raw import RawReader, rgb_output

_URL = re.compile(r"(https?|rtsps?|rtmps?|srt|tcp|udp|rtp)://", re.IGNORECASE)
_NETWORK = "http,https,httpproxy,rtmp,rtmps,srt,tcp,udp,rtp,tls,crypto"  # never file
_HEAD_BYTES = 256


def is_stream(source: str) -> bool:
    return source == "-" or bool(_URL.match(source)) or Path(source).is_fifo()


def public_name(source: str) -> str:
    """A URL without its login or query, where cameras keep their passwords."""
    return re.sub(r"(?<=://).*@", "", source).partition("?")[0] if _URL.match(source) else source


class StreamReader(RawReader):
    """`size_px`, of the displayed picture, is known from the first frame on."""

    def __init__(self, source: str, span_s: Span, fps: float, max_side_px: int) -> None:
        super().__init__(source, public_name(source), span_s, 0.0)
        self.fps, self.max_side_px = fps, max_side_px
        self.size_px = 0, 0

    def require_frames(self) -> None:
        if not any(self.size_px):
            reason = why_unreadable("".join(self._early_log))
            raise UnreadableError(f"{self.name}: no video could be read from it ({reason})")
        super().require_frames()

    def _begin(self, first_pts_s: float, shape: list[int]) -> float:
        self.size_px = displayed_size(*shape)
        self._frame_s = 1 / float(frame_rate("".join(self._early_log)))
        return 0.0

    @contextmanager
    def _running(self) -> Iterator["subprocess.Popen[bytes]"]:
        if _URL.match(self.url):
            # A playlist is followed only if the user asked for one.
            is_hls = urlsplit(self.url).path.endswith(".m3u8")
            formats = ",rtsp,rtp,mpjpeg,live_flv" + ",hls" * is_hls
            with process.running(self._graph(self.url, _NETWORK, formats)) as running:
                yield running
            return
        pipe = os.dup(0) if self.url == "-" else os.open(self.url, os.O_RDONLY)
        head = b""
        while len(head) < _HEAD_BYTES and (more := os.read(pipe, _HEAD_BYTES)):
            head += more
        # An MP4 with its index last cannot play until all of it is here; ffmpeg then spools it.
        if head[4:8] == b"ftyp" and b"moov" not in head:
            graph = self._graph("cache:pipe:0", "cache,pipe", read_ahead_limit=-1)
        else:
            graph = self._graph("pipe:0", "pipe")
        with process.running(graph, stdin=subprocess.PIPE) as running:
            assert running.stdin
            ends = pipe, os.dup(running.stdin.fileno())
            running.stdin.close()
            threading.Thread(target=_relay, args=(head, *ends), daemon=True).start()
            yield running

    def _graph(self, url: str, protocols: str, formats: str = "", **options: Any) -> Any:
        if self.span_s[1] < math.inf:
            options["t"] = f"{self.span_s[1] + 0.5:.6f}"
        source = ffmpeg.input(url, **process.limited_to(protocols, formats), **options)
        width, height = "iw*max(sar,1)", "ih/min(sar,1)"
        shrink = f"min(1,{self.max_side_px}/max({width},{height}))"
        scale = "scale=" + ":".join(f"'max(1,round({x}*{shrink}))'" for x in (width, height))
        return rgb_output(source, self.fps, 0, scale)  # ffmpeg picks the stream as a player would


def _relay(head: bytes, source: int, sink: int) -> None:
    """On descriptors, since a thread that waits inside a buffered file would hold up the exit."""
    with suppress(OSError):
        while head:
            head = head[os.write(sink, head) :] or os.read(source, 1 << 16)
    os.close(source)
    os.close(sink)
