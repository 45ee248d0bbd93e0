"""When a video was searched for one query more than once, each hit is handed on only once."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from artstvg_cli.core.boxes import box_iou
from artstvg_cli.core.results import Hit, QueryResult, Result, Tube
from artstvg_cli.outputs.review.identity import folded, hit_id

_SAME_TIME = 0.5  # two tubes are duplicates if this share of the shorter lies within the other
_SAME_PLACE = 0.5  # and their boxes have this IoU


def search_id(result: Result, query: str) -> str:
    """Return an id that is equal for searches of one video, for one query, in the same zones."""
    facts = _search_key(result, query), result.zones, result.ignored
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]


def without_repeats(
    results: Mapping[Path, Result], decided: Collection[str], named: Collection[Path]
) -> dict[Path, Result]:
    """`results` come latest first. A later search replaces an earlier one where both searched.

    A result that the user `named` loses only the hits that a later one has too. A hit that a review
    has `decided` stays, and its duplicate in another result goes.
    """
    reviewed: dict[object, list[tuple[Path, Tube]]] = defaultdict(list)
    for path, result in results.items():
        for hit in result.listed if decided else ():
            if hit_id(result, hit) in decided:
                reviewed[_search_key(result, hit.query)].append((path, hit.tube))
    later: dict[object, list[tuple[Result, QueryResult]]] = defaultdict(list)

    def remainder(path: Path, answer: QueryResult) -> QueryResult | None:
        result, key = results[path], _search_key(results[path], answer.query)
        same = search_id(result, answer.query)
        searched_again_s = [r.examined_s for r, a in later[key] if search_id(r, a.query) == same]
        searched_again_s = [] if path in named else searched_again_s
        later_hits = [tube for _, a in later[key] for tube in a.tubes]
        later_tubes = [tube for _, a in later[key] for tube in (*a.tubes, *a.misses)]
        reviewed_elsewhere = [tube for other, tube in reviewed[key] if other != path]

        def stays(tube: Tube, rivals: list[Tube]) -> bool:
            if hit_id(result, Hit(0, answer.query, tube)) in decided:
                return not any(_are_duplicates(tube, other) for other in later_tubes)
            is_replaced = any(start_s <= tube.middle < end_s for start_s, end_s in searched_again_s)
            return not (
                is_replaced or any(_are_duplicates(tube, x) for x in rivals + reviewed_elsewhere)
            )

        tubes = tuple(tube for tube in answer.tubes if stays(tube, later_hits))
        possible = tuple(tube for tube in answer.possible if stays(tube, later_tubes))
        miss = answer.best_rejected
        miss = miss if miss and stays(miss, later_tubes) else None
        start_s, end_s = result.examined_s
        if any(a <= start_s and end_s <= b for a, b in searched_again_s) and not (
            tubes or possible or miss
        ):
            return None
        return replace(answer, tubes=tubes, possible=possible, best_rejected=miss)

    kept = {}
    for path, result in results.items():
        answers = tuple(filter(None, (remainder(path, answer) for answer in result.results)))
        for answer in answers:
            later[_search_key(result, answer.query)].append((result, answer))
        if answers or not result.results:
            kept[path] = replace(result, results=answers)
    return kept


def _search_key(result: Result, query: str) -> tuple[object, ...]:
    video = result.video
    # A stream has no checksum, and is other footage each time: only its answers tell it apart.
    footage = video.sha256 or (video.duration, *((t.start, t.score) for *_, t in result.listed))
    path = Path(video.path)  # its folder may have been spelt otherwise, or reached through a link
    return str(path.parent.resolve() / path.name), footage, video.track, folded(query)


def _are_duplicates(a: Tube, b: Tube) -> bool:
    start_s, end_s = max(a.start, b.start), min(a.end, b.end)
    if end_s - start_s < _SAME_TIME * min(a.end - a.start, b.end - b.start):
        return False
    if not (a.boxes and b.boxes):
        return True
    middle_s = (start_s + end_s) / 2
    return bool(box_iou(a.boxes_at(middle_s), b.boxes_at(middle_s)) >= _SAME_PLACE)
