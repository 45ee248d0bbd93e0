"""A candidate is the one value that passes from each stage of a search to the next."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from artstvg_cli.core.arrays import Array, logit, sigmoid, soft_min
from artstvg_cli.core.results import MAX_POSSIBLE, Evidence, Other, Tube
from artstvg_cli.core.tubes import hull_of
from artstvg_cli.index.visit import Visit
from artstvg_cli.query.embedding import Query
from artstvg_cli.steps.company import Company
from artstvg_cli.steps.kind import Carried, Claim

_WRONG_TRAVEL_LOGITS = -5.0
_SMALLEST_CROWD = 8
DOUBT_LOGITS = 1.0  # a change that is nearly clear enough to be found already refutes its denial
MIN_CLAIMED_LOGIT = -2.0  # a change that is less clear did not happen, whatever the verifier says


@dataclass(frozen=True, eq=False)
class Candidate:
    """One visit, or one event in it, as one of a query's alternatives sees it."""

    alternative: int  # its number among all those of the search
    query: Query
    visit: Visit
    stay: Tube  # all of the visit, with the score for who it is
    tube: Tube  # what would be reported, with its score so far
    # From "who".
    beside: Array  # [sightings] from 0 to 1: how near it is to the thing that it approaches
    detected: float  # the detector's logit for the query's noun
    words: float  # in logits, what the query's words add to its bare noun
    is_whole_visit: bool = True  # for an activity, the stay may be only a part of its visit
    company: Company | None = None  # if the query has further participants, or carries a thing
    # From "when".
    change: float | None = (
        None  # how clearly its changes were seen, as a logit; None if it needs none
    )
    wrong_travel: float | None = 0.0  # from 0 to 1: how clearly it moves otherwise; None if unknown
    action: float | None = None  # the action head's least logit for its steps, if any was watched
    members: tuple[
        int, ...
    ] = ()  # the visits that take part with it; `tube.others` has their boxes
    claims: tuple[Claim, ...] = ()
    carried: tuple[Carried, ...] = ()
    denied: "tuple[Candidate, ...]" = ()  # the signs that its subject did what the query denies
    # From "whether".
    is_hit: bool = False
    is_subject: bool = False  # whether it is who was asked for, whatever it does
    is_unexamined: bool = False  # whether it should have been verified, and was not

    @property
    def key(self) -> tuple[int, int, float]:
        """Names its stay, while the search is on."""
        return self.alternative, self.visit.id, self.stay.start

    @property
    def is_unseen(self) -> bool:
        """Whether it is only a stay, in which the steps were not found."""
        return bool(self.tube.missing and not self.tube.steps)

    @property
    def crowding(self) -> float:
        """From 0. Each of the others is a chance of a look-alike, or of a slip of the tracker."""
        return math.log(max(1, self.visit.crowd / _SMALLEST_CROWD))

    @cached_property
    def shown(self) -> Tube:
        """What the query's sentence describes. That is the subject, or a group in its activity."""
        return hull_of(self.tube) if self.members and self.change is None else self.stay

    @property
    def denial_text(self) -> str:
        return "not " + " and ".join(step.text for step in self.tube.steps)

    def with_others(self, others: Iterable[Other]) -> "Candidate":
        """Add participants to its tube. Its bystanders are then those of the whole group."""
        tube = replace(self.tube, others=(*self.tube.others, *others))
        if self.company and tube.others:
            tube = replace(tube, bystanders=self.company.bystanders(hull_of(tube), self.members))
        return replace(self, tube=tube)

    def with_score(self, score: float) -> "Candidate":
        return replace(self, tube=replace(self.tube, score=round(float(score), 4)))

    def with_steps_scored(self) -> "Candidate":
        """Give it its first-pass score, which joins who and when."""
        who = logit(self.stay.score) + _WRONG_TRAVEL_LOGITS * (self.wrong_travel or 0)
        return self.with_score(
            float(sigmoid(who if self.change is None else soft_min(who, self.change)))
        )

    def unverified(self) -> "Candidate":
        """Return it as it is scored if no verifier judges it, or the signs of a denied change."""
        text = self.query.phrases.sentence if self.query.plan else self.query.text
        evidence, score = [Evidence(text, self.stay.score), *self.tube.evidence], self.tube.score
        if changes := [sign for sign in self.denied if sign.change is not None]:
            sign = max(changes, key=lambda sign: sign.change or 0)
            not_so = -(sign.change or 0) - DOUBT_LOGITS
            score = float(sigmoid(soft_min(logit(score), not_so)))
            evidence.append(Evidence(sign.denial_text, round(float(sigmoid(not_so)), 4)))
        return replace(self, tube=replace(self.tube, evidence=tuple(evidence))).with_score(score)


def best_first(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda one: (-one.tube.score, one.tube.start))


def without_weak(candidates: Iterable[Candidate], keep_from: float) -> list[Candidate]:
    """Keep one alternative's candidates that have this score, and the best few of the others."""
    ranked = best_first(candidates)
    return ranked[: sum(one.tube.score >= keep_from for one in ranked) + MAX_POSSIBLE]
