"""What a video looks like in a player. Read from ffmpeg's log, as ffprobe may not be installed."""

import math
import os
import re
import subprocess
from fractions import Fraction
from pathlib import Path

from artstvg_cli.errors import UnreadableError
from artstvg_cli.video import log, process
from artstvg_cli.video.info import WHOLE, Hdr, Sound, Span, VideoInfo, check_size, snapshots_of
from artstvg_cli.video.pictures import describe, pictures_at

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".3g2", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv"),
    *(".ts", ".mts", ".m2ts", ".m2t", ".mpg", ".mpeg", ".vob", ".mod", ".mxf", ".dv", ".ogv"),
    *(".rm", ".rmvb", ".dav", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg", ".y4m"),
}
_THE_FILE = "the file"
_FIRST_FRAME = re.compile(r" n: *0 pts: *(\S+) .* sar:(\d+)/(\d+) s:(\d+)x(\d+) ")
_STATED_SIZE = re.compile(r", (\d+)x(\d+)\b")
_HDR_COLOURS = re.compile(r"(?:([\w-]+)/([\w-]+)/)?(?:smpte2084|arib-std-b67)")


def probe(path: Path, span_s: Span = WHOLE, track: int | None = None) -> VideoInfo:
    """Describe `path` by decoding its first frame; raise UnreadableError if it is not a video."""
    if track in (None, 1) and (pictures := pictures_at(path)):
        return describe(path, pictures, span_s)
    if not path.is_file():
        raise UnreadableError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
    if path.stat().st_size == 0:
        raise UnreadableError(f"{path}: the file is empty")
    snapshots = snapshots_of([path])
    text = _first_frame_log(path, "V:0")
    header = log.header_of(text)
    if not (container := log.container_in(header)):
        reason = log.why_unreadable(text).removeprefix(f"{_THE_FILE}: ")
        raise UnreadableError(f"{path}: not a video that can be read ({reason})")
    videos = log.streams_in(header, "Video")
    if not videos:
        raise UnreadableError(f"{path}: the file has no video stream")
    if track and track > len(videos):
        raise UnreadableError(f"{path}: there is no video track {track}; it has {len(videos)}")
    index = sorted(videos)[track - 1] if track else _by_preference(videos)[0]
    if stated := _STATED_SIZE.search(videos[index]):
        check_size(str(path), (int(stated[1]), int(stated[2])))
    messages = log.messages_in(text if index == min(videos) else _first_frame_log(path, str(index)))
    frame = _FIRST_FRAME.search(messages)
    if not frame:
        raise UnreadableError(f"{path}: no picture could be decoded ({log.first_error(messages)})")
    shape = [*map(int, frame.groups()[1:])]
    width, height = check_size(str(path), displayed_size(*shape))
    start_s, duration_s = log.start_s_in(header), log.duration_s_in(header)
    sounds, rate = log.streams_in(header, "Audio"), frame_rate(videos[index])
    shown = re.search(r" n: *0 pts: .* duration_time:(0\.\d*[1-9])", messages)
    if shown and container in ("h264", "hevc"):  # ffmpeg 9 says 25 fps of any raw stream
        rate = frame_rate(f"{1 / float(shown[1]):.2f} fps")
    return VideoInfo(
        path=path,
        width=width,
        height=height,
        rate=rate,
        header_duration_s=duration_s,
        container_start_s=start_s or 0.0,
        first_frame_s=0.0 if start_s is None else max(0.0, int(frame[1]) / 1e6 - start_s),
        video_stream=index,
        sounds=tuple(_sound(n, sounds[n]) for n in _by_preference(sounds)),
        hdr=_hdr(videos[index]),
        is_anamorphic=[width, height] != shape[2:],
        seeks_exactly=container.startswith(("mov", "matroska")) and duration_s is not None,
        span_s=span_s,
        promised_s=_promised_s(path, container, duration_s or 0),
        timecode=_timecode(header),
        track=sorted(videos).index(index) + 1,
        tracks=len(videos),
        has_times=log.has_times(header),
        creation_time=_creation_time(header),
        snapshots=snapshots,
    )


def _sound(stream: int, description: str) -> Sound:
    codec = re.search(r"\w+", description.rpartition("Audio: ")[2])
    return Sound(stream, " mono" in description, codec[0] if codec else "")


def _hdr(description: str) -> Hdr | None:
    """HDR whose matrix or primaries are not stated is taken for BT.2020, as nearly all of it is."""
    if not (colours := _HDR_COLOURS.search(description)):
        return None
    matrix, primaries = (None if x in ("unknown", "reserved") else x for x in colours.groups())
    return Hdr(has_matrix=bool(matrix), has_primaries=bool(primaries))


def _timecode(header: str) -> str | None:
    found = (re.match(r"\d+:\d+:\d+[:;]\d+", value) for value in log.tags_in(header, "timecode"))
    return next((match[0] for match in found if match), None)


def _creation_time(header: str) -> str | None:
    """Prefer Apple's tag, which has the local time zone and survives an export."""
    keys = "com.apple.quicktime.creationdate", "creation_time"
    return next((value.split(";")[0] for key in keys for value in log.tags_in(header, key)), None)


def _promised_s(path: Path, container: str, duration_s: float) -> float:
    """Return how long the header says that the pictures last, at least.

    ffmpeg reports no error when these containers are cut between two packets, as by a power cut.
    """
    if container == "avi":  # it scales the duration to what is left, but the size stays
        with path.open("rb") as file:
            stated_bytes = int.from_bytes(file.read(8)[4:], "little")
        return math.inf if path.stat().st_size < stated_bytes < 0xFFFFFFFF else 0.0
    return duration_s - 2 if container in ("flv", "asf") else 0.0  # the sound may last longer


def _first_frame_log(path: Path, stream: str) -> str:
    graph = process.open_input(path, copyts=None)[stream].output(
        "-", f="null", vf="settb=AVTB,showinfo=checksum=0", vframes=1, **process.NO_TAGS
    )
    with process.running(graph) as ffmpeg:
        try:
            text = ffmpeg.communicate(timeout=process.STALL_TIMEOUT_S)[1]
        except subprocess.TimeoutExpired as error:
            raise UnreadableError(
                f"{path}: ffmpeg gave no frame for {error.timeout:.0f} s"
            ) from error
    # A name can hold a line break, and so could pass for a whole line of the log.
    name = os.fsencode(process.file_url(path))
    return text.replace(name, _THE_FILE.encode()).decode(errors="replace")


def _by_preference(streams: dict[int, str]) -> list[int]:
    """Order streams as a player prefers them: the one marked default, and then by index."""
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
