"""`ground --review`: what some reviews teach a search, worked out before it begins."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from artstvg_cli.core.lesson import Lesson
from artstvg_cli.core.request import Request
from artstvg_cli.core.results import Result
from artstvg_cli.core.text import counted
from artstvg_cli.core.zones import EVERYWHERE
from artstvg_cli.index.probing import cached_probe
from artstvg_cli.outputs.review.files import Decision, Decisions
from artstvg_cli.outputs.review.identity import folded, hit_id
from artstvg_cli.outputs.review.merging import Review
from artstvg_cli.outputs.review.origins import results_near, verdicts_in, video_of
from artstvg_cli.outputs.review.selection import Selection
from artstvg_cli.outputs.review.teaching import Lessons, lessons_in, taught, with_verdicts
from artstvg_cli.runtime.cache import Cache
from artstvg_cli.search.options import Search
from artstvg_cli.video import WHOLE, FileFootage

_log = logging.getLogger("artstvg")


@dataclass(frozen=True)
class ReviewTeacher:
    digest: str  # of all that it knows, so that a saved result is reused only if that is the same
    reviews: Sequence[Review] = field(repr=False)
    lessons: Lessons = field(repr=False)

    def lesson_for(self, query: str) -> Lesson | None:
        return self.lessons.get(folded(query))

    def ranked(self, result: Result) -> Result:
        decided = Selection.of(self.reviews, [result]).decisions
        return with_verdicts(taught(result, self.lessons, decided), decided).renumbered()


def teacher_for(
    search: Search,
    inputs: Sequence[Path],
    output: Path | None,
    cache: Cache | None,
    run: Callable[[FileFootage, Request], Result],
) -> ReviewTeacher:
    """A decided hit's traits are in its saved result. Without that, its video is searched again."""
    request, reviews = search.request, search.reviews
    asked = {*map(folded, request.names)}
    verdicts = [one for one in verdicts_in(reviews) if folded(one["query"]) in asked]
    results = results_near(reviews, output) if verdicts else []
    lacking = _without_traits(verdicts, Selection.of(reviews, results).decisions, results)
    for (_, track), one in {
        (x["place"]["footage"][0], x["place"].get("track")): x for x in lacking
    }.items():
        if path := video_of(one, results, inputs, cache):
            options = replace(search.read_options, track=track)
            footage = FileFootage(cached_probe(cache, path, WHOLE, track), options)
            results.append(
                run(footage, replace(request, top=None, is_live=False, zones=EVERYWHERE))
            )

    decided = Selection.of(reviews, results).decisions
    lacking = _without_traits(verdicts, decided, results)
    if not verdicts:
        _log.warning("the review keeps or rejects no hit of these queries, so it teaches nothing")
    elif lacking:
        _log.warning(
            "nothing is learnt from %s, such as one on %s: the hit was not found again, "
            "or neither its result nor its video is at hand",
            *(counted(len(lacking), "decision"), lacking[0].get("video")),
        )
    known = [(x["id"], x["verdict"], x["place"], x in lacking) for x in verdicts]
    digest = hashlib.sha256(ascii(known).encode()).hexdigest()
    return ReviewTeacher(digest, reviews, lessons_in(decided, results))


def _without_traits(
    verdicts: Sequence[Decision], decided: Decisions, results: Sequence[Result]
) -> list[Decision]:
    hits = (hit_id(result, hit) for result in results for hit in result.numbered if hit.tube.traits)
    known = {decided[key]["id"] for key in hits if key in decided}
    return [one for one in verdicts if one["id"] not in known]
