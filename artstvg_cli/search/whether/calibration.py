"""From what verification measured of a candidate to the chance that the candidate is right."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from artstvg_cli.core.arrays import logit, sigmoid, soft_min
from artstvg_cli.core.results import Tube
from artstvg_cli.core.traits import EVIDENCE, packed
from artstvg_cli.search.candidate import DOUBT_LOGITS, Candidate

_ALIKE_LOGITS = 0.5  # two candidates that differ by less in their `words` fit them equally
# The most that `behind` can be for a hit at another time, since a thing can happen more than once.
_MAX_BEHIND_APART = 0.5
# A crop shows the neighbours too, so a yes to a bare noun says no more than this of its own box.
_MAX_BARE_VERDICT = 1.0
_TERMS_APART_LOGITS = 1.0  # two tubes whose weighted measurements differ by this are not alike


class Happening(NamedTuple):
    """The evidence that some steps happened. It is weighted as `Measurements` are."""

    change: float  # the logit of its weakest change
    state_after: float = 0.0  # the verifier's least logit for what a step should show, up to 0
    contrasted: float = 0.0  # 1 if the verifier was asked on both sides of a change. If so:
    contrast: float = 0.0  # how much higher its logit is where the state should hold,
    weak_yes: float = 0.0  # and how far that logit falls short of a clear yes
    thing_unseen: float = 0.0  # 1 if what is picked up or put down was not seen to move
    action: float = 0.0  # the action head's logit, if the video model saw a clip of it
    amid_others: float = 0.0  # its `Candidate.crowding`


class Measurements(NamedTuple):
    """Each is weighted by the field of `VerificationCalibration` that has its name."""

    first_pass: float  # the logit of its first-pass score
    behind: float  # how much worse it fits the words than a hit: see `with_behind`
    likeness: float  # the cosine of its best crops to the sentence; 0 if that is `bare`
    verdict: float  # the verifier's logit for the whole sentence
    denied: float  # the chance that it shows what the query denies
    wrong_travel: float  # from 0 to 1: how clearly it moves otherwise than was asked
    wrong_kind: float = 0.0  # from 0 to 1: how clearly it is another kind of animal or vehicle
    wrong_scene: float = 0.0  # likewise, how clearly its frame shows another place
    only_who: float = 0.0  # 1 if the sentence has lost its steps, which lowers its `likeness`
    # "A person" and "a car" have no words to check. There the detector knows most.
    bare: float = 0.0  # 1 if the sentence is such a bare noun
    detected: float = 0.0  # and if so, how far the detector's logit for it is above a sure one
    # These two are 0 if it is `bare`, as then anyone is right.
    crowding: float = 0.0  # see `Candidate`
    few_views: float = 0.0  # from 0: how far it falls short of being seen several times
    # Those say who it is, and this whether its changes happened. It is None if it needs none.
    happening: Happening | None = None
    # For each sign of a step that the query denies: the same, or for an activity only a verdict.
    denied_steps: tuple[Happening | float, ...] = ()

    def with_verdict(self, verdict: float) -> "Measurements":
        return self._replace(verdict=min(verdict, _MAX_BARE_VERDICT) if self.bare else verdict)

    def by_name(self) -> dict[str, float]:
        named = {name: getattr(self, name) for name in _OF_WHO}
        named |= self.happening._asdict() if self.happening else {}
        return {name: round(float(value), 4) for name, value in named.items()}


_OF_WHO = Measurements._fields[: Measurements._fields.index("happening")]


class Measured(NamedTuple):
    candidate: Candidate  # with the verifier's evidence, and still with the first pass's score
    measurements: Measurements
    was_asked: bool = True  # whether the verifier saw it

    def beside(self, hits: Iterable[Candidate]) -> "Measured":
        """Fill in `behind`."""
        lag = behind(self.candidate, hits)
        return self._replace(measurements=self.measurements._replace(behind=lag))


@dataclass(frozen=True)
class VerificationCalibration:
    """Logistic models of who it is and of whether it happened, and two thresholds on both."""

    # These are fitted by `training/calibration`.
    first_pass: float = 0.25
    behind: float = 1.75
    likeness: float = 23.02
    verdict: float = 0.69
    only_who: float = 3.55
    bare: float = 0.16
    detected: float = 4.27
    crowding: float = -1.26
    few_views: float = -2.66
    bias: float = -2.87
    change: float = 0.97
    state_after: float = 1.34
    contrasted: float = -0.5
    contrast: float = 0.27
    action: float = 0.22
    amid_others: float = -1.82
    happened_bias: float = -0.08
    threshold: float = 0.4
    possible_from: float = 0.05
    # These are set, not fitted: a hit that shows the opposite of what was asked is no hit.
    denied: float = -5.0
    wrong_travel: float = -5.0
    wrong_kind: float = -4.0
    wrong_scene: float = -3.0
    # So are these, as an event needs its evidence, and the labelled sets have few that lack it.
    thing_unseen: float = -5.0
    weak_yes: float = -0.2

    def logit(self, measurements: Measurements) -> float:
        needed = [-self._denied_logit(sign) for sign in measurements.denied_steps]
        if measurements.happening:
            needed.append(self.happened(measurements.happening))
        return float(reduce(soft_min, needed, np.array(self.who(measurements))))

    def who(self, measurements: Measurements) -> float:
        terms = (getattr(self, name) * getattr(measurements, name) for name in _OF_WHO)
        return self.bias + float(sum(terms))

    def _denied_logit(self, sign: Happening | float) -> float:
        return self.happened(sign) + DOUBT_LOGITS if isinstance(sign, Happening) else sign

    def happened(self, happening: Happening) -> float:
        terms = (getattr(self, name) * value for name, value in happening._asdict().items())
        return self.happened_bias + float(sum(terms))

    def described(self, tube: Tube, measurements: Measurements) -> Tube:
        """Return the tube with what was measured of it, by name and as a trait."""
        named = measurements.by_name()
        terms = [getattr(self, x) * named.get(x, 0) for x in (*_OF_WHO, *Happening._fields)]
        named["who"] = round(self.who(measurements), 4)
        if measurements.happening:
            named["happened"] = round(self.happened(measurements.happening), 4)
        trait = packed(np.divide(terms, _TERMS_APART_LOGITS))
        return replace(tube, measured=named, traits=tube.traits | {EVIDENCE: trait})

    def score(self, measurements: Measurements) -> float:
        return round(float(sigmoid(np.array(self.logit(measurements)))), 4)

    def is_found(self, one: Measured) -> bool:
        return not one.candidate.tube.missing and self.score(one.measurements) >= self.threshold

    def with_behind(self, measured: Iterable[Measured]) -> list[Measured]:
        """Fill in `behind` for a query's candidates, which come in the first pass's order.

        The verifier is poor at telling look-alikes apart, so a candidate is marked down by how much
        better an earlier hit fits the query's words. One that is not found marks down no other.
        """
        found, filled = list[Candidate](), []
        for one in measured:
            filled.append(one.beside(found))
            found += [one.candidate] * self.is_found(filled[-1])
        return filled


def behind(one: Candidate, hits: Iterable[Candidate]) -> float:
    """Return 0 or less. That a hit is larger or clearer counts for nothing.

    No candidate loses more by the words than it lags in the first pass as a whole.
    """
    worst = 0.0
    for hit in hits:
        lag = float(logit(one.stay.score) - logit(hit.stay.score))
        lag = max(lag, one.words - hit.words + _ALIKE_LOGITS)
        if lag < worst and hit.visit.subject != one.visit.subject:
            is_together = one.tube.is_together_with(hit.tube)
            worst = min(worst, lag if is_together else max(lag, -_MAX_BEHIND_APART))
    return worst
