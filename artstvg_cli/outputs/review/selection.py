"""Choosing among a result's hits, by a review, by query and by score."""

import logging
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from artstvg_cli.core.questions import answer_of
from artstvg_cli.core.request import check_threshold
from artstvg_cli.core.results import Hit, Longest, QueryResult, Result, Tube
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.outputs.review.files import Decision, Decisions
from artstvg_cli.outputs.review.identity import folded, hit_id
from artstvg_cli.outputs.review.matching import decisions_by_hit, with_places
from artstvg_cli.outputs.review.merging import Review, merged


@dataclass(frozen=True)
class Selection:
    """Which hits to hand on. A review's verdict on a hit overrides the threshold."""

    decisions: Decisions = field(default_factory=dict)  # by `hit_id`
    queries: tuple[str, ...] = ()  # empty means all of them
    threshold: float | None = None
    review: Decisions = field(default_factory=dict)  # all that was decided, on other hits too

    @classmethod
    def of(
        cls,
        reviews: Iterable[Review],
        results: Collection[Result],
        queries: Iterable[str] = (),
        threshold: float | None = None,
    ) -> "Selection":
        placed = [x._replace(decisions=with_places(x.decisions, results)) for x in reviews]
        matched = (x._replace(decisions=decisions_by_hit(x.decisions, results)) for x in placed)
        return cls(merged(matched, _warn_of_conflict), tuple(queries), threshold, merged(placed))

    def __post_init__(self) -> None:
        check_threshold(self.threshold)

    @property
    def rejected(self) -> set[str]:
        """The ids of the rejected hits, including those of an earlier search."""
        every = self.review | self.decisions
        return {key for key, decision in every.items() if decision.get("verdict") == "reject"}

    def takes(self, query: str) -> bool:
        return not self.queries or folded(query) in map(folded, self.queries)

    def apply(self, result: Result) -> Result:
        """Return the result with only the chosen hits. Each tube keeps its number."""
        if not (self.decisions or self.queries or self.threshold is not None):
            return result
        answers = (self._answer(result, a) for a in result.results if self.takes(a.query))
        return replace(result, results=tuple(answers))

    def _answer(self, result: Result, answer: QueryResult) -> QueryResult:
        found: list[Tube] = []
        misses: list[Tube] = []
        for rank, tube in enumerate((*answer.tubes, *answer.misses)):
            decision = self.decisions.get(hit_id(result, Hit(0, answer.query, tube)), {})
            start, end = decision.get("span") or (tube.start, tube.end)
            if start >= result.examined_s[1] > tube.start:
                raise ArtstvgError(f"the review has hit {tube.number} start after the video ends")
            steps, note = tube.part(start, end, ()).steps, str(decision.get("note") or "")
            edited = replace(tube, start=start, end=end, steps=steps, note=note)
            if start < tube.start or end > tube.end:
                edited = replace(edited, found_s=(tube.start, tube.end))
            is_found = rank < len(answer.tubes)
            is_found = is_found if self.threshold is None else tube.is_hit(self.threshold)
            if decision.get("verdict") != "reject":
                (found if decision.get("verdict") or is_found else misses).append(edited)
        closest = misses[0] if misses and not found else None
        possible = tuple(misses) if answer.possible or answer.tubes else ()
        chosen = replace(answer, tubes=tuple(found), best_rejected=closest, possible=possible)
        # A longest stay may run on into the next files, so its length stands while it is unedited.
        is_same = isinstance(answer.answer, Longest) and chosen.tubes == answer.tubes
        return (
            replace(chosen, answer=answer_of(chosen)) if answer.answer and not is_same else chosen
        )


def _warn_of_conflict(decision: Decision, name: str, taken: Path) -> None:
    which = f"hit {decision.get('number', decision['id'])} of {decision.get('video', 'a video')}"
    logging.getLogger("artstvg").warning(
        "the reviews differ on %s, so it has the %s of %s (%s); the last --review wins",
        *(which, name, taken, decision[name]),
    )
