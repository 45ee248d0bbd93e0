"""The "when" stage: each query's stays in, and those stays with their events out.

A file's stays wait, so that it is decoded again only now and then. A stream's frames will not come
back, and a live search must tell its hits soon, so there every window is followed by a look at the
stays that are still going on.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from artstvg_cli.core.boxes import box_containment, box_iou
from artstvg_cli.core.results import MAX_POSSIBLE, Tube
from artstvg_cli.core.tubes import overlap_while_together
from artstvg_cli.query.embedding import Query
from artstvg_cli.search.faults import Faults
from artstvg_cli.search.stays.builder import ONGOING_S
from artstvg_cli.search.values import Candidate, Event, Shortlist, best_first, rescored
from artstvg_cli.search.when.denials import with_denied_nearby
from artstvg_cli.search.when.finder import EventFinder, unseen_event

_STAYS_AT_ONCE = 256
_SETTLED_S = 2.5  # an event that ended this long ago can no longer change
_PART_S = ONGOING_S / 2  # one that goes on for longer is told in parts
_MAX_TOLD = 512  # they go by count and not by age, since with idle time a stay can span hours
_MIN_REST_S = 1.0
_MIN_WEAK_SCORE, _MIN_WEAK_SHARE = 0.03, 0.5  # of the best: a weaker stay is not worth its crops
_MAX_EVENTS_IF_UNLIKELY = 1  # of one stay
_SAME_OVERLAP = 0.6  # two stays whose boxes overlap this much show one event


@dataclass
class _Progress:
    """How far one query has got."""

    query: Query
    waiting: list[Candidate] = field(default_factory=list)
    finished: list[Candidate] = field(default_factory=list)  # not yet passed on
    weak: list[Candidate] = field(default_factory=list)
    told: list[Event] = field(default_factory=list)  # only the recent ones
    denied: list[Event] = field(default_factory=list)  # the recent changes that the query denies
    taken_keys: set[int] = field(default_factory=set)  # of the latest weak stays
    best_score: float = 0.0


class When:
    def __init__(
        self,
        queries: Sequence[Query],
        finder: EventFinder,
        keep_from: float,
        is_prompt: bool,
        faults: Faults,
    ) -> None:
        self.finder, self._keep_from, self._is_prompt = finder, keep_from, is_prompt
        self._progress, self._faults = [*map(_Progress, queries)], faults

    def add(self, shortlists: Sequence[Shortlist]) -> list[Shortlist]:
        return self._advance(shortlists, is_last=False)

    def finish(self, shortlists: Sequence[Shortlist]) -> list[Shortlist]:
        return self._advance(shortlists, is_last=True)

    def _advance(self, shortlists: Sequence[Shortlist], is_last: bool) -> list[Shortlist]:
        pairs = [*zip(self._progress, shortlists, strict=True)]
        with_steps = [(progress, stays) for progress, stays in pairs if progress.query.steps]
        for progress, stays in with_steps:
            with self._faults.of(progress.query.text):
                self._take(progress, stays, takes_weak=is_last or self._is_prompt)
        waiting = sum(len(progress.waiting) for progress, _ in with_steps)
        if is_last or self._is_prompt or waiting >= _STAYS_AT_ONCE:
            self._examine(with_steps)
        passed_on = []
        for progress, stays in pairs:
            placed = stays._replace(finished=progress.finished, weak=progress.weak, ongoing=())
            passed_on.append(placed if progress.query.steps else stays)
            progress.finished = []
        return passed_on

    def _take(self, progress: _Progress, stays: Shortlist, takes_weak: bool) -> None:
        weak = [x for x in stays.weak if x.key not in progress.taken_keys] if takes_weak else []
        progress.taken_keys = {x.key for x in stays.weak} if takes_weak else set()
        for stay in (*stays.finished, *weak):
            if not self.finder.is_in_zones(stay.tube):
                continue
            progress.best_score = max(progress.best_score, score := stay.tube.score)
            needed = max(_MIN_WEAK_SCORE, _MIN_WEAK_SHARE * progress.best_score)
            if score >= min(needed, self._keep_from) and not stays.is_ruled_out:
                progress.waiting.append(stay)
            else:
                query = progress.query
                self._pass_on(progress, stay, [unseen_event(query, stay.tube, query.phrases.steps)])

    def _examine(self, pairs: Sequence[tuple[_Progress, Shortlist]]) -> None:
        asked = [
            (progress, stay, is_over)
            for progress, stays in pairs
            for some, is_over in ((progress.waiting, True), (stays.ongoing, False))
            for stay in some
        ]
        stays = [(progress.query, stay) for progress, stay, _ in asked]
        found = self._faults.run_batch(
            self.finder.find, stays, lambda pair: pair[0].text, list[Event]()
        )
        for (progress, _, _), events in zip(asked, found, strict=True):
            progress.denied += [x for one in events[:1] for x in one.denied if (x.logit or 0) > 0]
        # Where two stays show one event, the better one tells it.
        for (progress, stay, is_over), events in sorted(
            zip(asked, found, strict=True),
            key=lambda pair: -max((event.score for event in pair[1]), default=0),
        ):
            with self._faults.of(progress.query.text):
                events = [with_denied_nearby(event, progress.denied) for event in events]
                events = [event for event in events if is_over or _is_settled(event, stay)]
                if new := _not_yet_told(events, progress):
                    self._pass_on(progress, stay, new)
        for progress, _ in pairs:
            progress.waiting, progress.told = [], progress.told[-_MAX_TOLD:]
            progress.denied = progress.denied[-_MAX_TOLD:]

    def _pass_on(self, progress: _Progress, stay: Candidate, events: list[Event]) -> None:
        events = sorted(events, key=lambda event: -event.score)
        likely = max(_MAX_EVENTS_IF_UNLIKELY, sum(x.score >= self._keep_from for x in events))
        placed = rescored(stay, events[0].score)._replace(trace=None, events=(*events[:likely],))
        if placed.tube.score >= self._keep_from:
            progress.finished.append(placed)
        else:
            progress.weak = sorted([*progress.weak, placed], key=best_first)[:MAX_POSSIBLE]


def _is_settled(event: Event, stay: Candidate) -> bool:
    assert stay.trace
    tube = event.tube
    is_past = tube.end <= stay.trace.watched_s[1] - _SETTLED_S
    return not event.is_unseen and (is_past or tube.end - tube.start >= _PART_S)


def _not_yet_told(events: Sequence[Event], progress: _Progress) -> list[Event]:
    """Leave out what was told before, by an earlier look at this stay or by a stay on top of it."""
    new = []
    for event in events:
        for told in progress.told:
            if not _are_same(told.tube, event.tube, progress.query):
                continue
            if (told.logit or 0) < 0 and event.score > told.score:
                continue  # a near miss that has since become clearer
            if told.tube.missing and told.tube.steps and not event.tube.missing:
                continue  # the step that it lacked has since been seen
            if event.tube.end - told.tube.end < _MIN_REST_S or not _may_go_on(event):
                break
            event = event._replace(tube=event.tube.between(told.tube.end, event.tube.end))
        else:
            new.append(event)
    progress.told += new
    return new


def _may_go_on(event: Event) -> bool:
    return event.logit is None or event.tube.end - event.tube.start >= _PART_S


def _are_same(a: Tube, b: Tube, query: Query) -> bool:
    """After a fall a second track often holds a part of the body, so there a part will do."""
    overlap = box_containment if query.phrases.is_told_by_steps else box_iou
    return overlap_while_together(a, b, overlap) >= _SAME_OVERLAP
