"""Cut lists for editing programs: the hits end to end, in whole frames, with their sound."""

import json
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from artstvg_cli.outputs.excerpt import frame_span, shown_s
from artstvg_cli.outputs.exports.timecode import Timebase, first_frame
from artstvg_cli.outputs.names import one_line
from artstvg_cli.results import Result
from artstvg_cli.video import VideoInfo


def to_otio(sources: Sequence[tuple[Result, VideoInfo]]) -> str:
    pictures, sounds = [], []
    for result, info in sources:
        whole = _frames(0, result.video.duration, info, info.rate)
        media = _otio(
            "ExternalReference.1",
            target_url=info.path.absolute().as_uri(),
            available_range=_range(whole, info),
        )
        for name, frames in _cuts(result, info, info.rate):
            span = _range(frames, info)
            pictures.append(_otio("Clip.1", name=name, source_range=span, media_reference=media))
            sounds.append(pictures[-1] if info.sounds else _otio("Gap.1", source_range=span))
    tracks = [_otio("Track.1", name="Hits", kind="Video", children=pictures)]
    if any(info.sounds for _, info in sources):
        tracks.append(_otio("Track.1", name="Sound", kind="Audio", children=sounds))
    stack = _otio("Stack.1", children=tracks)
    return json.dumps(_otio("Timeline.1", name="artstvg", tracks=stack), indent=1) + "\n"


def to_edl(result: Result, info: VideoInfo) -> str:
    """CMX 3600. It has one frame rate, and so one source."""
    base, at = Timebase.of(info), 0
    lines = [f"TITLE: {one_line(info.path.stem)}", f"FCM: {'' if base.drops else 'NON-'}DROP FRAME"]
    channels = ("B" if info.sounds[0].is_mono else "AA/V") if info.sounds else "V"
    for number, (name, frames) in enumerate(_cuts(result, info, base.rate), 1):
        marks = " ".join(map(base.label, (frames.start, frames.stop, at, at + len(frames))))
        at += len(frames)
        lines += [
            "",
            f"{number:03}  AX       {channels:<5} C        {marks}",
            f"* FROM CLIP NAME: {one_line(info.path.name)}",
            f"* COMMENT: {name}",
            f"* TIMEBASE: {float(base.rate):.5g} FPS",  # the format has no field for it
        ]
    return "\n".join(lines) + "\n"


def _cuts(result: Result, info: VideoInfo, rate: Fraction) -> Iterator[tuple[str, range]]:
    for _, query, tube in result.hits:
        yield f"{one_line(query)} ({tube.score:.2f})", _frames(*shown_s(tube, result), info, rate)


def _frames(start_s: float, end_s: float, info: VideoInfo, rate: Fraction) -> range:
    span, first = frame_span(start_s, end_s, rate), first_frame(info, rate)
    return range(first + span.start, first + span.stop)


def _otio(schema: str, **fields: Any) -> dict[str, Any]:
    return {"OTIO_SCHEMA": schema, **fields}


def _range(frames: range, info: VideoInfo) -> dict[str, Any]:
    start, duration = (
        _otio("RationalTime.1", rate=float(info.rate), value=float(count))
        for count in (frames.start, len(frames))
    )
    return _otio("TimeRange.1", start_time=start, duration=duration)
