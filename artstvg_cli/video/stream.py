"""One connection to a pipe or a URL, which can be neither probed first nor read twice."""

import os
import ssl
import subprocess
import threading
import time
from collections.abc import Generator
from contextlib import closing, suppress
from typing import Any

import ffmpeg

from artstvg_cli.core.urls import Url
from artstvg_cli.errors import ArtstvgError, UnreadableError
from artstvg_cli.video import log, process
from artstvg_cli.video.body import DROPPED, STALLED, TLS_ADVICE, Body, fetch, open_pipe
from artstvg_cli.video.clock import Clock, Decoded
from artstvg_cli.video.decoding import Decoding, rgb_output, scale_within
from artstvg_cli.video.info import ReadOptions, Span
from artstvg_cli.video.mjpeg import decode_mjpeg, is_mjpeg
from artstvg_cli.video.playlist import relayed
from artstvg_cli.video.probe import displayed_size, frame_rate
from artstvg_cli.video.raw import RawReader

SCHEMES = "http", "https", "rtsp", "rtsps", "rtmp", "rtmps", "srt", "tcp", "udp", "rtp"
_NETWORK = "http,httpproxy,rtmp,srt,tcp,udp,rtp,crypto"  # never file
_TLS = ",rtmps,tls"  # only where it was asked for, so that no redirect leads to an unchecked server
# A playlist is followed only if the user asked for one. Its sound and subtitles are opened too.
_HLS_FORMATS = ",hls,aac,ac3,eac3,mp3,webvtt"
_MAX_SIDE_PX = 3840


