"""A table with a row for each video and query, which also says where nothing was found."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from artstvg_cli.core.results import QueryResult, Result, Tube
from artstvg_cli.core.snapshot import CHANGES, Change
from artstvg_cli.core.text import clock, counted
from artstvg_cli.core.time_of_day import later
from artstvg_cli.outputs.exports.text import as_csv, cell
from artstvg_cli.outputs.ledger import Unsearched
from artstvg_cli.outputs.names import names_to_send, without_folders
from artstvg_cli.outputs.review.identity import folded

_COLUMNS = (
    *("video", "track", "query", "hits", "subjects", "seconds_in_view", "first", "last"),
    *("first_at", "last_at", "searched_whole", "remark"),
)
_ROUNDING_S = 0.002
Span = tuple[float, float]
_Row = tuple[object, ...]  # all of its cells but the first


class _Search(NamedTuple):
    result: Result
    answer: QueryResult
    change: Change  # of its video, since then


def to_summary(
    results: Mapping[Path, Result], changes: Mapping[Path, Change], unsearched: Sequence[Unsearched]
) -> str:
    """Searches of one video for one query, as in two zones, share a row."""
    searches: dict[tuple[str, int, str], list[_Search]] = defaultdict(list)
    for path, result in results.items():
        for answer in result.results:
            key = result.video.path, result.video.track or 0, folded(answer.query)
            searches[key].append(_Search(result, answer, changes.get(path, "none")))
    rows = {key: _row(of_video) for key, of_video in searches.items()}
    for video, track, queries, reason in unsearched:
        for query in queries:
            row = _row_without_counts(video, track, query, reason)
            rows.setdefault((video, track or 0, folded(query)), row)
    names = names_to_send(video for video, _, _ in rows)
    return as_csv(_COLUMNS, ((cell(names[key[0]]), *rows[key]) for key in sorted(rows)))


def _row_without_counts(video: str, track: int | None, query: str, reason: str) -> _Row:
    return track, cell(query), *[None] * 7, "false", cell(without_folders(reason, video))


def _row(searches: Sequence[_Search]) -> _Row:
    video, query = searches[0].result.video, searches[0].answer.query
    changes = {search.change for search in searches}
    if changes == {"replaced"}:
        return _row_without_counts(video.path, video.track, query, CHANGES["replaced"])
    if all(search.answer.error for search in searches):
        reason = searches[0].result.shortfall_of(searches[0].answer)
        return _row_without_counts(video.path, video.track, query, reason)
    tubes = [tube for search in searches for tube in search.answer.tubes]
    # A subject's number means something only within its own search.
    subjects = {(n, tube.subject) for n, x in enumerate(searches) for tube in x.answer.tubes}
    in_view_s = sum(end_s - start_s for start_s, end_s in _joined(_in_view(tubes)))
    ends_s = (min(t.start for t in tubes), max(t.end for t in tubes)) if tubes else (None, None)
    began, remarks = video.recorded_at, _shortfalls(searches)
    gone = [CHANGES["gone"]] if "gone" in changes else []  # which was searched all the same
    return (
        *(video.track, cell(query), len(tubes)),
        None if any(subject is None for _, subject in subjects) else len(subjects),
        round(in_view_s, 3),
        *ends_s,
        *(later(began, time_s) if began and time_s is not None else None for time_s in ends_s),
        "false" if remarks else "true",
        cell(without_folders("; ".join(remarks + gone), video.path)),
    )


def _in_view(tubes: Iterable[Tube]) -> Iterator[Span]:
    for tube in tubes:
        start_s, end_s = tube.boxed_s
        for hidden_s, back_s in sorted(tube.gaps):
            yield start_s, min(hidden_s, end_s)
            start_s = max(start_s, back_s)
        yield start_s, end_s


def _joined(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for start_s, end_s in sorted(span for span in spans if span[0] < span[1]):
        if joined and start_s <= joined[-1][1] + _ROUNDING_S:
            joined[-1] = joined[-1][0], max(joined[-1][1], end_s)
        else:
            joined.append((start_s, end_s))
    return joined


def _shortfalls(searches: Sequence[_Search]) -> list[str]:
    """Say what was not searched. Several searches may cover a video between them."""
    faults = [[*_faults(search)] for search in searches]
    duration_s = max(search.result.video.duration for search in searches)

    def covers(spans: Sequence[Span]) -> bool:
        return any(a <= _ROUNDING_S and duration_s - _ROUNDING_S <= b for a, b in spans)

    pairs = zip(searches, faults, strict=True)
    if covers(_joined(search.result.examined_s for search, its in pairs if not its)):
        return []
    remarks = [*dict.fromkeys(fault for its in faults for fault in its)]
    if not covers(spans := _joined(search.result.examined_s for search in searches)):
        remarks.append("only " + " and ".join(f"{clock(a)} to {clock(b)}" for a, b in spans))
    return remarks


def _faults(search: _Search) -> Iterator[str]:
    result = search.result
    if shortfall := result.shortfall_of(search.answer):
        yield shortfall
    if search.change in ("grown", "replaced"):
        yield CHANGES[search.change]
    if result.gaps:
        yield "the camera was disconnected at times"
    if result.thinned:
        yield "some of it was sampled less"
    if result.zones or result.ignored:
        yield "only a part of the picture"
    if unexamined := search.answer.unexamined:
        yield f"{counted(unexamined, 'candidate')} not verified"
