"""Gathers the decisions on one query's candidates into its answer."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from artstvg_cli.core.boxes import box_iou
from artstvg_cli.core.questions import with_answer
from artstvg_cli.core.results import MAX_POSSIBLE, Evidence, QueryResult, Timeline, Tube
from artstvg_cli.core.tubes import TimelineBuilder, overlap_while_together
from artstvg_cli.query.embedding import Query
from artstvg_cli.search.subjects import Subjects
from artstvg_cli.search.values import Candidate, Decision, Thresholds, best_first, rescored
from artstvg_cli.search.who.screening import Nearest
from artstvg_cli.video import Footage

_UNDER_THRESHOLD = 0.01  # far enough that rounding to two places does not hide the difference
_SAME_TUBE_IOU = 0.5  # two alternatives that find such boxes have found one thing


class AnswerBuilder:
    """A query's alternatives are searched apart, and are joined here."""

    def __init__(
        self,
        alternatives: Sequence[Query],
        thresholds: Thresholds,
        subjects: Subjects,
        has_verifier: bool,
        limit: str,
    ) -> None:
        """`limit` says why a candidate may be left unexamined, for the warning about it."""
        self.alternatives, self.query, self.thresholds = alternatives, alternatives[0], thresholds
        self._subjects, self._has_verifier, self._limit = subjects, has_verifier, limit
        self._has_part = any(query.owner for query in alternatives)
        self._subject_by_key: dict[int, int] = {}
        self._hits: list[Candidate] = []
        self._misses: list[Candidate] = []  # only the best few
        self._unexamined, self._is_travel_unknown = 0, False

    def add(self, decisions: Sequence[Decision]) -> list[Tube]:
        """Take a decision for each alternative. Returns the new hits, by their ends."""
        known = len(self._hits)
        hits = sorted(self._own(x.hits for x in decisions), key=best_first)
        if self._has_part:  # an owner that is seen briefly must not cut its part's tube short
            hits.sort(key=lambda hit: hit.tube.start - hit.tube.end)
        self._add_unless_known(self._hits, hits)
        misses = [
            *self._misses,
            *map(self._under_threshold, self._own(x.misses for x in decisions)),
        ]
        self._add_unless_known(listed := [*self._hits], sorted(misses, key=best_first))
        self._misses = listed[len(self._hits) :][:MAX_POSSIBLE]
        self._unexamined += sum(decision.unexamined for decision in decisions)
        self._is_travel_unknown |= any(decision.is_travel_unknown for decision in decisions)
        return [*map(self._with_subject, sorted(self._hits[known:], key=lambda hit: hit.tube.end))]

    def finish(self, timelines: Sequence[Timeline]) -> QueryResult:
        found = tuple(map(self._with_subject, sorted(self._hits, key=best_first)))
        misses = [*map(self._with_subject, self._misses)]
        scores = map(max, zip(*(timeline.scores for timeline in timelines), strict=True))
        result = QueryResult(
            self.query.text,
            found,
            best_rejected=misses[0] if misses and not found else None,
            timeline=replace(timelines[0], scores=tuple(scores)),
            possible=tuple(tube for tube in misses if tube.score >= self.thresholds.possible),
            warnings=(*self.query.warnings, *self._warnings(found)),
            unexamined=self._unexamined,
            plan=self.query.plan,
        )
        return with_answer(result)

    def failed(self, error: str) -> QueryResult:
        """Answer that the search failed. A live search may have told of some hits by then."""
        found = tuple(hit.tube for hit in sorted(self._hits, key=best_first))
        return QueryResult(self.query.text, found, plan=self.query.plan, error=error)

    def ruled_out(self, nearest: Nearest, footage: Footage, end_s: float) -> QueryResult:
        """Answer that the video cannot hold the subject. The closest miss is one box."""
        query, start_s = self.query, footage.span_s[0]
        miss = nearest.tube(footage.size_px, end_s)
        timeline = TimelineBuilder()
        timeline.add(np.array([start_s, max(start_s, end_s - 1e-3)]), np.zeros(2))
        result = QueryResult(query.text, (), miss, timeline.finish(), warnings=query.warnings)
        return with_answer(replace(result, plan=query.plan))

    def _own(self, by_alternative: Iterable[Sequence[Candidate]]) -> Iterator[Candidate]:
        """Make the keys unique among the alternatives, and give unverified tubes their evidence."""
        for number, candidates in enumerate(by_alternative):
            query = self.alternatives[number]
            for tube, descriptor, key, *_, subject_score in candidates:
                if not tube.verified:
                    text = query.phrases.sentence if query.plan else query.text
                    whole = Evidence(text, tube.score if subject_score is None else subject_score)
                    tube = replace(tube, evidence=(whole, *tube.evidence))
                yield Candidate(tube, descriptor, key * len(self.alternatives) + number)

    def _add_unless_known(self, known: list[Candidate], new: Iterable[Candidate]) -> None:
        """Add each in turn, unless it is there already.

        "A car or a van" can find one vehicle twice, and two owners can both be given one hat.
        """
        count, is_part = len(self.alternatives), self._has_part
        for one in new:
            others = (x for x in known if is_part or (x.key - one.key) % count)
            if (count == 1 and not is_part) or not any(_are_same(one.tube, x.tube) for x in others):
                known.append(one)

    def _under_threshold(self, miss: Candidate) -> Candidate:
        """Cap a miss's score, so that no later filter by score can make it a hit."""
        tube, cap = miss.tube, max(0.0, round(self.thresholds.found - _UNDER_THRESHOLD, 4))
        if tube.missing:  # scaled and not clipped, so that such misses keep their order
            return rescored(miss, round(tube.score * cap, 4) if cap else tube.score)
        return miss if tube.score < self.thresholds.found else rescored(miss, cap)

    def _with_subject(self, candidate: Candidate) -> Tube:
        tube, descriptor, key, *_ = candidate
        if key not in self._subject_by_key:
            self._subject_by_key[key] = self._subjects.number(tube, descriptor)
        return replace(tube, subject=self._subject_by_key[key])

    def _warnings(self, found: Sequence[Tube]) -> Iterator[str]:
        """Only verification can honour some parts of a plan, so say where it did not."""
        phrases = self.query.phrases
        is_unchecked = not self._has_verifier or not all(tube.verified for tube in found)
        which = "hits that are not verified" if self._has_verifier else "without a verifier, hits"
        if is_unchecked:
            yield from (f'{which} may also show "{denied}"' for denied in phrases.denied)
        if phrases.scene and is_unchecked:
            yield f'{which} may be anywhere, and not only in "{phrases.scene}"'
        if self.query.owner and is_unchecked and self._has_verifier:
            yield f"{which} have their box on the owner, and not on the part"
        if self._is_travel_unknown:
            yield "a subject's movement could not be told from the camera's"
        if self._unexamined:
            yield f"{self._unexamined} of its candidates were not verified, {self._limit}"


def _are_same(a: Tube, b: Tube) -> bool:
    return overlap_while_together(a, b, box_iou) >= _SAME_TUBE_IOU
