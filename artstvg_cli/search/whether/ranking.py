"""Which of a query's candidates are verified, and what then becomes of each."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from artstvg_cli.core.arrays import logit, sigmoid
from artstvg_cli.core.request import Request
from artstvg_cli.core.results import Tube
from artstvg_cli.query.embedding import Query
from artstvg_cli.search.values import Candidate, Decision, rescored
from artstvg_cli.search.whether.calibration import Occurrence, VerificationCalibration

# A candidate is too weak to verify under this first-pass score, or this share of the best hit's.
MIN_CANDIDATE_SCORE = 0.25
_MIN_SHARE_OF_BEST = 0.5
# The best few are verified first, since a hit among them spares the weaker ones. They are verified
# down to a lower score, for the sake of a target that is hard to see.
FIRST_ROUND = 3
MIN_FIRST_ROUND_SCORE = 0.03
MAX_CANDIDATES = 1000  # for a query in a video, except at `--quality best`

Verify = Callable[[Sequence[tuple[Query, Candidate]]], list[list[Occurrence]]]


@dataclass
class Ranking:
    """Some of one query's candidates, best first by the first pass."""

    query: Query
    candidates: Sequence[Candidate]
    limit: float  # how many of them may be verified
    # By rank. A candidate whose frames were no longer to be had has no occurrences.
    verified: dict[int, list[Occurrence]] = field(default_factory=dict)


@dataclass(frozen=True)
class Ranker:
    calibration: VerificationCalibration
    first_pass_threshold: float
    request: Request

    @property
    def threshold(self) -> float:
        given = self.request.threshold
        return self.calibration.threshold if given is None else given

    def verify(
        self, rankings: Sequence[Ranking], verify: Verify, one_by_one: bool = False
    ) -> Iterator[tuple[int, int]]:
        """Fill in `verified`, and yield which ranking and rank each time, better ranks first.

        It takes only two rounds, since each may decode the video again.
        """
        for round_limit in FIRST_ROUND, math.inf:
            chosen = [
                (number, rank)
                for number, ranking in enumerate(rankings)
                for rank in self._ranks_to_verify(ranking)
                if rank not in ranking.verified and rank < min(round_limit, ranking.limit)
            ]
            for batch in [[one] for one in chosen] if one_by_one else [chosen]:
                asked = [(rankings[n].query, rankings[n].candidates[rank]) for n, rank in batch]
                for (number, rank), occurrences in zip(batch, verify(asked), strict=True):
                    rankings[number].verified[rank] = occurrences
                    yield number, rank

    def hits_at(self, ranking: Ranking, rank: int) -> list[Tube]:
        """Return a verified candidate's hits. Only the better candidates bear on their scores."""
        scored = map(self._scored, self._occurrences(ranking)[rank])
        return [tube for tube in scored if tube.is_hit(self.threshold)]

    def decide(self, ranking: Ranking, trusts_first_pass: bool = False) -> Decision:
        """A candidate that was not verified is a miss, unless the first pass is trusted."""
        calibration, hits, misses, is_travel_unknown = self.calibration, [], [], False
        for candidate, occurrences in zip(
            ranking.candidates, self._occurrences(ranking), strict=True
        ):
            scored = [] if occurrences else self.unverified(candidate)
            for one in occurrences:
                tube = self._scored(one)
                scored.append(Candidate(tube, candidate.descriptor, candidate.key))
                is_possible = tube.score >= calibration.possible_from
                is_travel_unknown |= one.is_travel_unknown and is_possible
            for part in scored:
                may_be_hit = part.tube.verified or trusts_first_pass
                if may_be_hit and part.tube.is_hit(self.threshold):
                    hits.append(part)
                else:
                    misses.append(part)
        unexamined = sum(not ranking.verified.get(rank) for rank in self._ranks_to_verify(ranking))
        return Decision(hits, misses, unexamined, is_travel_unknown)

    def unverified(self, *candidates: Candidate) -> list[Candidate]:
        """Return their events, with scores that are shifted from one threshold to the other."""
        old, new = logit(np.array([self.first_pass_threshold, self.calibration.threshold]))
        return [
            rescored(one, round(float(sigmoid(logit(np.array(one.tube.score)) - old + new)), 4))
            for candidate in candidates
            for one in candidate.each_event()
        ]

    def _scored(self, occurrence: Occurrence) -> Tube:
        score = self.calibration.score(occurrence.measurements)
        return replace(occurrence.tube, score=score, verified=True)

    def _occurrences(self, ranking: Ranking) -> list[list[Occurrence]]:
        ranks = range(len(ranking.candidates))
        return self.calibration.with_behind(ranking.verified.get(rank, []) for rank in ranks)

    def _ranks_to_verify(self, ranking: Ranking) -> list[int]:
        """Return the ranks of the candidates that matter, given the hits that are known so far."""
        scores = [candidate.tube.score for candidate in ranking.candidates]
        pairs = zip(scores, self._occurrences(ranking), strict=True)
        best_hit = next((score for score, found in pairs if self.calibration.is_found(found)), 0)
        needed = max(MIN_CANDIDATE_SCORE, _MIN_SHARE_OF_BEST * best_hit)
        needed_first = max(MIN_FIRST_ROUND_SCORE, _MIN_SHARE_OF_BEST * max(scores, default=0))
        return [
            rank
            for rank, score in enumerate(scores)
            if score >= (min(needed, needed_first) if rank < FIRST_ROUND else needed)
            or self._passes_given_threshold(rank, ranking.candidates[rank])
        ]

    def _passes_given_threshold(self, rank: int, candidate: Candidate) -> bool:
        """A user's low threshold can make a hit of a weak candidate, and every hit is verified."""
        threshold, top = self.request.threshold, self.request.top
        if threshold is None or (top is not None and rank >= top):
            return False
        return self.unverified(candidate)[0].tube.score >= threshold
