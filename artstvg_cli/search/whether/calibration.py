"""From what verification measured of a candidate to the chance that the candidate is right."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from artstvg_cli.core.arrays import sigmoid
from artstvg_cli.core.results import Tube
from artstvg_cli.search.values import DOUBT_LOGITS, both

# The most that `behind` can be for a hit at another time, since a thing can happen more than once.
_MAX_BEHIND_APART = 0.5


class Measurements(NamedTuple):
    """Each is weighted by the field of `VerificationCalibration` that has its name."""

    first_pass: float  # the logit of its first-pass score
    behind: float  # that logit, less a better hit's: see `VerificationCalibration.with_behind`
    likeness: float  # the cosine of its best crops to the sentence
    verdict: float  # the verifier's logit for the whole sentence
    denied: float  # the chance that it shows what the query denies
    wrong_travel: float  # from 0 to 1: how clearly it moves otherwise than was asked
    wrong_kind: float = 0.0  # from 0 to 1: how clearly it is another kind of animal or vehicle
    wrong_scene: float = 0.0  # likewise, how clearly its frame shows another place
    only_who: float = 0.0  # 1 if the sentence has lost its steps, which lowers its `likeness`
    # Those say who it is, and these two whether its steps happened.
    change: float | None = None  # the logit of its weakest change; None if it needs none
    state_after: float = 0.0  # the verifier's least logit for what a step should show, up to 0
    # The same two for each sign of a step that the query denies. An activity has only its verdict.
    denied_steps: tuple[tuple[float | None, float], ...] = ()


_OF_WHO = Measurements._fields[: Measurements._fields.index("change")]


class Occurrence(NamedTuple):
    """One event of a verified candidate, or else all of the candidate."""

    tube: Tube  # it still has the first pass's score
    measurements: Measurements
    is_travel_unknown: bool = False


@dataclass(frozen=True)
class VerificationCalibration:
    """Logistic models of who it is and of whether it happened, and two thresholds on both."""

    # These are fitted by benchmarks/calibrate.py.
    first_pass: float = 0.36
    behind: float = 1.52
    likeness: float = 16.37
    verdict: float = 0.8
    only_who: float = 2.63
    bias: float = -2.7
    change: float = 0.89
    state_after: float = 1.39
    happened_bias: float = -0.54
    threshold: float = 0.42
    possible_from: float = 0.06
    # These are set, not fitted: a hit that shows the opposite of what was asked is no hit.
    denied: float = -5.0
    wrong_travel: float = -5.0
    wrong_kind: float = -4.0
    wrong_scene: float = -3.0

    def logit(self, measurements: Measurements) -> float:
        who = self.bias + sum(getattr(self, name) * getattr(measurements, name) for name in _OF_WHO)
        needed = [-self._denied_logit(*sign) for sign in measurements.denied_steps]
        if measurements.change is not None:
            needed.append(self._happened(measurements.change, measurements.state_after))
        return float(reduce(both, needed, np.array(who)))

    def _denied_logit(self, change: float | None, verdict: float) -> float:
        return verdict if change is None else self._happened(change, verdict) + DOUBT_LOGITS

    def _happened(self, change: float, state_after: float) -> float:
        return self.change * change + self.state_after * state_after + self.happened_bias

    def score(self, measurements: Measurements) -> float:
        return round(float(sigmoid(np.array(self.logit(measurements)))), 4)

    def is_found(self, occurrences: Iterable[Occurrence]) -> bool:
        whole = (one for one in occurrences if not one.tube.missing)
        return any(self.score(one.measurements) >= self.threshold for one in whole)

    def with_behind(self, candidates: Iterable[list[Occurrence]]) -> list[list[Occurrence]]:
        """Fill in `behind` for a query's candidates, which come in the first pass's order.

        The verifier is poor at telling look-alikes apart, so a candidate is marked down by how far
        its first-pass score is behind that of a better one that was found. A candidate that is not
        found marks down no other, and so cannot hide a right one.
        """
        found, filled = list[Occurrence](), []
        for occurrences in candidates:
            filled.append([_with_behind(one, found) for one in occurrences])
            found += [one for one in filled[-1] if self.is_found([one])]
        return filled


def _with_behind(occurrence: Occurrence, found: list[Occurrence]) -> Occurrence:
    behind = 0.0
    for rival in found:
        difference = occurrence.measurements.first_pass - rival.measurements.first_pass
        if not occurrence.tube.is_together_with(rival.tube):
            difference = max(difference, -_MAX_BEHIND_APART)
        behind = min(behind, difference)
    return occurrence._replace(measurements=occurrence.measurements._replace(behind=behind))
