"""Gathers the decisions on one query's candidates into its answer."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from artstvg_cli.core.results import MAX_POSSIBLE, QueryResult, TimedBox, Timeline, Tube
from artstvg_cli.core.tubes import TimelineBuilder
from artstvg_cli.query.embedding import Query
from artstvg_cli.search.subjects import Subjects
from artstvg_cli.search.values import Candidate, Decision, Thresholds, best_first, rescored
from artstvg_cli.search.who.screening import Nearest
from artstvg_cli.video import Footage

_SIGHTING_S = 0.3  # how long a tube of one box lasts
_UNDER_THRESHOLD = 0.01  # far enough that rounding to two places does not hide the difference


class AnswerBuilder:
    def __init__(
        self,
        query: Query,
        thresholds: Thresholds,
        subjects: Subjects,
        has_verifier: bool,
        limit: str,
    ) -> None:
        """`limit` says why a candidate may be left unexamined, for the warning about it."""
        self.query, self.thresholds = query, thresholds
        self._subjects, self._has_verifier, self._limit = subjects, has_verifier, limit
        self._subject_by_key: dict[int, int] = {}
        self._hits: list[Candidate] = []
        self._misses: list[Candidate] = []  # only the best few
        self._unexamined, self._is_travel_unknown = 0, False

    def add(self, decision: Decision) -> list[Tube]:
        """Return the decision's hits with their subjects' numbers, in the order that they end."""
        self._hits += decision.hits
        misses = [*self._misses, *map(self._under_threshold, decision.misses)]
        self._misses = sorted(misses, key=best_first)[:MAX_POSSIBLE]
        self._unexamined += decision.unexamined
        self._is_travel_unknown |= decision.is_travel_unknown
        return [*map(self._with_subject, sorted(decision.hits, key=lambda hit: hit.tube.end))]

    def finish(self, timeline: Timeline) -> QueryResult:
        found = tuple(map(self._with_subject, sorted(self._hits, key=best_first)))
        misses = [*map(self._with_subject, self._misses)]
        return QueryResult(
            self.query.text,
            found,
            best_rejected=misses[0] if misses and not found else None,
            timeline=timeline,
            possible=tuple(tube for tube in misses if tube.score >= self.thresholds.possible),
            warnings=(*self.query.claims.warnings, *self._warnings(found)),
            unexamined=self._unexamined,
        )

    def ruled_out(self, nearest: Nearest, footage: Footage, end_s: float) -> QueryResult:
        """Answer that the video cannot hold the subject. The closest miss is one box."""
        miss, start_s = None, footage.span_s[0]
        if nearest.box:
            box_px = np.round(np.multiply(nearest.box, footage.size_px * 2), 1)
            timed = TimedBox(round(nearest.time_s, 3), tuple(box_px.tolist()))
            until_s = round(max(min(timed.time + _SIGHTING_S, end_s), timed.time + 1e-3), 3)
            miss = Tube(timed.time, until_s, 0.0, (timed,), subject=1)
        timeline = TimelineBuilder()
        timeline.add(np.array([start_s, max(start_s, end_s - 1e-3)]), np.zeros(2))
        warnings = self.query.claims.warnings
        return QueryResult(self.query.text, (), miss, timeline.finish(), warnings=warnings)

    def _under_threshold(self, miss: Candidate) -> Candidate:
        """Cap a miss's score, so that no later filter by score can make it a hit."""
        if miss.tube.score < self.thresholds.found:
            return miss
        return rescored(miss, max(0.0, round(self.thresholds.found - _UNDER_THRESHOLD, 4)))

    def _with_subject(self, candidate: Candidate) -> Tube:
        tube, descriptor, key = candidate
        if key not in self._subject_by_key:
            self._subject_by_key[key] = self._subjects.number(tube, descriptor)
        return replace(tube, subject=self._subject_by_key[key])

    def _warnings(self, found: Sequence[Tube]) -> Iterator[str]:
        """Only verification can honour a denial or a direction, so say where it did not."""
        claims = self.query.claims
        is_unchecked = not self._has_verifier or not all(tube.verified for tube in found)
        which = "hits that are not verified" if self._has_verifier else "without a verifier, hits"
        if claims.denied and is_unchecked:
            yield f'{which} may also show "{claims.denied}"'
        if claims.travel and is_unchecked:
            yield f"{which} may move otherwise than was asked"
        elif self._is_travel_unknown:
            yield "a subject's movement could not be told from the camera's"
        if self._unexamined:
            yield f"{self._unexamined} of its candidates were not verified, {self._limit}"
