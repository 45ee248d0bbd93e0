"""The "when" stage: stays in, and the events in them out.

A file's stays wait, so that it is decoded again only now and then. If it cannot seek, each pass
would start from its beginning, so they wait until its end. A stream's frames will not come back,
and a live search must report its hits soon, so there each stay is examined as it comes, and again
and again while it goes on.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from artstvg_cli.index.visit_log import LIVE_PART_S
from artstvg_cli.query.embedding import Query
from artstvg_cli.search.candidate import Candidate, best_first, without_weak
from artstvg_cli.search.faults import Faults
from artstvg_cli.search.when.finder import EventFinder, unseen_event

_STAYS_AT_ONCE = 256
_SETTLED_S = 2.5  # an event that ended this long ago can no longer change
_MIN_REST_S = 1.0  # of an activity that goes on after a part of it was reported
_MIN_WEAK_SCORE, _MIN_WEAK_SHARE = 0.03, 0.5  # of the best: a weaker stay is not worth its crops
_REMEMBERED_EVENTS = 64  # of one visit


@dataclass
class When:
    sought: Sequence[Query]  # for each alternative
    finder: EventFinder
    keep_from: float
    is_live: bool
    faults: Faults
    _waiting: dict[int, list[Candidate]] = field(default_factory=lambda: defaultdict(list))
    _best: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    # By alternative and visit: the events that were reported while the visit went on.
    _reported: dict[tuple[int, int], list[Candidate]] = field(default_factory=dict)

    def add(self, stays: Sequence[Candidate], is_last: bool) -> list[Candidate]:
        events: list[Candidate] = []
        for stay in stays:
            if not self.sought[number := stay.alternative].steps:
                events += self.finder.in_zones(stay)
            elif self.finder.in_zones(stay):
                self._waiting[number].append(stay)
                self._best[number] = max(self._best[number], stay.tube.score)
        is_due = sum(map(len, self._waiting.values())) >= _STAYS_AT_ONCE
        if is_last or self.is_live or (is_due and self.finder.crops.frames.can_seek):
            events += self._examine()
        return [*map(_with_duration_checked, events)]

    def _examine(self) -> Iterator[Candidate]:
        waiting, asked = self._waiting, []
        self._waiting = defaultdict(list)
        for number, stays in waiting.items():
            query = self.sought[number]
            needed = min(self.keep_from, max(_MIN_WEAK_SCORE, _MIN_WEAK_SHARE * self._best[number]))
            for stay in without_weak(stays, self.keep_from):
                if stay.tube.score >= needed:
                    asked.append((query, stay))
                elif stay.tube.score >= self._best[number]:  # an answer needs a closest miss
                    yield unseen_event(query, stay, query.phrases.steps)
        found = self.faults.run_batch(
            self.finder.find, asked, lambda x: x[0].text, list[Candidate]()
        )
        for (_, stay), events in zip(asked, found, strict=True):
            ranked = best_first(events)
            # Of a stay's unlikely events, one is enough to show how near it came.
            likely = ranked[: max(1, sum(event.tube.score >= self.keep_from for event in ranked))]
            yield from self._not_yet_reported(stay, likely) if self.is_live else likely

    def _not_yet_reported(self, stay: Candidate, events: list[Candidate]) -> list[Candidate]:
        reported, new = self._reported.pop(stay.key[:2], []), list[Candidate]()
        for event in events:
            tube = event.tube
            is_past = tube.end <= stay.visit.watched_s[1] - _SETTLED_S
            is_ripe = (is_past or tube.end - tube.start >= LIVE_PART_S) and not event.is_unseen
            if stay.visit.is_over or (is_ripe and tube.score >= self.keep_from):
                new += _rest_of(event, reported)
        if not stay.visit.is_over:
            self._reported[stay.key[:2]] = [*reported, *new][-_REMEMBERED_EVENTS:]
        return new


def _rest_of(event: Candidate, reported: Sequence[Candidate]) -> Iterator[Candidate]:
    """Yield what earlier looks at the same visit have not reported of an event."""
    tube = event.tube
    for old in reported:
        is_clearer = (old.change or 0) < 0 and tube.score > old.tube.score
        is_completed = old.tube.missing and not tube.missing
        if old.tube.is_together_with(tube) and not (is_clearer or is_completed):
            may_go_on = event.change is None or tube.end - tube.start >= LIVE_PART_S
            if not may_go_on or tube.end - old.tube.end < _MIN_REST_S:
                return
            tube = tube.between(old.tube.end, tube.end)
    yield replace(event, tube=tube)


def _with_duration_checked(event: Candidate) -> Candidate:
    """An event that is too short or too long lacks a part of the query, and scores nothing."""
    duration, tube = event.query.plan and event.query.plan.duration, event.tube
    if not duration or duration.allows(tube.end - tube.start):
        return event
    return replace(event, tube=replace(tube, score=0.0, missing=(*tube.missing, duration.text)))
