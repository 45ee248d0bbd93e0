"""What a video looks like in a player. Read from ffmpeg's log, as ffprobe may not be installed."""

import math
import re
import subprocess
from fractions import Fraction
from pathlib import Path
from typing import Any

from artstvg_cli.errors import UnreadableError
from artstvg_cli.video import process
from artstvg_cli.video.info import WHOLE, Sound, Span, VideoInfo, check_size
from artstvg_cli.video.pictures import describe, pictures_at
from artstvg_cli.video.process import first_error, open_input

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".3g2", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv"),
    *(".ts", ".mts", ".m2ts", ".m2t", ".mpg", ".mpeg", ".vob", ".mod", ".mxf", ".dv", ".ogv"),
    *(".rm", ".rmvb", ".dav", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg", ".y4m"),
}
_STREAM = re.compile(r"^\[info\]\s+Stream #0:(\d+)\S*: (Video|Audio): (.*)$", re.MULTILINE)
_FIRST_FRAME = re.compile(r" n: *0 pts: *(\S+) .* sar:(\d+)/(\d+) s:(\d+)x(\d+) ")


def probe(path: Path, span_s: Span = WHOLE, track: int | None = None) -> VideoInfo:
    """Describe `path` by decoding its first frame; raise UnreadableError if it is not a video."""
    if track in (None, 1) and (pictures := pictures_at(path)):
        return describe(path, pictures, span_s)
    if not path.is_file():
        raise UnreadableError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
    if path.stat().st_size == 0:
        raise UnreadableError(f"{path}: the file is empty")
    log = _first_frame_log(path, "V:0")
    header = re.split(r"Stream mapping:|Output #0", log)[0]
    container = re.search(r"Input #0, (\S+), from", header)
    if not container:
        reason = why_unreadable(log).removeprefix(f"{process.file_url(path)}: ")
        raise UnreadableError(f"{path}: not a video that can be read ({reason})")
    videos = streams_in(header, "Video")
    if not videos:
        raise UnreadableError(f"{path}: the file has no video stream")
    if track and track > len(videos):
        raise UnreadableError(f"{path}: there is no video track {track}; it has {len(videos)}")
    index = sorted(videos)[track - 1] if track else _by_preference(videos)[0]
    if index != min(videos):
        log = _first_frame_log(path, str(index))
    frame = _FIRST_FRAME.search(log)
    if not frame:
        raise UnreadableError(f"{path}: no picture could be decoded ({first_error(log)})")
    width, height = check_size(str(path), displayed_size(*map(int, frame.groups()[1:])))
    start = re.search(r"Duration: .*, start: (-?[\d.]+)", header)
    start_s = float(start[1]) if start else 0.0
    length = re.search(r"\] +Duration: (\d+):(\d+):([\d.]+)", header)
    sounds, rate = streams_in(header, "Audio"), frame_rate(videos[index])
    shown = re.search(r" n: *0 pts: .* duration_time:(0\.\d*[1-9])", log)
    if shown and container[1] in ("h264", "hevc"):  # ffmpeg 9 says 25 fps of any raw stream
        rate = frame_rate(f"{1 / float(shown[1]):.2f} fps")
    duration_s = length and int(length[1]) * 3600 + int(length[2]) * 60 + float(length[3])
    return VideoInfo(
        path=path,
        width=width,
        height=height,
        rate=rate,
        header_duration_s=duration_s,
        container_start_s=start_s,
        first_frame_s=max(0.0, int(frame[1]) / 1e6 - start_s) if start else 0.0,
        video_stream=index,
        sounds=tuple(Sound(n, " mono" in sounds[n]) for n in _by_preference(sounds)),
        is_hdr=bool(re.search("smpte2084|arib-std-b67", videos[index])),
        seeks_exactly=container[1].startswith(("mov", "matroska")) and length is not None,
        span_s=span_s,
        promised_s=_promised_s(path, container[1], duration_s or 0),
        timecode=next(iter(re.findall(r" timecode *: (\d+:\d+:\d+[:;]\d+)", header)), None),
        track=sorted(videos).index(index) + 1,
        tracks=len(videos),
        has_times=has_times(header),
        creation_time=_creation_time(header),
    )


def _creation_time(header: str) -> str | None:
    """Apple's has the local offset, and outlasts an export."""
    keys = "com.apple.quicktime.creationdate", "creation_time"
    return next((x for key in keys for x in re.findall(rf" {key} *: (\S+ ?\S*)", header)), None)


def _promised_s(path: Path, container: str, duration_s: float) -> float:
    """ffmpeg is silent when these containers are cut between two packets, as by a power cut."""
    if container == "avi":  # it scales the duration to what is left, but the size stays
        with path.open("rb") as file:
            stated_bytes = int.from_bytes(file.read(8)[4:], "little")
        return math.inf if path.stat().st_size < stated_bytes < 0xFFFFFFFF else 0.0
    return duration_s - 2 if container in ("flv", "asf") else 0.0  # the sound may last longer


def why_unreadable(log: str) -> str:
    if "not on whitelist" in log:
        return "unknown format"
    if "low score" in log:  # only its suffix looked like a video's
        return "unknown format"
    if "moov atom not found" in log:
        return "it has no index, as when a recording or a copy is cut short"
    return first_error(log)


def nvdec(gpu: int) -> dict[str, Any]:
    return {"hwaccel": "cuda", "hwaccel_device": str(gpu)}


def can_accelerate(info: VideoInfo, gpu: int) -> bool:
    """Whether this ffmpeg, driver and codec decode a picture that way. Only a trial can tell."""
    log = _first_frame_log(info.path, str(info.video_stream), **nvdec(gpu))
    return bool(_FIRST_FRAME.search(log)) and not any(map(process.error_in, log.splitlines()))


def _first_frame_log(path: Path, stream: str, **options: Any) -> str:
    graph = open_input(path, copyts=None, **options)[stream].output(
        "-", f="null", vf="settb=AVTB,showinfo=checksum=0", vframes=1
    )
    with process.running(graph) as ffmpeg:
        try:
            return ffmpeg.communicate(timeout=process.STALL_TIMEOUT_S)[1].decode(errors="replace")
        except subprocess.TimeoutExpired as error:
            raise UnreadableError(
                f"{path}: ffmpeg gave no frame for {error.timeout:.0f} s"
            ) from error


def has_times(header: str) -> bool:
    return not re.search(r"Input #0, (mp?jpeg|jpeg_pipe),", header)


def streams_in(header: str, kind: str) -> dict[int, str]:
    found = _STREAM.findall(header)
    return {int(i): text for i, k, text in found if k == kind and "(attached pic)" not in text}


def _by_preference(streams: dict[int, str]) -> list[int]:
    """A player picks the one marked default, else the first."""
    return sorted(streams, key=lambda index: ("(default)" not in streams[index], index))


def displayed_size(sar_num: int, sar_den: int, width: int, height: int) -> tuple[int, int]:
    """Stretch the squeezed side, as browsers do. The arguments come after ffmpeg's rotation."""
    aspect = Fraction(sar_num, sar_den) if sar_num and sar_den else Fraction(1)
    return (round(width * aspect), height) if aspect >= 1 else (width, round(height / aspect))


def frame_rate(description: str) -> Fraction:
    match = re.search(r"([\d.]+) (?:fps|tbr)", description)
    rate = Fraction(match[1]) if match and float(match[1]) > 0 else Fraction(25)
    # The log rounds 30000/1001 to 29.97.
    ntsc = Fraction(round(rate) * 1000, 1001)
    return ntsc if rate.denominator > 1 and abs(rate - ntsc) < 0.006 else rate
