"""From what verification measured of a candidate to the chance that the candidate is right."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from artstvg_cli.core.arrays import sigmoid
from artstvg_cli.core.results import Tube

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


class Occurrence(NamedTuple):
    """A verified candidate, or one of the spans into which verification has cut it."""

    tube: Tube  # it still has the first pass's score
    measurements: Measurements
    is_travel_unknown: bool = False


@dataclass(frozen=True)
class VerificationCalibration:
    """A logistic model of the `Measurements`, and the two thresholds on its output."""

    # These are fitted by benchmarks/calibrate.py.
    first_pass: float = 0.43
    behind: float = 1.26
    likeness: float = 21.71
    verdict: float = 0.69
    bias: float = -3.28
    threshold: float = 0.42
    possible_from: float = 0.08
    # These are set, not fitted: a hit that shows the opposite of what was asked is no hit.
    denied: float = -5.0
    wrong_travel: float = -5.0
    wrong_kind: float = -4.0
    wrong_scene: float = -3.0

    def logit(self, measurements: Measurements) -> float:
        terms = (getattr(self, name) * value for name, value in measurements._asdict().items())
        return float(self.bias + sum(terms))

    def score(self, measurements: Measurements) -> float:
        return round(float(sigmoid(np.array(self.logit(measurements)))), 4)

    def is_found(self, occurrences: Iterable[Occurrence]) -> bool:
        return any(self.score(one.measurements) >= self.threshold for one in occurrences)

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
