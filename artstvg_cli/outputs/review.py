"""What a person decided in the report, and the hits that are left by it. Results never change."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator

from artstvg_cli.core.files import read_json
from artstvg_cli.core.questions import answer_of
from artstvg_cli.core.request import check_threshold
from artstvg_cli.core.results import Hit, QueryResult, Result, Tube
from artstvg_cli.core.validation import MALFORMED, Number, explain, validated
from artstvg_cli.errors import ArtstvgError

VERSION = 1
Decisions = dict[str, dict[str, Any]]  # by `hit_id`; docs/output.md has their fields


def _check_span(span: tuple[float, float]) -> tuple[float, float]:
    if not 0 <= span[0] < span[1]:
        raise ValueError(f"the span {list(span)} is not a start and a later end")
    return span


_Span = Annotated[tuple[Number, Number], AfterValidator(_check_span)]


class _Decision(BaseModel):
    """The fields of a decision that are acted on. It may have others, for people to read."""

    hit: str
    verdict: Literal["keep", "reject"] | None = None
    span: Annotated[_Span | None, BeforeValidator(lambda span: span or None)] = None


def hit_id(result: Result, hit: Hit) -> str:
    """Return an id that survives a move of the result, and fits no hit of another search."""
    video, tube = result.video, hit.tube
    where = [[float(x) for x in timed.box] for timed in tube.boxes[:1]]
    when = [float(x) for x in (tube.start, tube.end, tube.score)]
    facts = video.sha256 or video.path, Path(video.path).name, video.track, hit.query, when, where
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


def hit_ids(result: Result) -> dict[int | None, str]:
    """Return each hit's id by its number, which a selection does not change."""
    return {hit.tube.number: hit_id(result, hit) for hit in result.listed}


def read_reviews(paths: Iterable[Path]) -> Decisions:
    """Merge reviews. Their notes are joined, and conflicting verdicts or spans are refused."""
    merged: Decisions = {}
    for path in paths:
        for key, decision in read_review(path).items():
            known = merged.setdefault(key, decision)
            for name in "verdict", "span":
                if known.get(name) and decision.get(name) not in (None, known[name]):
                    which = (
                        f"hit {decision.get('number', key)} of {decision.get('video', 'a video')}"
                    )
                    raise ArtstvgError(f"{path}: an earlier review gives {which} another {name}")
            notes = dict.fromkeys(str(one["note"]) for one in (known, decision) if one.get("note"))
            known |= {name: value for name, value in decision.items() if value}
            known |= {"note": "; ".join(notes)} if notes else {}
    return merged


def read_review(path: Path) -> Decisions:
    data = read_json(path)
    try:
        if data["review"] != VERSION:
            raise ValueError(f"it is version {data['review']!r}; this release reads {VERSION}")
        validated(list[_Decision], data["decisions"])
        return {str(item["hit"]): item for item in data["decisions"]}
    except MALFORMED as error:
        raise ArtstvgError(f"{path}: not a review from a report: {explain(error)}") from error


@dataclass(frozen=True)
class Selection:
    """Which hits to hand on. A review's verdict on a hit overrides the threshold."""

    decisions: Decisions = field(default_factory=dict)
    queries: tuple[str, ...] = ()  # empty means all of them
    threshold: float | None = None

    def __post_init__(self) -> None:
        check_threshold(self.threshold)

    @property
    def rejected(self) -> set[str]:
        return {key for key, one in self.decisions.items() if one.get("verdict") == "reject"}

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
            is_found = rank < len(answer.tubes)
            is_found = is_found if self.threshold is None else tube.score >= self.threshold
            if decision.get("verdict") != "reject":
                (found if decision.get("verdict") or is_found else misses).append(edited)
        closest = misses[0] if misses and not found else None
        possible = tuple(misses) if answer.possible or answer.tubes else ()
        chosen = replace(answer, tubes=tuple(found), best_rejected=closest, possible=possible)
        return replace(chosen, answer=answer_of(chosen)) if answer.answer else chosen


def folded(query: str) -> str:
    return " ".join(query.casefold().split())
