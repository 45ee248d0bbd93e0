"""Ranking a result anew by what a review teaches. It needs no model, and can be taken back."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from artstvg_cli.core.lesson import Lesson, Taught, untaught
from artstvg_cli.core.plan import Plan
from artstvg_cli.core.questions import answer_of
from artstvg_cli.core.results import MAX_POSSIBLE, Hit, QueryResult, Result, Tube
from artstvg_cli.outputs.review.files import Decisions
from artstvg_cli.outputs.review.identity import folded, hit_id
from artstvg_cli.outputs.review.matching import file_name
from artstvg_cli.outputs.review.merging import changed_at

Lessons = Mapping[str, Lesson]  # by the folded query


def lessons_in(decided: Decisions, results: Iterable[Result]) -> dict[str, Lesson]:
    """`decided` is by `hit_id`, as `decisions_by_hit` gives it."""
    memory = defaultdict[str, dict[object, tuple[str, Taught]]](dict)
    plans: dict[str, Plan | None] = {}
    for result in results if decided else ():
        for hit in result.numbered:
            decision = decided.get(hit_id(result, hit), {})
            if (verdict := decision.get("verdict")) and hit.tube.traits:
                one = Taught(decision["id"], verdict == "keep", hit.tube, file_name(result))
                # The parts of a hit that runs over several files have the same traits.
                key, query = (verdict, *hit.tube.traits.values()), folded(hit.query)
                memory[query].setdefault(key, (changed_at(decision, "verdict"), one))
                plans[query] = result.results[hit.query_number].plan
    return {
        query: Lesson([one for _, one in sorted(dated.values(), key=lambda x: x[0])], plans[query])
        for query, dated in memory.items()
    }


def taught(result: Result, lessons: Lessons, decided: Decisions) -> Result:
    """A tube with a verdict stays as it was found, and is listed. Each tube keeps its number."""

    def answer(one: QueryResult) -> QueryResult:
        ids = (hit_id(result, Hit(0, one.query, tube)) for tube in one.candidates)
        is_decided = [bool(decided.get(key, {}).get("verdict")) for key in ids]
        return _ranked(one, lessons.get(folded(one.query)), is_decided)

    answers = tuple(map(answer, result.results)) if lessons or decided else result.results
    is_same = all(new is old for new, old in zip(answers, result.results, strict=True))
    return result if is_same else replace(result, results=answers)


def with_verdicts(result: Result, decided: Decisions) -> Result:
    """Make each kept tube a hit, and each rejected one only possible. No score changes."""

    def answer(one: QueryResult) -> QueryResult:
        def judged(tube: Tube) -> Tube:
            decision = decided.get(hit_id(result, Hit(0, one.query, tube)), {})
            return replace(tube, verdict=decision.get("verdict"))

        found, missed = [*map(judged, one.tubes)], [*map(judged, one.misses)]
        if not any(tube.verdict for tube in (*found, *missed)):
            return one
        hits = [x for x in found if x.verdict != "reject"]
        hits += [x for x in missed if x.verdict == "keep"]
        possible = [x for x in found if x.verdict == "reject"]
        possible += [x for x in missed if x.verdict != "keep" and (one.possible or x.verdict)]
        return _listed(one, hits, possible, one.reserve)

    return replace(result, results=tuple(map(answer, result.results)))


def _ranked(answer: QueryResult, lesson: Lesson | None, is_decided: Sequence[bool]) -> QueryResult:
    """`is_decided` is for each of its `candidates`."""
    thresholds, tubes = answer.thresholds, answer.candidates
    # Of a question for the longest stay only that one is left, so there is nothing to rank.
    if not thresholds or (answer.plan and answer.plan.asks == "longest"):
        return answer
    found = [*map(untaught, tubes)] if lesson else tubes
    moved = lesson.applied(found, thresholds) if lesson else found
    new = [
        old if is_fixed else x for old, x, is_fixed in zip(found, moved, is_decided, strict=True)
    ]
    shown = len(answer.tubes) + len(answer.possible)
    if new == [*tubes] and not any(is_decided[shown:]):
        return answer
    hits, possible, others = list[Tube](), list[Tube](), list[Tube]()
    for rank, (tube, is_fixed) in enumerate(zip(new, is_decided, strict=True)):
        if thresholds.is_hit(tube):
            hits.append(tube)
        else:
            (possible if is_fixed or rank < shown else others).append(tube)
    higher = _best_first(x for x in others if x.learnt and x.score > x.learnt.score_before)
    risen = [tube for tube in higher if tube.score >= thresholds.possible][:MAX_POSSIBLE]
    return _listed(answer, hits, [*possible, *risen], [x for x in others if x not in risen])


def _listed(
    answer: QueryResult, hits: Iterable[Tube], possible: Iterable[Tube], others: Iterable[Tube]
) -> QueryResult:
    hits, possible, others = map(_best_first, (hits, possible, others))
    closest = None if hits else next(iter(possible or others), None)
    reserve = tuple(tube for tube in others if tube is not closest)
    listed = replace(answer, tubes=hits, possible=possible, best_rejected=closest, reserve=reserve)
    is_count = answer.answer and answer.plan and answer.plan.asks == "count"
    return replace(listed, answer=answer_of(listed)) if is_count else listed


def _best_first(tubes: Iterable[Tube]) -> tuple[Tube, ...]:
    return tuple(sorted(tubes, key=lambda tube: (-tube.score, tube.start)))
