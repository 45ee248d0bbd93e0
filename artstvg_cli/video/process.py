"""Owning an ffmpeg process: where the program is, what it may open, and that it always ends."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

import ffmpeg

from artstvg_cli.errors import ArtstvgError

# Containers and raw streams that hold their own pictures. Playlists (hls, dash, concat) are left
# out because they make ffmpeg open other files, and tty because it plays any text file as a video.
FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,nut,dv,rm,wtv,dhav,ifv,gif,apng,"
    "h264,hevc,m4v,ivf,obu,av1,vc1,mjpeg,yuv4mpegpipe"
)
STALL_TIMEOUT_S = 60.0
_ERROR_LINE = re.compile(r"\[(?:error|fatal|panic)\] (.*)")


@cache
def ffmpeg_path() -> str:
    if found := shutil.which("ffmpeg"):
        return found
    import imageio_ffmpeg

    try:
        return str(imageio_ffmpeg.get_ffmpeg_exe())
    except RuntimeError as error:
        raise ArtstvgError("ffmpeg was not found; install it and put it on PATH") from error


def file_url(path: Path) -> str:
    """A name that ffmpeg cannot take for an option or a protocol."""
    return f"file:{path.absolute()}"


def limited_to(protocols: str, more_formats: str = "") -> dict[str, Any]:
    """The options of every input that a user names."""
    return {
        "protocol_whitelist": protocols,
        "format_whitelist": FORMATS + more_formats,
        "dts_delta_threshold": 3600,  # by default a gap of over 10 s in MPEG-TS is closed silently
    }


def open_input(path: Path, **options: Any) -> Any:
    return ffmpeg.input(file_url(path), **limited_to("file"), **options)


def error_in(log_line: str) -> str | None:
    """The message of a log line at error level or above."""
    match = _ERROR_LINE.search(log_line)
    return match[1].strip() if match else None


def first_error(log: str) -> str:
    return next(filter(None, map(error_in, log.splitlines())), "ffmpeg gave no reason")


@contextmanager
def running(
    graph: Any, stdin: int = subprocess.DEVNULL, stderr: int | IO[bytes] = subprocess.PIPE
) -> Iterator["subprocess.Popen[bytes]"]:
    """Run an ffmpeg-python graph, and kill it when the block ends for any reason."""
    command = [ffmpeg_path(), "-nostdin", "-hide_banner", "-nostats", "-y"]
    command += ["-loglevel", "repeat+level+info"]
    process = subprocess.Popen(
        graph.compile(cmd=command), stdin=stdin, stdout=subprocess.PIPE, stderr=stderr
    )
    try:
        yield process
    finally:
        process.kill()
        with suppress(BrokenPipeError):
            process.__exit__(None, None, None)  # closes the pipes and reaps it
