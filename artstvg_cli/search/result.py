"""Joins a model's answers and the facts about a video into a result. Both presets use it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from artstvg_cli.core.request import Request
from artstvg_cli.core.results import (
    QUERY_FAILED,
    STOPPED,
    Examined,
    QueryResult,
    Result,
    Tube,
    Video,
)
from artstvg_cli.core.time_of_day import RecordingStart, recording_start
from artstvg_cli.errors import UnreadableError
from artstvg_cli.video import Coverage, FileFootage, Footage

_EVERYONE = "everyone"  # an overview has this in place of a query


def start_of(footage: Footage, given: datetime | None = None) -> RecordingStart | None:
    """Return the time of day at which the footage began, if that is known."""
    if given:
        return RecordingStart(given, "given")
    if not isinstance(footage, FileFootage) or len(footage.info.pictures) > 1:
        return None
    info = footage.info
    return recording_start(info.path.stem, info.creation_time, info.header_duration_s or 0)


def describe_video(footage: Footage, start: RecordingStart | None, duration_s: float) -> Video:
    checksum = footage.sha256 if isinstance(footage, FileFootage) else None
    video = Video(footage.name, *footage.size_px, round(duration_s, 3), checksum, footage.track)
    if not start:
        return video
    return replace(video, recorded_at=start.at.isoformat(), recorded_at_from=start.source)


def build_result(
    footage: Footage, request: Request, answers: Sequence[QueryResult], coverage: Coverage
) -> Result:
    (start_s, limit_s), end_s = footage.span_s, coverage.end_s
    # Where `--end` stopped the reading, only the header knows how long the video is.
    duration_s = max(end_s, footage.header_duration_s or 0) if end_s >= limit_s else end_s
    video = describe_video(footage, start_of(footage, request.recorded_at), duration_s)
    damage = STOPPED if coverage.is_cut_short else coverage.damage
    damage = damage or (QUERY_FAILED if any(answer.error for answer in answers) else None)
    examined_s = start_s, end_s, end_s - start_s - coverage.lost_s
    zones, ignored = request.zones.in_pixels(footage.size_px)
    result = Result(
        video,
        status="partial" if damage else "complete",
        results=tuple(answers),
        damage=damage,
        examined=Examined(*(round(time_s, 3) for time_s in examined_s)),
        warnings=(*footage.warnings, *coverage.warnings),
        gaps=coverage.gaps_s,
        zones=zones,
        ignored=ignored,
        thinned=coverage.thinned_s,
    )
    result = request.teacher.ranked(result) if request.teacher else result
    if not request.top:
        return result
    best = (replace(answer, tubes=answer.tubes[: request.top]) for answer in result.results)
    return replace(result, results=tuple(best)).renumbered()


def as_overview(footage: Footage, visits: Sequence[Tube], coverage: Coverage) -> Result:
    """Return a result whose tubes are the visits, in order of time."""
    answer = QueryResult(_EVERYONE, tuple(sorted(visits, key=lambda x: (x.start, x.end))))
    return build_result(footage, Request((_EVERYONE,)), [answer], coverage)


def require_an_answer(result: Result) -> Result:
    """A result in which every query failed could only be mistaken for "not found"."""
    if result.has_only_failures:
        raise UnreadableError(f"{result.video.path}: {'; '.join(result.failures)}")
    return result
