"""Cut lists for editing programs: the hits end to end, in whole frames of their source."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from artstvg_cli.outputs.excerpt import frame_span
from artstvg_cli.outputs.names import one_line
from artstvg_cli.results import Result
from artstvg_cli.video import VideoInfo


def to_otio(sources: Sequence[tuple[Result, VideoInfo]]) -> str:
    clips = [
        _otio(
            "Clip.1",
            name=name,
            source_range=_range(frames, info),
            media_reference=_otio(
                "ExternalReference.1",
                target_url=info.path.absolute().as_uri(),
                available_range=_range(_frames(0, result.video.duration, info), info),
            ),
        )
        for result, info in sources
        for name, frames in _cuts(result, info)
    ]
    stack = _otio("Stack.1", children=[_otio("Track.1", name="Hits", kind="Video", children=clips)])
    return json.dumps(_otio("Timeline.1", name="artstvg", tracks=stack), indent=1) + "\n"


def to_edl(result: Result, info: VideoInfo) -> str:
    """CMX 3600. It has one frame rate, and so one source."""
    lines, at = [f"TITLE: {one_line(info.path.stem)}", "FCM: NON-DROP FRAME"], 0
    for number, (name, frames) in enumerate(_cuts(result, info), 1):
        marks = frames.start, frames.stop, at, at + len(frames)
        at += len(frames)
        lines += [
            "",
            f"{number:03}  AX       V     C        {' '.join(_timecode(m, info) for m in marks)}",
            f"* FROM CLIP NAME: {one_line(info.path.name)}",
            f"* COMMENT: {name}",
        ]
    return "\n".join(lines) + "\n"


def _cuts(result: Result, info: VideoInfo) -> Iterator[tuple[str, range]]:
    for _, query, tube in result.hits:
        yield f"{one_line(query)} ({tube.score:.2f})", _frames(tube.start, tube.end, info)


def _frames(start_s: float, end_s: float, info: VideoInfo) -> range:
    """Counted as editors do: from the timecode that the camera gave its first frame."""
    span, first = frame_span(start_s, end_s, info.rate), 0
    if info.timecode:
        hours, minutes, seconds, frames = map(int, re.split("[:;]", info.timecode))
        minutes, base = 60 * hours + minutes, _base(info)
        first = (60 * minutes + seconds) * base + frames
        if ";" in info.timecode:  # drop-frame skips numbers in nine minutes of ten
            first -= base // 15 * (minutes - minutes // 10)
    return range(first + span.start, first + span.stop)


def _base(info: VideoInfo) -> int:
    return max(1, round(info.rate))


def _timecode(frame: int, info: VideoInfo) -> str:
    seconds, frames = divmod(frame, _base(info))
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}:{frames:02}"


def _otio(schema: str, **fields: Any) -> dict[str, Any]:
    return {"OTIO_SCHEMA": schema, **fields}


def _range(frames: range, info: VideoInfo) -> dict[str, Any]:
    start, duration = (
        _otio("RationalTime.1", rate=float(info.rate), value=float(count))
        for count in (frames.start, len(frames))
    )
    return _otio("TimeRange.1", start_time=start, duration=duration)
