"""Cut lists for editing programs: the hits end to end, in whole frames, with their sound."""

import json
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from artstvg_cli.core.results import Hit, Result
from artstvg_cli.core.text import one_line
from artstvg_cli.outputs.captions import score_text
from artstvg_cli.outputs.events import camera
from artstvg_cli.outputs.excerpt import frame_span, shown_s
from artstvg_cli.outputs.exports.spans import Cut, Cutting
from artstvg_cli.outputs.exports.timecode import Timebase, first_frame
from artstvg_cli.outputs.timeline import camera_names, in_order_of_time
from artstvg_cli.video import VideoInfo

MAX_EDL_EVENTS = 999  # an event's number has three digits
_COLOURS = "YELLOW", "CYAN", "GREEN", "MAGENTA", "RED", "BLUE"  # by query; both formats have them


class Edit(NamedTuple):
    """One cut in a list."""

    result: Result
    info: VideoInfo
    cut: Cut
    name: str


def edits_of(
    sources: Sequence[tuple[Result, VideoInfo]], cutting: Cutting, by_time: bool = False
) -> list[Edit]:
    """They go by video, or else by time of day. Then each is named after its camera too."""
    edits = [Edit(x, info, cut, _name(cut.hits)) for x, info in sources for cut in cutting.cuts(x)]
    if not by_time:
        return edits
    names = camera_names([result for result, _ in sources])
    named = (x._replace(name=f"{one_line(names[camera(x.result)])}: {x.name}") for x in edits)
    return in_order_of_time((edit.result, edit.cut.start_s, edit) for edit in named)


def to_otio(edits: Sequence[Edit]) -> str:
    pictures, sounds = [], []
    for result, info, cut, name in edits:
        whole = _frames(0, result.video.duration, info, info.rate)
        media = _otio(
            "ExternalReference.1",
            target_url=info.path.absolute().as_uri(),
            available_range=_range(whole, info),
        )
        span = _range(_frames(cut.start_s, cut.end_s, info, info.rate), info)
        clip = _otio("Clip.1", name=name, source_range=span, media_reference=media)
        markers = [
            _otio("Marker.2", name=text, color=colour, marked_range=_range(frames, info))
            for text, colour, frames in _marks(cut, result, info, info.rate)
        ]
        pictures.append(clip | {"markers": markers})
        sounds.append(clip if info.sounds else _otio("Gap.1", source_range=span))
    tracks = [_otio("Track.1", name="Hits", kind="Video", children=pictures)]
    if any(edit.info.sounds for edit in edits):
        tracks.append(_otio("Track.1", name="Sound", kind="Audio", children=sounds))
    stack = _otio("Stack.1", children=tracks)
    return json.dumps(_otio("Timeline.1", name="artstvg", tracks=stack), indent=1) + "\n"


def to_edl(edits: Sequence[Edit], base: Timebase, title: str) -> list[str]:
    """Write CMX 3600, in as many lists as it takes. It counts every source at one rate."""
    at = 0
    head = f"TITLE: {one_line(title)}", f"FCM: {'' if base.drops else 'NON-'}DROP FRAME"
    lists = [[*head]]
    for index, (result, info, cut, comment) in enumerate(edits):
        channels = ("B" if info.sounds[0].is_mono else "AA/V") if info.sounds else "V"
        number = index % MAX_EDL_EVENTS + 1
        if index and number == 1:  # its timeline goes on where the last one's ended
            lists.append([*head])
        frames = _frames(cut.start_s, cut.end_s, info, base.rate)
        marks = " ".join(map(base.label, (frames.start, frames.stop, at, at + len(frames))))
        lists[-1] += [
            "",
            f"{number:03}  AX       {channels:<5} C        {marks}",
            f"* FROM CLIP NAME: {one_line(info.path.name)}",
            f"* COMMENT: {comment}",
            f"* TIMEBASE: {float(base.rate):.5g} FPS",  # the format has no field for it
            *(  # a locator is in the timeline's time
                f"* LOC: {base.label(at + marked.start - frames.start)} {colour:<7} {name}"
                for name, colour, marked in _marks(cut, result, info, base.rate)
            ),
        ]
        at += len(frames)
    return ["\n".join(lines) + "\n" for lines in lists]


def _name(hits: Sequence[Hit]) -> str:
    return " + ".join(f"{one_line(query)} ({score_text(tube)})" for _, query, tube in hits)


def _marks(
    cut: Cut, result: Result, info: VideoInfo, rate: Fraction
) -> Iterator[tuple[str, str, range]]:
    """Yield each hit's name, its query's colour, and its frames without the handles."""
    for query_number, query, tube in cut.hits:
        name = one_line(f"#{tube.number} {query}" + (f": {tube.note}" if tube.note else ""))
        frames = _frames(*shown_s(tube, result), info, rate)
        yield name, _COLOURS[query_number % len(_COLOURS)], frames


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
