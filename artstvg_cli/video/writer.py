"""MP4 files that play in a browser: H.264, yuv420p, AAC, index first."""

import logging
import subprocess
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path
from typing import Any

import ffmpeg
import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.files import atomic_path, remove_leftovers
from artstvg_cli.errors import ArtstvgError, closed_pipe_ignored
from artstvg_cli.video.info import VideoInfo
from artstvg_cli.video.log import error_in, first_error
from artstvg_cli.video.process import file_url, open_input, running
from artstvg_cli.video.stamp import stamp

_SAMPLE_RATE_HZ = 48000
_SAMPLE_BYTES = 4  # stereo, 16 bits
_PCM = {"f": "s16le", "ar": _SAMPLE_RATE_HZ, "ac": 2}


def extract_sound(info: VideoInfo, spans_s: Sequence[tuple[float, float]], pcm_path: Path) -> bool:
    """Join the sound of ordered, disjoint spans into a raw file; silence fills what is missing.

    It is of the first track that decodes. Returns whether there is one.
    """
    stream = next((sound.stream for sound in info.sounds if _decodes(info, sound.stream)), None)
    if stream is None:
        if info.sounds:
            logging.getLogger("artstvg").warning("%s: its sound cannot be decoded", info.path)
        return False
    seek_s = max(0, int(spans_s[0][0]) - 2) if info.seeks_exactly else 0
    zero_s = info.container_start_s + seek_s
    to_player_clock = f"asetpts=PTS-({zero_s})/TB,aresample=async=1:first_pts=0"
    source = open_input(info.path, copyts=None, **{"ss": seek_s} if seek_s else {})
    graph = source[str(stream)].output("pipe:", af=to_player_clock, **_PCM)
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
    return True


def sound_bytes(start_s: float, end_s: float) -> int:
    """Return how much `extract_sound` writes for this span."""
    return (round(end_s * _SAMPLE_RATE_HZ) - round(start_s * _SAMPLE_RATE_HZ)) * _SAMPLE_BYTES


def _decodes(info: VideoInfo, stream: int) -> bool:
    graph = open_input(info.path)[str(stream)].output("pipe:", aframes=1, **_PCM)
    with running(graph, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        return bool(process.stdout.read(1))


def write_mp4(
    path: Path,
    pictures: Iterable[NDArray[np.uint8]],
    size_px: tuple[int, int],
    rate: Fraction,
    pcm_path: Path | None = None,
    note: Any = None,
) -> None:
    """Encode RGB `pictures` of (width, height) at a constant rate, with `extract_sound`'s sound.

    `note` goes into the file's stamp.
    """
    raw = {"f": "rawvideo", "pix_fmt": "rgb24", "video_size": size_px, "framerate": str(rate)}
    streams = [ffmpeg.input("pipe:", **raw)]
    if pcm_path:
        streams.append(ffmpeg.input(file_url(pcm_path), **_PCM))
    remove_leftovers(path)
    with atomic_path(path) as scratch:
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
        # The log is kept in memory, since a full disk could not take its own error either.
        with (
            ThreadPoolExecutor(1) as log_reader,
            running(graph, stdin=subprocess.PIPE, level="error") as process,
        ):
            assert process.stdin and process.stderr
            log = log_reader.submit(process.stderr.read)
            with closed_pipe_ignored():  # the log says why
                for picture in pictures:
                    process.stdin.write(picture.tobytes())
                process.stdin.close()
            status = process.wait()
            messages = log.result().decode(errors="replace").replace(file_url(scratch), path.name)
        # On a full disk, ffmpeg 5 says so and then exits with 0.
        if status != 0 or error_in(messages):
            raise ArtstvgError(f"{path}: the video could not be written ({first_error(messages)})")
        stamp(scratch, path.name, note)
