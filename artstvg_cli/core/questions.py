"""The answers to "how many" and "who longest", from a query's hits.

People in like clothes often share a subject number, so an answer rests on it only where it must.
"""

from dataclasses import replace

from artstvg_cli.core.results import Count, Longest, QueryResult, Tube

_CROSSINGS = "enter", "leave"  # each of these counts, as it would at a turnstile


def answer_of(result: QueryResult) -> Count | Longest | None:
    plan, tubes = result.plan, result.tubes
    if plan and plan.asks == "count":
        counts_hits = plan.counts_times or any(step.kind in _CROSSINGS for step in plan.steps)
        return Count(len(tubes if counts_hits else {tube.subject for tube in tubes}))
    if not (plan and plan.asks == "longest" and tubes):
        return None
    longest = max(tubes, key=_length_s)
    return Longest(longest.subject or 0, _length_s(longest))


def with_answer(result: QueryResult) -> QueryResult:
    """Add the answer, if the plan asks for one. The tubes that are left are those that show it."""
    answer, tubes = answer_of(result), result.tubes
    if isinstance(answer, Longest):
        tubes = (max(tubes, key=_length_s),)
    return replace(result, tubes=tubes, answer=answer)


def _length_s(tube: Tube) -> float:
    return round(tube.end - tube.start, 3)
