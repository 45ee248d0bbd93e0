"""Puts a query's steps in order on one stay, in one pass from left to right."""

from collections.abc import Sequence
from typing import NamedTuple

from artstvg_cli.steps.kind import Kind, Span

MAX_PAUSE_S = 60.0  # between one step and the next
_LOGITS_PER_S = 0.03  # for that pause, so that the nearest of two like steps is taken
_MIN_STEP_S = 0.6  # of an activity, once what overlaps its neighbours is cut off
_MISSING_LOGITS = 1.0  # for a step that was not seen

Chain = list[Span | None]  # a span for each step, or None for one that was not seen


class _Path(NamedTuple):
    worth: float
    chain: Chain

    @property
    def last(self) -> Span | None:
        return next(filter(None, reversed(self.chain)), None)


def chains(
    spans: Sequence[Sequence[Span]], kinds: Sequence[Kind], optional: Sequence[int] = ()
) -> list[tuple[Chain, float]]:
    """Return the best ways, which do not overlap, to take one of each step's spans in order.

    Each comes with its logit, which is its weakest step's. It may lack one of the `optional` steps.
    """
    paths = [path for missing in (None, *optional) for path in _paths(spans, kinds, missing)]
    chosen: list[tuple[Chain, float]] = []
    taken: list[tuple[float, float]] = []
    for _, chain in sorted(paths, key=_best_first):
        seen = [*filter(None, chain)]
        start_s, end_s = seen[0].start_s, seen[-1].end_s
        if len(kinds) == 1 or not any(a < end_s and start_s < b for a, b in taken):
            chosen.append((chain, _logit(chain)))
            taken.append((start_s, end_s))
    return chosen


def first_unseen(spans: Sequence[Sequence[Span]], kinds: Sequence[Kind]) -> int | None:
    """Return the number of the first step that cannot follow those before it, if there is one."""
    return next((n for n in range(len(kinds)) if not chains(spans[: n + 1], kinds[: n + 1])), None)


def _best_first(path: _Path) -> tuple[bool, float, float]:
    """Only a chain with every step can be a hit, so one that lacks a step must not displace it."""
    is_whole = None not in path.chain and _logit(path.chain) > 0
    return not is_whole, -_logit(path.chain), -path.worth


def _logit(chain: Chain) -> float:
    return min(span.logit for span in chain if span) - _MISSING_LOGITS * (None in chain)


def _paths(
    spans: Sequence[Sequence[Span]], kinds: Sequence[Kind], missing: int | None
) -> list[_Path]:
    """Return the best path that ends in each of the last step's spans."""
    paths, last_kind = [_Path(0.0, [])], kinds[0]
    for number, (its_spans, kind) in enumerate(zip(spans, kinds, strict=True)):
        if number == missing:
            paths = [_Path(worth, [*chain, None]) for worth, chain in paths]
            continue
        options = (
            [*filter(None, (_then(p, last_kind, s, kind) for p in paths))] for s in its_spans
        )
        paths = [max(some, key=lambda path: path.worth) for some in options if some]
        last_kind = kind
    return paths


def _then(path: _Path, last_kind: Kind, span: Span, kind: Kind) -> _Path | None:
    """Add a step to a path, if it can follow. An activity gives way where the two overlap."""
    if not (last := path.last):
        return _Path(span.logit, [*path.chain, span])
    pause_s = span.start_s - last.end_s
    if pause_s > MAX_PAUSE_S:
        return None
    earlier, later = last, span
    if pause_s < 0:
        if kind.is_lasting != last_kind.is_lasting:
            split_s = last.end_s if kind.is_lasting else span.start_s
        elif kind.is_lasting or last.peak_s < span.peak_s:
            split_s = (span.start_s + min(last.end_s, span.end_s)) / 2
        else:
            return None
        earlier, later = last._replace(end_s=split_s), span._replace(start_s=split_s)
        for one, its_kind in (earlier, last_kind), (later, kind):
            if one.end_s - one.start_s < (_MIN_STEP_S if its_kind.is_lasting else 0.01):
                return None
    chain = [earlier if one is last else one for one in path.chain]
    return _Path(path.worth + span.logit - _LOGITS_PER_S * max(0, pause_s), [*chain, later])
