"""When a video was searched for one query more than once, each hit is handed on only once."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from artstvg_cli.outputs.review import folded, hit_id
from artstvg_cli.results import Hit, QueryResult, Result, Tube

_SAME_TIME = 0.5  # of the shorter of two tubes lies within the other
_SAME_PLACE = 0.5  # the IoU of their boxes


def search_id(result: Result, query: str) -> str:
    """Equal for searches of one video, for one query, in the same zones."""
    facts = _asked(result, query), result.zones, result.ignored
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]


def without_repeats(
    results: Mapping[Path, Result], decided: Collection[str], named: Collection[Path]
) -> dict[Path, Result]:
    """`results` come latest first. A later search replaces an earlier one where both looked.

    A result that the user `named` loses only the hits that a later one has too. A hit that a review
    has `decided` stands, and its twin in another result does not.
    """
    ruled: dict[object, list[tuple[Path, Tube]]] = defaultdict(list)
    for path, result in results.items():
        for hit in result.listed if decided else ():
            if hit_id(result, hit) in decided:
                ruled[_asked(result, hit.query)].append((path, hit.tube))
    later: dict[object, list[tuple[Result, QueryResult]]] = defaultdict(list)

    def left_of(path: Path, answer: QueryResult) -> QueryResult | None:
        result, asked = results[path], _asked(results[path], answer.query)
        same = search_id(result, answer.query)
        again_s = [r.examined_s for r, a in later[asked] if search_id(r, a.query) == same]
        again_s = [] if path in named else again_s
        handed_on = [tube for _, a in later[asked] for tube in a.tubes]
        listed = [tube for _, a in later[asked] for tube in (*a.tubes, *a.misses)]
        ruled_elsewhere = [tube for other, tube in ruled[asked] if other != path]

        def stands(tube: Tube, rivals: list[Tube]) -> bool:
            if hit_id(result, Hit(0, answer.query, tube)) in decided:
                return not any(_are_twins(tube, other) for other in listed)
            is_replaced = any(start_s <= tube.middle < end_s for start_s, end_s in again_s)
            return not (is_replaced or any(_are_twins(tube, x) for x in rivals + ruled_elsewhere))

        tubes = tuple(tube for tube in answer.tubes if stands(tube, handed_on))
        possible = tuple(tube for tube in answer.possible if stands(tube, listed))
        miss = answer.best_rejected
        miss = miss if miss and stands(miss, listed) else None
        start_s, end_s = result.examined_s
        if any(a <= start_s and end_s <= b for a, b in again_s) and not (tubes or possible or miss):
            return None
        return replace(answer, tubes=tubes, possible=possible, best_rejected=miss)

    kept = {}
    for path, result in results.items():
        answers = tuple(filter(None, (left_of(path, answer) for answer in result.results)))
        for answer in answers:
            later[_asked(result, answer.query)].append((result, answer))
        if answers or not result.results:
            kept[path] = replace(result, results=answers)
    return kept


def _asked(result: Result, query: str) -> tuple[object, ...]:
    video = result.video
    # A stream has no checksum, and is other footage each time: only its answers tell it apart.
    footage = video.sha256 or (video.duration, *((t.start, t.score) for *_, t in result.listed))
    return video.path, footage, video.track, folded(query)


def _are_twins(a: Tube, b: Tube) -> bool:
    start_s, end_s = max(a.start, b.start), min(a.end, b.end)
    if end_s - start_s < _SAME_TIME * min(a.end - a.start, b.end - b.start):
        return False
    if not (a.boxes and b.boxes):
        return True
    boxes = np.stack([tube.boxes_at((start_s + end_s) / 2) for tube in (a, b)])  # [2, 4]
    shared = (boxes[:, 2:].min(0) - boxes[:, :2].max(0)).clip(min=0).prod()
    return bool(shared >= _SAME_PLACE * ((boxes[:, 2:] - boxes[:, :2]).prod(1).sum() - shared))
