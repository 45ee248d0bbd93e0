"""The answers to "how many" and "who longest", from a query's hits."""

from collections import defaultdict
from dataclasses import replace

from artstvg_cli.core.results import Count, Longest, QueryResult


def answer_of(result: QueryResult) -> Count | Longest | None:
    plan, tubes = result.plan, result.tubes
    if plan and plan.asks == "count":
        return Count(len(tubes if plan.counts_times else {tube.subject for tube in tubes}))
    if not (plan and plan.asks == "longest" and tubes):
        return None
    by_subject_s = defaultdict[int, float](float)
    for tube in tubes:
        by_subject_s[tube.subject or 0] += tube.end - tube.start
    subject, total_s = max(by_subject_s.items(), key=lambda pair: pair[1])
    return Longest(subject, round(total_s, 3))


def with_answer(result: QueryResult) -> QueryResult:
    """Add the answer, if the plan asks for one. The tubes that are left are those that show it."""
    answer, tubes = answer_of(result), result.tubes
    if isinstance(answer, Longest):
        tubes = tuple(tube for tube in tubes if tube.subject == answer.subject)
    return replace(result, tubes=tubes, answer=answer)
