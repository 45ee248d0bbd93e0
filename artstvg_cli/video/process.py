"""Owning an ffmpeg process: where the program is, what it may open, and that it always ends."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

import ffmpeg

from artstvg_cli.errors import ArtstvgError, closed_pipe_ignored
from artstvg_cli.video.log import first_error

# Containers and raw streams that hold their own pictures. Playlists (hls, dash, concat) are left
# out because they make ffmpeg open other files, and tty because it plays any text file as a video.
FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,nut,dv,rm,wtv,dhav,ifv,gif,apng,"
    "h264,hevc,m4v,ivf,obu,av1,vc1,mjpeg,mpjpeg,jpeg_pipe,yuv4mpegpipe"
)
STALL_TIMEOUT_S = 60.0
# Left alone, ffmpeg closes some jumps of an MPEG clock in silence. `Clock` decides instead.
OWN_CLOCK = {"copyts": None, "start_at_zero": None}
# ffmpeg would copy these to its output, and so repeat them in the log among the frames' lines.
NO_TAGS = {"map_metadata": -1, "map_chapters": -1}
_TRIAL = "-f", "lavfi", "-i", "color=s=16x16:d=0.04", "-fps_mode", "passthrough", "-c:v", "libx264"
_FILTERS = "scdet", "scdet,zscale"  # for any video, and for HDR too
_COLOUR_SETTING = re.compile(r"AV_LOG_FORCE_\w+|NO_COLOR|TERM")


@cache
def ffmpeg_path() -> str:
    """Return the ffmpeg on PATH if it passes a short trial, or else the bundled one."""
    fault = "was not found"
    for filters in reversed(_FILTERS):
        for program in _programs():
            is_able, log = _run_briefly(program, *_TRIAL, "-vf", filters, "-f", "null", "-")
            if is_able:
                return program
            fault = f"at {program} cannot do the job ({first_error(log)})"
    raise ArtstvgError(f"ffmpeg {fault}; put 5.1 or later, with libx264, on PATH")


@cache
def certificate_checker() -> str | None:
    """Return an ffmpeg that checks the certificate of every connection, as version 9 does."""
    checks = re.compile(r"-tls_verify .*default true")
    programs = dict.fromkeys([ffmpeg_path(), *_programs()])
    return next(
        (p for p in programs if checks.search(_run_briefly(p, "-h", "protocol=tls")[1])), None
    )


def _programs() -> Iterator[str]:
    if found := shutil.which("ffmpeg"):
        yield found
    import imageio_ffmpeg

    with suppress(RuntimeError):  # its wheel for this machine holds none
        yield str(imageio_ffmpeg.get_ffmpeg_exe())


def _run_briefly(program: str, *arguments: str) -> tuple[bool, str]:
    """Return whether it succeeded, and what it printed."""
    command = [program, "-nostdin", "-hide_banner", "-loglevel", "level+error", *arguments]
    try:
        done = subprocess.run(
            command, capture_output=True, timeout=STALL_TIMEOUT_S, env=_environment(False)
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, f"[error] {error}"
    return done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")


def _environment(is_coloured: bool) -> dict[str, str]:
    """Ours, without the user's choices about the colours of ffmpeg's log."""
    kept = {key: value for key, value in os.environ.items() if not _COLOUR_SETTING.fullmatch(key)}
    return kept | ({"AV_LOG_FORCE_COLOR": "1"} if is_coloured else {})


class _Name(str):
    """ffmpeg-python hashes `str()` of each argument as UTF-8, which a file's name need not be."""

    __slots__ = ()

    def __str__(self) -> str:
        return ascii(self)


def file_url(path: Path) -> str:
    """A name that ffmpeg cannot take for an option or a protocol."""
    return _Name(f"file:{path.absolute()}")


def limited_to(protocols: str, more_formats: str = "") -> dict[str, Any]:
    """The options of every input that a user names."""
    return {"protocol_whitelist": protocols, "format_whitelist": FORMATS + more_formats}


def open_input(path: Path, **options: Any) -> Any:
    return ffmpeg.input(file_url(path), **limited_to("file"), **options)


@contextmanager
def running(
    graph: Any,
    stdin: int = subprocess.DEVNULL,
    stderr: int | IO[bytes] = subprocess.PIPE,
    level: str = "info",
    program: str | None = None,
    is_coloured: bool = False,
) -> Iterator["subprocess.Popen[bytes]"]:
    """Run an ffmpeg-python graph, and kill it when the block ends for any reason.

    A log that `is_coloured` is for `log.lines_of`.
    """
    command = [program or ffmpeg_path(), "-nostdin", "-hide_banner", "-nostats", "-y"]
    command += ["-loglevel", f"repeat+level+{level}"]
    process = subprocess.Popen(
        graph.compile(cmd=command),
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=stderr,
        env=_environment(is_coloured),
    )
    try:
        yield process
    finally:
        process.kill()
        with closed_pipe_ignored():
            process.__exit__(None, None, None)  # closes the pipes and reaps it
