"""The "whether" stage, in its three forms: without a verifier, at the video's end, and live."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Protocol

from artstvg_cli.core.listener import OnCandidate
from artstvg_cli.query.embedding import Query
from artstvg_cli.search.faults import Faults
from artstvg_cli.search.values import Candidate, Decision, Shortlist, Thresholds, best_first
from artstvg_cli.search.whether.calibration import Occurrence
from artstvg_cli.search.whether.ranking import FIRST_ROUND, MIN_CANDIDATE_SCORE, Ranker, Ranking
from artstvg_cli.search.whether.verification import Verification

_LIVE_FIRST_PASS_THRESHOLD = 0.3  # a live track is ended as soon as a match this good has faded
# While a live search is behind its camera, it verifies `FIRST_ROUND` candidates in this much video.
_LIVE_BUDGET_S = 60.0


class Decider(Protocol):
    """`add` and `finish` take a shortlist for each query, and return a decision for each."""

    thresholds: Thresholds
    has_verifier: bool
    limit: str  # completes the warning that some candidates were not verified

    def add(self, shortlists: Sequence[Shortlist]) -> list[Decision]: ...

    def finish(self, shortlists: Sequence[Shortlist]) -> list[Decision]:
        """Take the last shortlists, and decide all that is still undecided."""


class NoVerification:
    """The first pass's scores are final."""

    has_verifier, limit = False, ""

    def __init__(self, threshold: float, possible_from: float) -> None:
        self.thresholds = Thresholds(threshold, possible_from, first_pass=threshold, keep=threshold)

    def add(self, shortlists: Sequence[Shortlist]) -> list[Decision]:
        return [self._decide(shortlist.finished) for shortlist in shortlists]

    def finish(self, shortlists: Sequence[Shortlist]) -> list[Decision]:
        return [self._decide([*shortlist.finished, *shortlist.weak]) for shortlist in shortlists]

    def _decide(self, candidates: Sequence[Candidate]) -> Decision:
        each = [one for candidate in candidates for one in candidate.each_event()]
        return Decision(
            hits=[one for one in each if one.tube.is_hit(self.thresholds.found)],
            misses=[one for one in each if not one.tube.is_hit(self.thresholds.found)],
        )


class FinalVerification:
    """Waits for the video's end, when it is known which candidates are best, and verifies those."""

    has_verifier = True

    def __init__(
        self,
        queries: Sequence[Query],
        verification: Verification,
        ranker: Ranker,
        limit: float,
        faults: Faults,
        on_candidate: OnCandidate | None = None,
    ) -> None:
        self._queries, self._verification, self._ranker = queries, verification, ranker
        self._max_candidates, self._on_candidate = limit, on_candidate
        self._faults = faults
        self._waiting: list[list[Candidate]] = [[] for _ in queries]
        self.thresholds = _thresholds(ranker, ranker.first_pass_threshold)
        self.limit = "and so are not found"
        if limit < math.inf:
            self.limit += f"; at most {limit} are verified in a video, unless --quality is best"

    def add(self, shortlists: Sequence[Shortlist]) -> list[Decision]:
        frames = self._verification.frames
        for query, waiting, shortlist in zip(self._queries, self._waiting, shortlists, strict=True):
            waiting += shortlist.finished
            likely = (*shortlist.finished, *shortlist.weak[:FIRST_ROUND])
            with self._faults.of(query.text):
                needed = (self._verification.times_needed(query, one) for one in likely)
                frames.hold(chain.from_iterable(needed))
        return [Decision() for _ in shortlists]

    def finish(self, shortlists: Sequence[Shortlist]) -> list[Decision]:
        rankings = [
            Ranking(
                query,
                []
                if last.is_ruled_out
                else sorted([*waiting, *last.finished, *last.weak], key=best_first),
                self._max_candidates,
            )
            for query, waiting, last in zip(self._queries, self._waiting, shortlists, strict=True)
        ]
        tell = self._on_candidate
        one_by_one = bool(tell) and self._verification.frames.can_seek

        def verify(asked: Sequence[tuple[Query, Candidate]]) -> list[list[Occurrence]]:
            return self._faults.run_batch(self._verification.verify, asked, lambda x: x[0].text, [])

        for number, rank in self._ranker.verify(rankings, verify, one_by_one):
            if tell:
                key = number, rankings[number].candidates[rank].key
                tell(key, self._ranker.hits_at(rankings[number], rank))
        return [
            self._faults.run(one.query.text, partial(self._ranker.decide, one), Decision())
            for one in rankings
        ]


class LiveVerification:
    """Verifies each candidate as soon as it ends.

    While the search is behind its camera, only a few are verified, and the first pass is trusted
    for the others.
    """

    has_verifier, limit = True, "as there was no time"

    def __init__(
        self,
        queries: Sequence[Query],
        verification: Verification,
        ranker: Ranker,
        limit: float,
        faults: Faults,
    ) -> None:
        self._queries, self._verification, self._ranker = queries, verification, ranker
        self._max_candidates, self._faults = limit, faults
        self._verified_at_s: list[list[float]] = [[] for _ in queries]  # only the recent times
        self.thresholds = _thresholds(ranker, _LIVE_FIRST_PASS_THRESHOLD)

    def add(self, shortlists: Sequence[Shortlist]) -> list[Decision]:
        return [
            self._faults.run(
                self._queries[n].text, partial(self._decide, n, x.finished), Decision()
            )
            for n, x in enumerate(shortlists)
        ]

    def finish(self, shortlists: Sequence[Shortlist]) -> list[Decision]:
        return [
            decision._replace(misses=[*decision.misses, *self._ranker.unverified(*last.weak)])
            for decision, last in zip(self.add(shortlists), shortlists, strict=True)
        ]

    def _decide(self, number: int, candidates: list[Candidate]) -> Decision:
        if not candidates:
            return Decision()
        is_behind = self._verification.footage.is_behind
        now_s = max(candidate.tube.end for candidate in candidates)
        recent_s = [t for t in self._verified_at_s[number] if t > now_s - _LIVE_BUDGET_S]
        limit = FIRST_ROUND - len(recent_s) if is_behind else self._max_candidates
        ranking = Ranking(self._queries[number], sorted(candidates, key=best_first), limit)
        verified = self._ranker.verify([ranking], self._verification.verify)
        self._verified_at_s[number] = recent_s + [now_s for _ in verified]
        return self._ranker.decide(ranking, trusts_first_pass=is_behind)


def _thresholds(ranker: Ranker, first_pass: float) -> Thresholds:
    first_pass = min(ranker.threshold, first_pass)
    keep = min(first_pass, MIN_CANDIDATE_SCORE)
    return Thresholds(ranker.threshold, ranker.calibration.possible_from, first_pass, keep)
