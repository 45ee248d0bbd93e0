"""A review as labels: the hits that an export would hold are the events of their queries."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from artstvg_cli.core.results import Result, Tube, make_tube
from artstvg_cli.core.text import counted
from artstvg_cli.datasets.samples import Sample
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.outputs.review.files import Decision
from artstvg_cli.outputs.review.identity import folded, hit_id
from artstvg_cli.outputs.review.merging import merged, read_reviews
from artstvg_cli.outputs.review.origins import results_near, video_of
from artstvg_cli.outputs.review.selection import Selection
from artstvg_cli.runtime.cache import Cache

_BY_EXAMPLE = "like ", "moving like "  # such a query has no sentence to train on
_log = logging.getLogger("artstvg")


def samples_in(paths: Sequence[Path], cache: Cache | None) -> list[Sample]:
    """Return a sample for each video and query that has a verdict."""
    reviews = read_reviews(paths)
    results, by_search = results_near(reviews), defaultdict[tuple[str, str], list[Decision]](list)
    for one in merged(reviews).values():
        if one.get("verdict") and one.get("place") and not one["query"].startswith(_BY_EXAMPLE):
            by_search[one["place"]["footage"][-1], folded(one["query"])].append(one)
    selection, samples, undecided = Selection.of(reviews, results), list[Sample](), 0
    for (footage, query), decisions in by_search.items():
        video = video_of(decisions[0], results, (), cache)
        if not video or decisions[0]["place"].get("track") not in (None, 1):
            cause = "training reads only one video track" if video else "it cannot be found"
            _log.warning("%s is left out, as %s", decisions[0].get("video"), cause)
            continue
        searched = (x for x in results if x.video.sha256 == footage)
        result = next((x for x in searched if query in (folded(a.query) for a in x.results)), None)
        events, used = _chosen(result, query, selection) if result else ([], [])
        undecided += used.count(None)
        events += [
            _of_place(x) for x in decisions if x["verdict"] == "keep" and x["id"] not in used
        ]
        samples.append(Sample(f"review:{len(samples)}", video, query, tuple(events)))
    if not any(sample.events for sample in samples):
        raise ArtstvgError(f"{paths[0]}: it leaves no hit of a sentence to train on")
    if undecided:
        _log.warning("%s neither kept nor rejected, and taken as right", counted(undecided, "hit"))
    return samples


def _chosen(
    result: Result, query: str, selection: Selection
) -> tuple[list[Tube], list[str | None]]:
    """Return a query's hits as the review leaves them, and the id of each one's verdict."""
    decided = {x.tube.number: selection.decisions.get(hit_id(result, x), {}) for x in result.listed}
    tubes = [hit.tube for hit in replace(selection, queries=(query,)).apply(result).hits]
    decisions = (decided[tube.number] for tube in tubes)
    return (
        [tube.between(tube.start, tube.end) for tube in tubes],
        [one["id"] if one.get("verdict") else None for one in decisions],
    )


def _of_place(decision: Decision) -> Tube:
    """Without its result, a hit has only the few boxes that the review holds."""
    place = decision["place"]
    start_s, end_s = decision.get("span") or (place["start"], place["end"])
    return make_tube(start_s, end_s, place["boxes"])
