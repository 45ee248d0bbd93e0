"""What the decisions on one query's hits say about its other hits.

The kept and rejected tubes are the query's memory. For each trait, a Gaussian process spreads their
verdicts to the tubes that are alike in that trait. The traits are then weighed by how well each
explains the verdicts, so the one in which kept and rejected tubes differ counts most.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Array, logit, ramp, sigmoid, softmax
from artstvg_cli.core.plan import Plan
from artstvg_cli.core.results import Evidence, Learnt, Result, Thresholds, Tube
from artstvg_cli.core.text import clock
from artstvg_cli.core.traits import EVIDENCE, LOOKS, MOTION, PATH, unpacked

MEMORY = 128  # the latest kept tubes that are learnt from, and as many rejected ones
_KEPT_LOGITS = 3.0  # a kept tube's twin gains about this much
_REJECTED_LOGITS = 3.5  # and a rejected one's ends up about this far under even odds
_NOISE = 0.15  # the share of a verdict that is about that one tube alone
_STRANGERS = 0.25  # any two tubes may be this alike, and many such would add up to a lesson
_MIN_MOVE_LOGITS = 0.25
_NAMED_DECISIONS = 3  # in a moved tube's evidence, at most,
_MIN_NAMED_SHARE = 0.3  # and only those with this share of the strongest one's pull
# How much each trait is expected to matter, before any decision.
_PRIOR = {LOOKS: 1.0, MOTION: 0.5, PATH: 0.2, EVIDENCE: 0.05}
_UNDESCRIBED_LOOKS_PRIOR = 0.05  # "someone slips" is not about who
_WORDS = {
    LOOKS: "looks like",
    MOTION: "moves like",
    PATH: "moves like",
    EVIDENCE: "has the same evidence as",
}


class Taught(NamedTuple):
    """One decision, and the tube that it is on."""

    id: str
    is_kept: bool
    tube: Tube
    video: str  # its file's name

    def evidence(self, trait: str, likeness: float) -> Evidence:
        verdict = "kept" if self.is_kept else "rejected"
        text = f"{_WORDS[trait]} the {verdict} hit at {clock(self.tube.start)} in {self.video}"
        return Evidence(text, round(likeness if self.is_kept else 1 - likeness, 4))


class _Process:
    """The regression on one trait. A tube that lacks the trait is like no other."""

    def __init__(self, trait: str, memory: Sequence[Tube], shifts: Array) -> None:
        self._trait = trait
        self._width = max(len(unpacked(x.traits.get(trait, ""))) for x in memory)
        self._vectors, self._has = self._table(memory)
        covariance = self.likeness(memory)
        np.fill_diagonal(covariance, 1 + _NOISE)
        variances, axes = np.linalg.eigh(covariance)
        variances = variances.clip(min=_NOISE)  # leaving out the strangers can take some under it
        self.weights = axes @ (shifts @ axes / variances)
        misfit = shifts @ self.weights / np.square(shifts).mean()
        self.log_likelihood = float(-(misfit + np.log(variances).sum()) / 2)

    def likeness(self, tubes: Sequence[Tube]) -> Array:
        """[N, M] from 0 to 1: how like each remembered tube each of these is."""
        (a, has), b = self._table(tubes), self._vectors
        squared = np.square(a).sum(1)[:, None] + np.square(b).sum(1) - 2 * a @ b.T
        alike = ramp(np.exp(-squared.clip(min=0)), (_STRANGERS, 1))
        return np.asarray(alike * np.outer(has, self._has), float)

    def _table(self, tubes: Sequence[Tube]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        table, has = np.zeros((len(tubes), self._width), np.float32), np.zeros(len(tubes), bool)
        for row, tube in enumerate(tubes):
            if 0 < len(vector := unpacked(tube.traits.get(self._trait, ""))) == self._width:
                table[row], has[row] = vector, True
        return table, has


class Lesson:
    def __init__(self, decided: Sequence[Taught], plan: Plan | None) -> None:
        """`decided` come with the latest last."""
        usable = [x for x in decided if x.tube.traits]
        by_verdict = ([x for x in usable if x.is_kept is kept][-MEMORY:] for kept in (True, False))
        self._memory = [*chain.from_iterable(by_verdict)]
        tubes = [untaught(x.tube) for x in self._memory]
        self._is_kept = np.array([x.is_kept for x in self._memory], bool)
        too_high = logit([tube.score for tube in tubes]).clip(0, _REJECTED_LOGITS)
        shifts = np.where(self._is_kept, _KEPT_LOGITS, -_REJECTED_LOGITS - too_high)
        self._processes = {
            trait: _Process(trait, tubes, shifts)
            for trait in _PRIOR
            if any(trait in tube.traits for tube in tubes)
        }
        # To look alike is no proof that something happened, nor to move alike of who it is. So a
        # trait raises a tube no higher than the measured logit that is named here.
        prior, self._limits = _PRIOR, {LOOKS: "happened", MOTION: "who", PATH: "who"}
        if _is_about_anyone(plan):
            prior = _PRIOR | {LOOKS: _UNDESCRIBED_LOOKS_PRIOR}
            # A clip can show an activity, which "who" then covers too. A box's path cannot.
            del self._limits[MOTION]
        beliefs = [np.log(prior[name]) + x.log_likelihood for name, x in self._processes.items()]
        shares = softmax(np.array(beliefs)).tolist() if beliefs else []
        self.shares = dict(zip(self._processes, shares, strict=True))  # by trait; they sum to 1

    def applied(self, tubes: Sequence[Tube], thresholds: Thresholds) -> list[Tube]:
        """Return tubes that no lesson has moved yet, with their new scores."""
        if not (self._processes and tubes):
            return [*tubes]
        traits = [*self._processes]
        likeness = np.stack([x.likeness(tubes) for x in self._processes.values()], 1)  # [N, T, M]
        pulls = likeness * [self.shares[name] * x.weights for name, x in self._processes.items()]
        moves, before = pulls.sum(2), logit([tube.score for tube in tubes])
        for trait, its_moves in zip(traits, moves.T, strict=True):
            if name := self._limits.get(trait):
                limit = np.array([tube.measured.get(name, np.inf) for tube in tubes])
                np.minimum(its_moves, (limit - before).clip(min=0), out=its_moves)
        moved = [*tubes]
        for row in np.flatnonzero(np.abs(moves.sum(1)) >= _MIN_MOVE_LOGITS).tolist():
            move = moves[row].sum()
            # A regression may give a kept tube a negative weight. That explains nothing to anyone.
            toward = np.sign(move) * pulls[row] * (self._is_kept == (move > 0))  # [T, M]
            if named := self._named(toward, likeness[row]):
                tube, score = tubes[row], round(float(sigmoid(before[row] + move)), 4)
                moved[row] = replace(
                    tube,
                    score=score if thresholds.allow(tube) else min(score, thresholds.cap),
                    evidence=(*tube.evidence, *named.values()),
                    learnt=Learnt(tube.score, tuple(named)),
                )
        return moved

    def _named(self, pulls: Array, likeness: Array) -> dict[str, Evidence]:
        """From one tube's [T, M] to the decisions that moved it most, by their ids."""
        by_decision, traits, named = pulls.sum(0), [*self._processes], {}
        for number in np.argsort(-by_decision, kind="stable")[:_NAMED_DECISIONS]:
            if by_decision[number] > max(0, _MIN_NAMED_SHARE * by_decision.max()):
                one, trait = self._memory[number], pulls[:, number].argmax()
                named[one.id] = one.evidence(traits[trait], float(likeness[trait, number]))
        return named


class Teacher(Protocol):
    """The decisions that a search is given."""

    def lesson_for(self, query: str) -> Lesson | None: ...

    def ranked(self, result: Result) -> Result: ...


def untaught(tube: Tube) -> Tube:
    """Return a tube as its search found it."""
    if not tube.learnt:
        return tube
    own = tube.evidence[: len(tube.evidence) - len(tube.learnt.decisions)]
    return replace(tube, score=tube.learnt.score_before, evidence=own, learnt=None)


def _is_about_anyone(plan: Plan | None) -> bool:
    """Whether a query says what is done, and nothing of how its subject looks."""
    return bool(
        plan and plan.steps and not any(x.adjectives or x.attributes for x in plan.subjects)
    )
