"""MP4 files that play in a browser: H.264, yuv420p, AAC, index first."""

import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import ffmpeg
import numpy as np
from numpy.typing import NDArray

from artstvg_cli.errors import ArtstvgError
from artstvg_cli.files import atomic_path, remove_leftovers
from artstvg_cli.video.probe import VideoInfo
from artstvg_cli.video.process import file_url, first_error, open_input, running

_SAMPLE_RATE_HZ = 48000
_SAMPLE_BYTES = 4  # stereo, 16 bits
_PCM = {"f": "s16le", "ar": _SAMPLE_RATE_HZ, "ac": 2}


def extract_sound(info: VideoInfo, spans_s: Sequence[tuple[float, float]], pcm_path: Path) -> None:
    """Join the sound of ordered, disjoint spans into a raw file; silence fills what is missing."""
    seek_s = max(0, int(spans_s[0][0]) - 2) if info.seeks_exactly else 0
    zero_s = info.container_start_s + seek_s
    to_player_clock = f"asetpts=PTS-({zero_s})/TB,aresample=async=1:first_pts=0"
    graph = open_input(info.path, copyts=None, **{"ss": seek_s} if seek_s else {})[
        str(info.audio_stream)
    ].output("pipe:", af=to_player_clock, **_PCM)
    with running(graph, stderr=subprocess.DEVNULL) as process, pcm_path.open("wb") as pcm:
        assert process.stdout
        position = seek_s * _SAMPLE_RATE_HZ  # in samples
        for start_s, end_s in spans_s:
            for until_s, keep in ((start_s, False), (end_s, True)):
                while (
                    count := min(_SAMPLE_RATE_HZ, round(until_s * _SAMPLE_RATE_HZ) - position)
                ) > 0:
                    block = process.stdout.read(count * _SAMPLE_BYTES)
                    position += count
                    if keep:
                        pcm.write(block.ljust(count * _SAMPLE_BYTES, b"\0"))


def write_mp4(
    path: Path,
    pictures: Iterable[NDArray[np.uint8]],
    size_px: tuple[int, int],
    rate: Fraction,
    pcm_path: Path | None = None,
) -> None:
    """Encode RGB `pictures` of (width, height) at a constant rate, with `extract_sound`'s sound."""
    raw = {"f": "rawvideo", "pix_fmt": "rgb24", "video_size": size_px, "framerate": str(rate)}
    streams = [ffmpeg.input("pipe:", **raw)]
    if pcm_path:
        streams.append(ffmpeg.input(file_url(pcm_path), **_PCM))
    remove_leftovers(path)
    with atomic_path(path) as scratch, tempfile.TemporaryFile() as log:
        graph = ffmpeg.output(
            *streams,
            file_url(scratch),
            f="mp4",
            vcodec="libx264",
            preset="veryfast",
            crf=20,
            acodec="aac",
            movflags="+faststart",
            colorspace="bt709",
            color_primaries="bt709",
            color_trc="bt709",
            # yuv420p needs even sides.
            vf="pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix=bt709,format=yuv420p",
        )
        with running(graph, stdin=subprocess.PIPE, stderr=log) as process:
            assert process.stdin
            with suppress(BrokenPipeError):  # the log says why
                for picture in pictures:
                    process.stdin.write(picture.tobytes())
                process.stdin.close()
            if process.wait() != 0:
                log.seek(0)
                reason = first_error(log.read().decode(errors="replace"))
                raise ArtstvgError(f"{path}: the video could not be written ({reason})")
