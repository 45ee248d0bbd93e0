"""A table for spreadsheets, and subtitles for players. Neither needs the video."""

import csv
import html
import io
from collections.abc import Iterable, Iterator, Sequence

from artstvg_cli.core.results import Result
from artstvg_cli.core.text import clock, one_line
from artstvg_cli.outputs.captions import score_text
from artstvg_cli.outputs.names import names_to_send
from artstvg_cli.outputs.timeline import in_order_of_time

_BOX = "x1", "y1", "x2", "y2"
_COLUMNS = (
    "video",
    "query",
    "score",
    "start",
    "end",
    *_BOX,
    "status",
    "track",
    "subject",
    "number",
    "recorded_at",
    "sha256",
    "note",
    "verified",
    "duration",
)


def to_csv(results: Sequence[Result], by_time: bool = False) -> str:
    """A row for each hit, by default best first, with its box halfway through."""
    return as_csv(_COLUMNS, _rows(results, by_time))


def _rows(results: Sequence[Result], by_time: bool) -> Iterator[list[object]]:
    names = names_to_send(result.video.path for result in results)
    hits = [(result, hit) for result in results for hit in result.hits]
    hits.sort(key=lambda pair: -pair[1].tube.score)
    if by_time:
        hits = in_order_of_time((result, hit.tube.start, (result, hit)) for result, hit in hits)
    for result, (_, query, tube) in hits:
        is_seen = tube.boxes and tube.is_seen_at(tube.middle_seen)
        box = tube.boxes_at(tube.middle_seen).round(1).tolist() if is_seen else [""] * 4
        words = map(cell, (names[result.video.path], query))
        facts = result.status, result.video.track, tube.subject, tube.number
        more = tube.recorded_at, result.video.sha256, cell(tube.note), str(tube.verified).lower()
        duration_s = round(tube.end - tube.start, 3)
        yield [*words, tube.score, tube.start, tube.end, *box, *facts, *more, duration_s]


def as_csv(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    text.write("\ufeff")  # without it, Excel takes UTF-8 for the local code page
    csv.writer(text).writerows([columns, *rows])
    return text.getvalue()


def cell(text: str) -> str:
    """Quote a text that begins like a formula, or a spreadsheet would run it."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def to_webvtt(result: Result) -> str:
    cues = (
        f"{number}\n{clock(tube.start, 3)} --> {clock(tube.end, 3)}\n"
        f"{html.escape(one_line(query), quote=False)} ({score_text(tube)})\n"
        for number, (_, query, tube) in enumerate(result.hits, 1)
    )
    return "\n".join(["WEBVTT\n", *cues])
