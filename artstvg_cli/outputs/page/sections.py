"""Results as the page's script takes them. A *section* is one video's answer to one query.

docs/serve.md describes the fields, since scripts get them too.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

from artstvg_cli.core.questions import counts_hits
from artstvg_cli.core.results import Count, Hit, Longest, QueryResult, Result, Tube, Video
from artstvg_cli.core.text import one_line, with_track
from artstvg_cli.outputs.captions import answer_text
from artstvg_cli.outputs.events import events
from artstvg_cli.outputs.names import without_folders
from artstvg_cli.outputs.review.identity import folded, footage_id, hit_id
from artstvg_cli.outputs.subjects import by_subject

Json = dict[str, Any]
Kind = Literal["hit", "checking", "possible", "miss", "visit"]
_MIN_MISS_SCORE = 0.1  # a weaker miss is not worth a card


def shown(answer: QueryResult) -> list[tuple[Tube, Kind]]:
    """Return the hits and the possible tubes, or else the nearest miss, each with its kind."""
    listed: list[tuple[Tube, Kind]] = [(tube, "hit") for tube in by_subject(answer.tubes)]
    listed += [(tube, "possible") for tube in answer.possible]
    return listed or [(tube, "miss") for tube in answer.misses if tube.score >= _MIN_MISS_SCORE]


def video_json(video: Video, key: str, name: str, camera: str) -> Json:
    """`name` and `camera` are without the folders above the footage, as a report is sent on."""
    # By the camera's own clock, whatever its time zone, and counted as if that were UTC.
    began = video.recorded_at and datetime.fromisoformat(video.recorded_at).replace(tzinfo=UTC)
    return asdict(video) | {
        "id": key,
        "path": one_line(with_track(name, video.track)),
        "file": one_line(Path(video.path).name),
        "camera": one_line(camera),
        "footage": footage_id(video),
        "began": began.timestamp() if began else None,
    }


def hit_json(result: Result, query: str, tube: Tube, kind: Kind) -> Json:
    return {
        "id": hit_id(result, Hit(0, query, tube)),
        "kind": kind,
        **{name: getattr(tube, name) for name in ("number", "start", "end", "score", "verified")},
        "subject": tube.subject,
        "noun": tube.kind,
        "continued": tube.continued,
        "gaps": tube.gaps,
        "steps": [*map(asdict, tube.steps)],
        "missing": tube.missing,
        "learnt": tube.learnt and asdict(tube.learnt),
        "evidence": [*map(asdict, tube.evidence)],
        "boxes": [[timed.time, *timed.box] for timed in tube.boxes],
        "others": [[[x.time, *x.box] for x in other.boxes] for other in tube.others if other.boxes],
    }


def section_json(
    key: str, video: Json, result: Result, answer: QueryResult, hits: Sequence[Json]
) -> Json:
    shortfall = result.shortfall_of(answer)
    warnings = [f"Partial: {shortfall}"] if shortfall else []
    warnings += [f"Warning: {warning}" for warning in result.warnings]
    closest = answer.misses[0] if answer.misses else None
    return {
        "id": key,
        "video": video,
        "query": one_line(answer.query),
        "folded": folded(answer.query),
        "status": "partial" if shortfall else "complete",
        "has_failed": bool(answer.error),
        "examined": result.examined_s,
        "zones": result.zones,
        "ignored": result.ignored,
        "answer": answer_text(answer.answer) if answer.answer else "",
        "counts": _counted(answer),
        "longest_s": answer.answer.seconds if isinstance(answer.answer, Longest) else None,
        "closest": closest and {"score": closest.score, "start": closest.start},
        "timeline": answer.timeline and asdict(answer.timeline),
        "warnings": [without_folders(warning, result.video.path) for warning in warnings],
        "query_warnings": [without_folders(x, result.video.path) for x in answer.warnings],
        "hits": hits,
    }


def _counted(answer: QueryResult) -> str | None:
    """Say what the page is to count, if the query asks how many."""
    if not (answer.plan and isinstance(answer.answer, Count)):
        return None
    return "hits" if counts_hits(answer.plan) else "subjects"


def links(results: Iterable[Result], keys: Mapping[int, str]) -> Iterator[tuple[str, str]]:
    """Yield the pairs of hits of which the second goes on from the first, in the next file.

    `keys` has "section/hit" for the `id()` of each tube.
    """
    results = [*results]
    for query in dict.fromkeys(answer.query for result in results for answer in result.results):
        for event in events(results, query):
            yield from pairwise(keys[id(part.tube)] for part in event)
