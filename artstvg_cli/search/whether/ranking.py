"""Which of a query's candidates are verified, and what then becomes of each."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from artstvg_cli.core.arrays import logit, sigmoid
from artstvg_cli.core.request import Request
from artstvg_cli.search.candidate import Candidate
from artstvg_cli.search.whether.calibration import (
    Happening,
    Measured,
    Measurements,
    VerificationCalibration,
    behind,
)
from artstvg_cli.search.whether.happening import at_best, without_verdicts

MIN_CANDIDATE_SCORE = 0.25  # a candidate with a lower first-pass score is too weak to verify
_HOPELESS_LOGITS = -5.0  # and so is one that loses this much to a hit
# The best few are verified first, since a hit among them spares some others. They are verified down
# to a lower score, or this share of the best one, for the sake of a target that is hard to see.
FIRST_ROUND = 3
MIN_FIRST_ROUND_SCORE, _MIN_SHARE_OF_BEST = 0.03, 0.5
_CLEAR_YES_LOGIT = 3.0
MAX_CANDIDATES = 1000  # for a query in a video, except at `--quality best`


@dataclass
class Ranking:
    """Some of one alternative's candidates, best first by the first pass."""

    candidates: list[Candidate]
    limit: float  # how many of them may be verified
    calibration: VerificationCalibration
    first_pass_threshold: float
    request: Request
    # By rank. It is None for a candidate whose frames were no longer to be had.
    verified: dict[int, Measured | None] = field(default_factory=dict)

    @property
    def threshold(self) -> float:
        given = self.request.threshold
        return self.calibration.threshold if given is None else given

    def due(self) -> list[int]:
        """Return the ranks that matter, given the hits so far, and have not been verified."""
        hits = [x.candidate for x in self.measured().values() if self.calibration.is_found(x)]
        best = max((one.tube.score for one in self.candidates[:1]), default=0)
        needed_first = max(MIN_FIRST_ROUND_SCORE, _MIN_SHARE_OF_BEST * best)

        def matters(rank: int, one: Candidate) -> bool:
            needed = min(MIN_CANDIDATE_SCORE, needed_first if rank < FIRST_ROUND else 1)
            lost = self.calibration.behind * behind(one, hits)
            is_hopeful = one.tube.score >= needed and lost > _HOPELESS_LOGITS
            is_hopeful = is_hopeful and self._could_have_happened(at_best(one), rank < FIRST_ROUND)
            return is_hopeful or self._passes_given_threshold(rank, one)

        unverified = (x for x in enumerate(self.candidates) if not self.verified.get(x[0]))
        return [rank for rank, one in unverified if matters(rank, one)]

    def is_worth_asking(self, so_far: Measurements, is_among_best: bool = False) -> bool:
        """Whether a clear yes from the verifier would make a hit. With no limit, all are asked.

        The best few need not look like the subject, for the sake of a target that is hard to see.
        """
        who = self.calibration.who(so_far.with_verdict(_CLEAR_YES_LOGIT))
        needed = min(self.threshold, self.calibration.threshold)
        could_be = is_among_best or self.limit == math.inf or bool(sigmoid(who) >= needed)
        return could_be and self._could_have_happened(so_far.happening, is_among_best)

    def _could_have_happened(self, evidence: Happening | None, is_among_best: bool) -> bool:
        """Whether this evidence allows a hit. For the best few, a possible tube is enough."""
        if self.limit == math.inf or not evidence:
            return True
        calibration = self.calibration
        needed = calibration.possible_from if is_among_best else calibration.threshold
        return bool(sigmoid(calibration.happened(evidence)) >= min(needed, self.threshold))

    def decide(self, trusts_first_pass: bool = False) -> list[Candidate]:
        """A candidate that was not verified is a miss, unless the first pass is trusted."""
        measured, due, decided = self.measured(), set(self.due()), []
        for rank, one in enumerate(self.candidates):
            one = self._scored(measured[rank]) if rank in measured else self._unverified(one)
            is_judged = measured[rank].was_asked if rank in measured else trusts_first_pass
            is_hit = one.tube.is_hit(self.threshold) and is_judged
            decided.append(replace(one, is_hit=is_hit, is_unexamined=rank in due))
        return decided

    def preview(self, key: object) -> list[Candidate]:
        """Return the verified candidates of one stay, as they stand beside the hits so far."""
        known = [*filter(None, self.verified.values())]
        hits = [x.candidate for x in known if self.calibration.is_found(x)]
        its = (one.beside(hits) for one in known if one.candidate.key == key)
        return [
            replace(one, is_hit=one.tube.is_hit(self.threshold)) for one in map(self._scored, its)
        ]

    def measured(self) -> dict[int, Measured]:
        known = {rank: x for rank, x in sorted(self.verified.items()) if x}
        return dict(zip(known, self.calibration.with_behind(known.values()), strict=True))

    def _scored(self, measured: Measured) -> Candidate:
        one = measured.candidate.with_score(self.calibration.score(measured.measurements))
        tube = self.calibration.described(one.tube, measured.measurements)
        tube = replace(tube, verified=measured.was_asked)
        is_subject = self.calibration.who(measured.measurements) >= logit(self.threshold)
        return replace(one, tube=tube, is_subject=bool(is_subject))

    def _unverified(self, one: Candidate) -> Candidate:
        """Its score is shifted from the first pass's threshold to verification's.

        A crowd and the video model lower it as they do a verified one's, which it would otherwise
        outrank.
        """
        shift = logit(self.calibration.threshold) - logit(self.first_pass_threshold)
        shift += self.calibration.crowding * one.crowding * (not one.query.phrases.is_bare)
        one = replace(one.unverified(), is_subject=one.stay.score >= self.first_pass_threshold)
        happened = self.calibration.happened(x) if (x := without_verdicts(one)) else math.inf
        return one.with_score(float(sigmoid(np.minimum(logit(one.tube.score) + shift, happened))))

    def _passes_given_threshold(self, rank: int, one: Candidate) -> bool:
        """A user's low threshold can make a hit of a weak candidate, and every hit is verified."""
        threshold, top = self.request.threshold, self.request.top
        if threshold is None or (top is not None and rank >= top):
            return False
        return self._unverified(one).tube.score >= threshold
