"""Counting the visits of an overview, which is a result whose tubes are visits."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, NamedTuple

from artstvg_cli.core.results import Result, Tube
from artstvg_cli.errors import UsageError

MAX_STRETCHES = 10_000  # of one video
_USUAL_STRETCHES = 24  # at most, where no length is given
_ROUND_LENGTHS_S = 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600


class Stretch(NamedTuple):
    start: float
    end: float
    counts: dict[str, int]  # by kind: the visits that are in view at any time in it


def visits_of(overview: Result) -> list[Tube]:
    return [hit.tube for hit in overview.hits]


def counts_of(visits: Iterable[Tube]) -> dict[str, int]:
    """By kind. A visit that runs over several files is counted in the first."""
    return dict(Counter(x.kind or "" for x in visits if not x.continued).most_common())


def require_few_stretches(every_s: float | None, length_s: float = 0) -> None:
    if every_s is not None and not 0 < every_s < math.inf:
        raise UsageError(f"--every is a number of seconds above 0, not {every_s:g}")
    if every_s and length_s / every_s > MAX_STRETCHES:
        raise UsageError(f"--every {every_s:g} gives over {MAX_STRETCHES:,} stretches in a video")


def stretches_of(overview: Result, every_s: float | None) -> list[Stretch]:
    length_s = overview.examined_s[1]
    require_few_stretches(every_s, length_s)
    if not every_s:
        least_s = length_s / _USUAL_STRETCHES
        every_s = next((x for x in _ROUND_LENGTHS_S if x >= least_s), 3600 * (least_s // 3600 + 1))
    counts = [Counter[str]() for _ in range(math.ceil(round(length_s / every_s, 6)))]
    for visit in visits_of(overview):
        for its in counts[int(visit.start / every_s) : math.ceil(visit.end / every_s)]:
            its[visit.kind or ""] += 1
    edges_s = [round(min(n * every_s, length_s), 3) for n in range(len(counts) + 1)]
    return [*map(Stretch, edges_s, edges_s[1:], (dict(x.most_common()) for x in counts))]


def overview_json(overview: Result, every_s: float | None) -> dict[str, Any]:
    """docs/overview.md describes it."""
    visits = visits_of(overview)
    names = "kind", "subject", "start", "end", "recorded_at", "continued"
    return {
        "video": asdict(overview.video),
        "status": overview.status,
        "damage": overview.damage,
        "warnings": overview.warnings,
        "visits": [
            {name: getattr(x, name) for name in names} | {"duration": round(x.end - x.start, 3)}
            for x in visits
        ],
        "counts": counts_of(visits),
        "stretches": [stretch._asdict() for stretch in stretches_of(overview, every_s)],
    }
