"""Gathers the decided candidates of one query into its answer for each file."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from artstvg_cli.core.lesson import Lesson
from artstvg_cli.core.questions import answers_by_file
from artstvg_cli.core.results import (
    MAX_POSSIBLE,
    MAX_RESERVE,
    QueryResult,
    Thresholds,
    Timeline,
    Tube,
)
from artstvg_cli.core.tubes import TimelineBuilder, are_same
from artstvg_cli.query.embedding import Query
from artstvg_cli.search.candidate import Candidate, best_first
from artstvg_cli.search.traits import with_traits
from artstvg_cli.video import Recording

_MIN_RESERVE_SCORE = 0.02  # no decision could lift a weaker miss to a hit


class AnswerBuilder:
    """A query's alternatives are searched apart, and are joined here."""

    def __init__(
        self,
        alternatives: Sequence[Query],
        thresholds: Thresholds,
        limit: str | None,
        lesson: Lesson | None = None,
    ) -> None:
        """`limit` says why a candidate may be left unexamined. With no verifier it is None.

        A `lesson` changes only which tubes are announced. The whole answer is ranked by it later.
        """
        self.alternatives, self.query = alternatives, alternatives[0]
        self._thresholds, self._limit, self._lesson = thresholds, limit, lesson
        self._has_part = any(query.owner for query in alternatives)
        self._has_group = any(query.companions for query in alternatives)
        self._is_count = bool(self.query.plan and self.query.plan.asks == "count")
        self._hits: list[Tube] = []
        self._misses: list[Tube] = []  # the possible ones, or else the best few; best first
        self._reserve: list[Tube] = []  # the next best
        # The misses that show the right subject, whose change was not seen.
        self._of_subjects: set[Tube] = set()
        self._unexamined, self._is_travel_unknown = 0, False

    def add(self, decided: Sequence[Candidate]) -> list[Tube]:
        """Return the new hits, by their ends."""
        known, possible_from = len(self._hits), self._thresholds.possible
        hits = [with_traits(one) for one in best_first(decided) if one.is_hit]
        if self._has_part:  # an owner that is seen briefly must not cut its part's tube short
            hits.sort(key=lambda tube: tube.start - tube.end)
        self._hits += self._new(hits, self._hits)
        missed = {self._capped(with_traits(one)): one for one in decided if not one.is_hit}
        self._of_subjects |= {
            tube for tube, one in missed.items() if one.is_subject and one.query.phrases.has_changes
        }
        every = sorted([*self._misses, *self._reserve, *missed], key=self._order)
        misses = self._new(every, self._hits)
        # A count says how many more there may be, so it lists them all.
        possible = self._is_count * sum(tube.score >= possible_from for tube in misses)
        self._misses = misses[: max(possible, MAX_POSSIBLE)]
        rest = (x for x in misses[len(self._misses) :] if _could_rise(x))
        self._reserve = [*islice(rest, MAX_RESERVE)]
        self._of_subjects &= {*self._misses}
        self._unexamined += sum(one.is_unexamined for one in decided)
        unknown = (one.tube for one in decided if one.wrong_travel is None and one.tube.verified)
        self._is_travel_unknown |= any(tube.score >= possible_from for tube in unknown)
        new = self._hits[known:]
        if self._lesson:
            moved = self._lesson.applied([*new, *filter(missed.get, misses)], self._thresholds)
            new = [tube for tube in moved if self._thresholds.is_hit(tube)]
        return sorted(new, key=lambda tube: tube.end)

    def finish(
        self, recording: Recording, timelines: Sequence[Timeline | None], error: str | None = None
    ) -> list[QueryResult]:
        """With an `error`, the search failed. A live one may have reported some hits by then."""
        found = tuple(sorted(self._hits, key=lambda tube: (-tube.score, tube.start)))
        misses, query = [] if error else self._misses, self.query
        # With nothing else to show, people can at least check what the right subject did.
        unsure = () if found or self._is_count else self._of_subjects
        possible = tuple(x for x in misses if x.score >= self._thresholds.possible or x in unsure)
        closest = misses[0] if misses and not found else None
        rest = () if error else (*misses, *self._reserve)
        whole = QueryResult(
            query.text,
            found,
            best_rejected=closest,
            possible=possible,
            warnings=() if error else (*query.warnings, *self._warnings(found)),
            unexamined=self._unexamined,
            plan=query.plan,
            error=error,
            reserve=tuple(x for x in rest if _could_rise(x) and x not in (closest, *possible)),
            thresholds=self._thresholds,
        )
        by_file = answers_by_file(whole, recording.split, len(recording.files))
        return [
            replace(x, timeline=timeline) for x, timeline in zip(by_file, timelines, strict=True)
        ]

    def ruled_out(self, recording: Recording, miss: Tube | None) -> list[QueryResult]:
        """Answer that the recording cannot hold the subject. Its closest miss is one box."""
        timelines, start_s = [], recording.files[0].span_s[0]
        for coverage in recording.coverages:
            timeline = TimelineBuilder()
            timeline.add(np.array([start_s, max(start_s, coverage.end_s - 1e-3)]), np.zeros(2))
            timelines.append(timeline.finish())
        self._hits, self._misses, self._reserve = [], [miss] if miss else [], []
        self._unexamined = 0
        return [replace(x, warnings=self.query.warnings) for x in self.finish(recording, timelines)]

    def _order(self, miss: Tube) -> tuple[bool, float, float]:
        is_listed = miss.score >= self._thresholds.possible or miss in self._of_subjects
        return not is_listed, -miss.score, miss.start

    def _new(self, tubes: Sequence[Tube], known: Sequence[Tube]) -> list[Tube]:
        """Two alternatives can find one vehicle, and two owners can both be given one hat.

        A group is found from each of its members.
        """
        if len(self.alternatives) == 1 and not (self._has_part or self._has_group):
            return [*tubes]
        new: list[Tube] = []
        for tube in tubes:
            taken = (x for one in (*known, *new) for x in (one, *map(one.of_other, one.others)))
            if not any(are_same(tube, other) for other in taken):
                new.append(tube)
        return new

    def _capped(self, miss: Tube) -> Tube:
        cap = self._thresholds.cap
        if miss.missing:  # scaled and not clipped, so that such misses keep their order
            return replace(miss, score=round(miss.score * cap, 4) if cap else miss.score)
        return miss if miss.score < self._thresholds.found else replace(miss, score=cap)

    def _warnings(self, found: Sequence[Tube]) -> Iterator[str]:
        """Only verification can honour some parts of a plan, so say where it did not."""
        phrases, has_verifier = self.query.phrases, self._limit is not None
        is_unchecked = not has_verifier or not all(tube.verified for tube in found)
        which = "hits that are not verified" if has_verifier else "without a verifier, hits"
        if is_unchecked:
            yield from (f'{which} may also show "{denied}"' for denied in phrases.denied)
        if not has_verifier:
            watched = ((x.step, x.kind.action) for x in phrases.steps if x.kind.reach)
            meetings = (step for step, action in watched if step and action and action.names)
            yield from (f'without a verifier, "{x.text}" is only possible' for x in meetings)
        if phrases.scene and is_unchecked:
            yield f'{which} may be anywhere, and not only in "{phrases.scene}"'
        if self.query.owner and is_unchecked and has_verifier:
            yield f"{which} have their box on the owner, and not on the part"
        if self._is_travel_unknown:
            yield "a subject's movement could not be told from the camera's"
        if self._unexamined:
            yield f"{self._unexamined} of its candidates were not verified, {self._limit}"


def _could_rise(miss: Tube) -> bool:
    return miss.score >= _MIN_RESERVE_SCORE and not miss.missing