class StreamReader(RawReader):
    """`size_px`, of the displayed picture, and `header` are known from the first frame on."""

    def __init__(self, source: Url | str, span_s: Span, fps: float, options: ReadOptions) -> None:
        name = source.public if isinstance(source, Url) else source
        super().__init__(name, span_s, Clock(1.0, runs_on=True))
        self.source, self.fps, self.options = source, fps, options
        self.size_px, self.header = (0, 0), ""
        self.may_resume = (
            False  # whether it broke off, and is not a recording that would start over
        )
        self.is_end_in_doubt = self.is_anamorphic = False

    @property
    def tracks(self) -> int:
        """A playlist counts as one track, since its variants are one picture in several sizes."""
        return 1 if self._is_hls else len(log.streams_in(self.header, "Video"))

    @property
    def has_times(self) -> bool:
        return log.has_times(self.header)

    @property
    def has_length(self) -> bool:
        """A recording states its length, and a camera does not."""
        return bool(log.duration_s_in(self.header))

    def require_frames(self) -> None:
        if not any(self.size_px):
            reason = log.why_unreadable(self.header) if log.error_in(self.header) else self.damage
            advice = TLS_ADVICE if "certificate" in log.messages_in(self.header).lower() else ""
            raise UnreadableError(
                f"{self.name}: no video could be read from it ({reason or 'it is empty'}){advice}"
            )
        super().require_frames()

    @property
    def _is_hls(self) -> bool:
        return isinstance(self.source, Url) and self.source.path.lower().endswith(".m3u8")

    def _decoded(self) -> Generator[Decoded, None, None]:
        if not isinstance(url := self.source, Url):
            yield from self._from_body(open_pipe(url))
        elif url.scheme.startswith("http") and not self._is_hls:
            yield from self._from_body(fetch(url, self.options.verifies))
        elif url.scheme.startswith("http"):
            faults: list[str] = []
            with relayed(url, self.options.verifies, faults.append) as local:
                yield from self._from_url(local)
            if faults and not any(self.size_px):
                raise UnreadableError(faults[0])
            self.damage = faults[0] if faults else self.damage
        else:
            yield from self._from_url(url)

    def _from_body(self, body: Body) -> Generator[Decoded, None, None]:
        if is_mjpeg(body):
            with closing(decode_mjpeg(body, self.fps, self.stop)) as pictures:
                for one in pictures:
                    if one.rgb is not None and not any(self.size_px):
                        self.size_px = one.rgb.shape[1], one.rgb.shape[0]
                    yield one
        else:
            yield from self._relayed(body)
            self.is_end_in_doubt = not (body.marks_its_end or body.fault)
        self.damage = body.fault or self.damage
        self.may_resume = bool(body.fault and body.is_endless)

    def _relayed(self, body: Body) -> Generator[Decoded, None, None]:
        # An MP4 with its index last cannot play until all of it is here; ffmpeg then spools it.
        is_spooled = body.head[4:8] == b"ftyp" and b"moov" not in body.head
        graph = self._graph("pipe:0", "pipe")
        if is_spooled:
            graph = self._graph("cache:pipe:0", "cache,pipe", read_ahead_limit=-1)
        decoding = Decoding(self.stop)
        with process.running(graph, stdin=subprocess.PIPE, is_coloured=True) as running:
            assert running.stdin
            sink = [os.dup(running.stdin.fileno())]  # whoever is done first closes it
            running.stdin.close()

            def end_input() -> None:
                with suppress(IndexError):
                    os.close(sink.pop())

            def relay() -> None:
                with suppress(OSError, IndexError), closing(body.chunks()) as chunks:
                    for chunk in chunks:
                        decoding.last_active_s = (
                            time.monotonic() if is_spooled else decoding.last_active_s
                        )
                        while chunk:
                            chunk = chunk[os.write(sink[0], chunk) :]
                end_input()

            def on_stall() -> None:
                body.fault = STALLED
                end_input()

            decoding.on_stall = on_stall
            threading.Thread(target=relay, daemon=True).start()
            yield from self._frames_of(decoding, running)

    def _from_url(self, url: Url) -> Generator[Decoded, None, None]:
        is_rtsp, program, protocols = url.scheme.startswith("rtsp"), None, _NETWORK
        options: dict[str, Any] = {}
        options["timeout" if is_rtsp else "rw_timeout"] = round(process.STALL_TIMEOUT_S * 1e6)
        if url.scheme == "rtsp":  # UDP loses packets whenever the search falls behind
            options["rtsp_flags"] = "prefer_tcp"
        if self._is_hls:
            options["http_proxy"] = "none"  # a proxy in the environment could not reach the relay
        if url.scheme in ("rtsps", "rtmps"):
            program, options = self._with_tls(options)
            protocols += _TLS
        formats = ",rtsp,rtp,live_flv" + (_HLS_FORMATS if self._is_hls else "")
        graph = self._graph(url.exact, protocols, formats, **options)
        decoding = Decoding(self.stop, url.redact)
        level = "debug" if is_rtsp else "info"  # only there does it tell a BYE from a drop
        with process.running(graph, level=level, program=program, is_coloured=True) as running:
            yield from self._frames_of(decoding, running)
        if is_rtsp and not decoding.received_bye:
            self.damage = DROPPED
        self.may_resume = bool(self.damage) and not (self.has_length or decoding.received_bye)

    def _with_tls(self, options: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
        """Return the ffmpeg to use, and its options."""
        checker = process.certificate_checker()
        if not self.options.verifies:
            return None, options | ({"tls_verify": 0} if checker == process.ffmpeg_path() else {})
        if not checker:
            raise ArtstvgError(
                f"{self.name}: checking its certificate takes ffmpeg 9 or later{TLS_ADVICE}"
            )
        authorities = ssl.get_default_verify_paths().cafile  # a static build knows of none
        return checker, options | ({"ca_file": authorities} if authorities else {})

    def _frames_of(
        self, decoding: Decoding, running: "subprocess.Popen[bytes]"
    ) -> Generator[Decoded, None, None]:
        with closing(decoding.frames(running)) as decoded:
            for one in decoded:
                if not any(self.size_px):
                    self.size_px = displayed_size(*decoding.shape)
                    self.is_anamorphic = [*self.size_px] != decoding.shape[2:]
                    self.header = log.header_of("".join(decoding.header))
                    videos = " ".join(log.streams_in(self.header, "Video").values())
                    self.clock.stated_frame_s = 1 / float(frame_rate(videos))
                yield one
        self.header = self.header or "".join(decoding.header)
        self.damage = self.damage or decoding.damage

    def _graph(self, url: str, protocols: str, formats: str = "", **options: Any) -> Any:
        options |= process.limited_to(protocols, formats) | process.OWN_CLOCK
        source = ffmpeg.input(url, **options)  # ffmpeg picks the track as a player would
        if track := self.options.track:
            source = source[f"V:{track - 1}"]
        scale = scale_within(_MAX_SIDE_PX, _MAX_SIDE_PX, enlarge=False)
        return rgb_output(source, self.fps, 0, scale)
