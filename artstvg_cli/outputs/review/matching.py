"""Which decision each hit has.

A decision belongs to footage, a query and a *place*, which is a stretch of time with a few boxes.
So it finds its hit again in a later search, although the score and the ends have moved.

A report must do the same with what the browser has stored, so `page/scripts/matching.js` repeats
these rules. tests/page/test_matching.py holds the two to the same answers.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from artstvg_cli.core.boxes import box_iou
from artstvg_cli.core.results import Hit, Result, Tube
from artstvg_cli.core.text import one_line
from artstvg_cli.outputs.review.files import Decision, Decisions, is_empty
from artstvg_cli.outputs.review.identity import folded, footage_id, hit_id

PLACE_BOXES = 9
MIN_SHARE_INSIDE = 0.5  # of a hit's time, which must lie in the place
MIN_BOX_IOU = 0.4  # the mean over the place's boxes
SAME_HIT_TIOU = 0.5  # under this, a hit is only a part of what was decided


class _Fit(NamedTuple):
    quality: float
    time_iou: float
    hit_id: str
    tube: Tube


def with_places(decisions: Decisions, results: Iterable[Result]) -> Decisions:
    """Give a place to each decision that has only the id of one of these results' hits."""
    placed = dict(decisions)
    if without := {key for key, decision in decisions.items() if not decision.get("place")}:
        for result in results:
            for hit in result.numbered:
                if (key := hit_id(result, hit)) in without:
                    names = {"video": file_name(result), "query": folded(hit.query)}
                    placed[key] = (
                        {"number": hit.tube.number}
                        | decisions[key]
                        | names
                        | {"place": place_of(result, hit.tube)}
                    )
    return placed


def file_name(result: Result) -> str:
    return one_line(Path(result.video.path).name)


def place_of(result: Result, tube: Tube) -> dict[str, Any]:
    shares = (np.arange(PLACE_BOXES) + 0.5) / PLACE_BOXES
    times_s = (tube.start + shares * (tube.end - tube.start)).round(2)
    boxes = np.column_stack([times_s, tube.boxes_at(times_s).round(1)]) if tube.boxes else None
    return {
        "footage": [footage_id(result.video)],
        "track": result.video.track,
        "start": tube.start,
        "end": tube.end,
        "boxes": [] if boxes is None else boxes.tolist(),
    }


def decisions_by_hit(decisions: Decisions, results: Collection[Result]) -> Decisions:
    """Return the decision on each hit that has one, by `hit_id`."""
    by_search: dict[object, list[Decision]] = defaultdict(list)
    for decision in decisions.values():
        if place := decision.get("place"):
            for footage in place["footage"]:
                by_search[footage, place.get("track"), folded(decision["query"])].append(decision)
    files = {(footage_id(result.video), file_name(result)) for result in results}

    def is_of(decision: Decision, footage: str, name: str) -> bool:
        """Copies of a file are decided apart, but a file that was renamed keeps its decisions."""
        decided = str(decision.get("video"))
        return decided == name or (footage, decided) not in files

    found: Decisions = {}
    for result in results if decisions else ():
        footage, name = footage_id(result.video), file_name(result)
        for answer in result.results:
            tubes = {hit_id(result, Hit(0, answer.query, x)): x for x in answer.candidates}
            alike = by_search[footage, result.video.track, folded(answer.query)]
            loose = [x for x in alike if x["id"] not in tubes and is_of(x, footage, name)]
            found |= _by_place(loose, tubes)
            found |= {key: decisions[key] for key in tubes if key in decisions}
    return {key: decision for key, decision in found.items() if not is_empty(decision)}


def _by_place(decisions: Sequence[Decision], tubes: dict[str, Tube]) -> Decisions:
    """Give each hit the decision that fits it best."""
    by_middle = sorted(tubes.items(), key=lambda pair: pair[1].middle)
    best: dict[str, tuple[float, Decision]] = {}
    for decision in decisions:
        taken: list[Tube] = []
        for fit in sorted(_fits(decision["place"], by_middle), key=lambda fit: -fit.quality):
            # Hits that are in sight at once are different subjects, and only one was decided.
            if any(fit.tube.start < x.end and x.start < fit.tube.end for x in taken):
                continue
            taken.append(fit.tube)
            if fit.hit_id not in best or fit.quality >= best[fit.hit_id][0]:
                best[fit.hit_id] = fit.quality, _as_it_applies(decision, fit)
    return {key: decision for key, (_, decision) in best.items()}


def _fits(place: dict[str, Any], by_middle: Sequence[tuple[str, Tube]]) -> Iterator[_Fit]:
    start_s, end_s = place["start"], place["end"]
    first = bisect_left(by_middle, start_s, key=lambda pair: pair[1].middle)
    stop = bisect_right(by_middle, end_s, key=lambda pair: pair[1].middle)
    for key, tube in by_middle[first:stop]:
        from_s, to_s = max(start_s, tube.start), min(end_s, tube.end)
        if to_s - from_s < MIN_SHARE_INSIDE * (tube.end - tube.start):
            continue
        if (overlap := _box_overlap(place["boxes"], tube, from_s, to_s)) >= MIN_BOX_IOU:
            time_iou = (to_s - from_s) / (max(end_s, tube.end) - min(start_s, tube.start))
            yield _Fit(time_iou * overlap, time_iou, key, tube)


def _box_overlap(rows: list[list[float]], tube: Tube, from_s: float, to_s: float) -> float:
    """Compare the boxes at the place's own times, or if it has none there, halfway."""
    if not (rows and tube.boxes):
        return 1.0
    known_s, *edges = np.array(rows, float).T
    times_s = [t for t in known_s if from_s <= t <= to_s] or [(from_s + to_s) / 2]
    decided = np.stack([np.interp(times_s, known_s, edge) for edge in edges], -1)
    return float(box_iou(decided, tube.boxes_at(times_s)).mean())


def _as_it_applies(decision: Decision, fit: _Fit) -> Decision:
    """A part of a trimmed hit has its share of the trimmed span, or else was trimmed away."""
    if fit.time_iou >= SAME_HIT_TIOU or not (span := decision.get("span")):
        return decision
    share = [max(span[0], fit.tube.start), min(span[1], fit.tube.end)]
    change = {"span": share} if share[0] < share[1] else {"span": None, "verdict": "reject"}
    return decision | change
