"""The answers to "how many" and "who longest". They follow from a query's tubes alone."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from artstvg_cli.core.plan import Plan
from artstvg_cli.core.results import Count, Longest, QueryResult, Tube

_CROSSINGS = "enter", "leave"  # each of these counts, as it would at a turnstile


def counts_hits(plan: Plan) -> bool:
    """Whether a count is of events. Otherwise it is of subjects, however often each is seen."""
    return plan.counts_times or any(step.kind in _CROSSINGS for step in plan.steps)


def answer_of(result: QueryResult) -> Count | Longest | None:
    plan, tubes = result.plan, result.tubes
    if plan and plan.asks == "count":
        found, possible = (_counted(some, plan) for some in (tubes, (*tubes, *result.possible)))
        kinds = Counter(tube.kind for tube in found if tube.kind)
        return Count(len(found), len(possible) - len(found), dict(kinds.most_common()))
    begun = [tube for tube in tubes if not tube.continued]
    if not (plan and plan.asks == "longest" and begun):
        return None
    longest = max(begun, key=_length_s)
    return Longest(longest.subject or 0, _length_s(longest))


def answers_by_file(
    whole: QueryResult, split: Callable[[Tube], Iterable[tuple[int, Tube]]], files: int
) -> list[QueryResult]:
    """Answer a recording's query, and give each file its share. `split` is `Recording.split`.

    Of a question for the longest, only the tube that shows it is left.
    """
    plan, longest = whole.plan, None if whole.error else answer_of(whole)
    if isinstance(longest, Longest):
        whole = replace(whole, tubes=(max(whole.tubes, key=_length_s),), reserve=())
    first_file: dict[
        Hashable, int
    ] = {}  # in which each thing is counted; a hit comes before a miss

    def shared_out(tubes: Sequence[Tube]) -> Iterator[tuple[Tube, ...]]:
        by_file, parts = [list[Tube]() for _ in range(files)], [[*split(tube)] for tube in tubes]
        keys = [_key(tube, plan) for tube in tubes]
        for key, its in sorted(zip(keys, parts, strict=True), key=lambda pair: pair[1][0][0]):
            first_file.setdefault(key, its[0][0])
        for key, its in zip(keys, parts, strict=True):
            for file, part in its:
                by_file[file].append(replace(part, counted_earlier=file != first_file[key]))
        return map(tuple, by_file)

    closest = [whole.best_rejected] if whole.best_rejected else []
    shares = [*map(shared_out, (whole.tubes, whole.possible, closest, whole.reserve))]
    answers = []
    for file, (tubes, possible, rejected, reserve) in enumerate(zip(*shares, strict=True)):
        best_rejected = None if tubes else next(iter(rejected + possible), None)
        one = replace(
            whole, tubes=tubes, possible=possible, best_rejected=best_rejected, reserve=reserve
        )
        answer = None if whole.error else answer_of(one)
        answer = longest if isinstance(answer, Longest) else answer
        answers.append(replace(one, answer=answer, unexamined=whole.unexamined * (file == 0)))
    return answers


def total_of(answers: Sequence[Count | Longest]) -> Count | Longest:
    """Join several files' answers to one question."""
    if stays := [answer for answer in answers if isinstance(answer, Longest)]:
        return max(stays, key=lambda stay: stay.seconds)
    counts = [answer for answer in answers if isinstance(answer, Count)]
    kinds = sum((Counter(count.kinds) for count in counts), Counter[str]())
    found, possible = sum(x.count for x in counts), sum(x.possible for x in counts)
    return Count(found, possible, dict(kinds.most_common()))


def _key(tube: Tube, plan: Plan | None) -> Hashable:
    """Return what a tube adds one to a count for."""
    return id(tube) if tube.subject is None or (plan and counts_hits(plan)) else tube.subject


def _counted(tubes: Iterable[Tube], plan: Plan) -> list[Tube]:
    """Return the best tube of each thing that counts."""
    counted: dict[Hashable, Tube] = {}
    for tube in tubes:
        if not tube.counted_earlier:
            counted.setdefault(_key(tube, plan), tube)
    return [*counted.values()]


def _length_s(tube: Tube) -> float:
    return round(tube.end - tube.start, 3)
