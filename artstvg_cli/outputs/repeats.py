"""When a video was searched for one query more than once, each hit is handed on only once."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from artstvg_cli.core.boxes import box_iou
from artstvg_cli.core.results import STOPPED, Hit, QueryResult, Result, Tube
from artstvg_cli.outputs.review.identity import folded, hit_id

_SAME_TIME = 0.5  # two tubes are duplicates if this share of the shorter lies within the other
_SAME_PLACE = 0.5  # and their boxes have this IoU


@dataclass
class _Entry:
    tube: Tube
    is_hit: bool
    is_decided: bool
    stays: bool = True


@dataclass
class _Search:
    result: Result
    answer: QueryResult
    entries: list[_Entry]
    is_replaced: bool = False  # a later search covers all of its time

    @property
    def id(self) -> str:
        return search_id(self.result, self.answer.query)

    @property
    def is_finished(self) -> bool:
        return not self.answer.error and self.result.damage != STOPPED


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
    by_search: dict[object, list[_Search]] = defaultdict(list)
    searches: dict[Path, list[_Search]] = {path: [] for path in results}
    for path, result in results.items():
        for answer in result.results:
            entries = [
                _Entry(
                    tube,
                    rank < len(answer.tubes),
                    hit_id(result, Hit(0, answer.query, tube)) in decided,
                )
                for rank, tube in enumerate((*answer.tubes, *answer.misses))
            ]
            search = _Search(result, answer, entries)
            later = by_search[_search_key(result, answer.query)]
            _give_way(search, later, may_be_replaced=path not in named)
            later.append(search)
            searches[path].append(search)
    left = {path: tuple(filter(None, map(_remainder, some))) for path, some in searches.items()}
    return {
        path: replace(result, results=left[path])
        for path, result in results.items()
        if left[path] or not result.results
    }


def _give_way(search: _Search, later: Sequence[_Search], may_be_replaced: bool) -> None:
    """Mark what one search loses to the later ones, and what they lose to its decided hits."""
    again_s = [
        other.result.examined_s
        for other in later
        if may_be_replaced and other.id == search.id and other.is_finished
    ]
    twins = _twins(search.entries, [x for other in later for x in other.entries if x.stays])
    for number, entry in enumerate(search.entries):
        twin = twins.get(number)
        if not entry.is_decided:
            is_replaced = any(start_s <= entry.tube.middle < end_s for start_s, end_s in again_s)
            is_repeat = twin and (twin.is_hit or twin.is_decided or not entry.is_hit)
            entry.stays = not (is_replaced or is_repeat)
        elif twin:
            entry.stays, twin.stays = not twin.is_decided, twin.is_decided
    start_s, end_s = search.result.examined_s
    search.is_replaced = any(a <= start_s and end_s <= b for a, b in again_s)


def _twins(ours: Sequence[_Entry], theirs: Sequence[_Entry]) -> dict[int, _Entry]:
    """Pair duplicates, the most alike first. Neighbours are alike too, so none is paired twice."""
    starts_s, ends_s = np.reshape([(x.tube.start, x.tube.end) for x in theirs], (-1, 2)).T
    likeness = (
        (_likeness(entry.tube, theirs[m].tube), n, m)
        for n, entry in enumerate(ours if theirs else ())
        for m in np.flatnonzero((starts_s < entry.tube.end) & (entry.tube.start < ends_s)).tolist()
    )
    twins: dict[int, _Entry] = {}
    taken: set[int] = set()
    for _, n, m in sorted((x for x in likeness if x[0]), key=lambda x: -x[0]):
        if n not in twins and m not in taken:
            twins[n] = theirs[m]
            taken.add(m)
    return twins


def _remainder(search: _Search) -> QueryResult | None:
    answer, staying = search.answer, [entry for entry in search.entries if entry.stays]
    if search.is_replaced and not staying:
        return None
    misses = tuple(entry.tube for entry in staying if not entry.is_hit)
    return replace(
        answer,
        tubes=tuple(entry.tube for entry in staying if entry.is_hit),
        possible=misses if answer.possible else (),
        best_rejected=answer.best_rejected if answer.best_rejected in misses else None,
    )


def _search_key(result: Result, query: str) -> tuple[object, ...]:
    video = result.video
    # A stream has no checksum, and is other footage each time: only its answers tell it apart.
    footage = video.sha256 or (video.duration, *((t.start, t.score) for *_, t in result.listed))
    path = Path(video.path)  # its folder may have been spelt otherwise, or reached through a link
    return str(path.parent.resolve() / path.name), footage, video.track, folded(query)


def _likeness(a: Tube, b: Tube) -> float:
    """Return their overlap in time times that of their boxes, or 0 if they are no duplicates."""
    start_s, end_s = max(a.start, b.start), min(a.end, b.end)
    if end_s - start_s < _SAME_TIME * min(a.end - a.start, b.end - b.start):
        return 0.0
    middle_s, place = (start_s + end_s) / 2, 1.0
    if a.boxes and b.boxes:
        place = float(box_iou(a.boxes_at(middle_s), b.boxes_at(middle_s)))
    time = (end_s - start_s) / (max(a.end, b.end) - min(a.start, b.start))
    return time * place if place >= _SAME_PLACE else 0.0
