"""Ridge logistic regression of "this candidate is right" on what was measured of it.

Who it is and whether it happened each have a logit, and the weaker one decides.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize

from artstvg_cli.core.arrays import Array, logit, sigmoid, soft_min
from artstvg_cli.evaluation.overlap import right_for
from artstvg_cli.search.whether.calibration import Measurements, VerificationCalibration
from artstvg_cli.training.calibration.cases import Case

_OF_WHO = (
    "first_pass", "behind", "likeness", "verdict", "only_who", "bare", "detected", "crowding",
    "few_views",
)  # fmt: skip
_OF_STEPS = "change", "state_after", "contrasted", "contrast", "action", "amid_others"
_NUMBERS = *_OF_WHO, "bias", *_OF_STEPS, "happened_bias"
_RIDGE = 1.0
_ROUNDS = 3  # which candidates are found depends on the numbers, so they are fitted again
_FALSE_ALARM_COST = 1.5  # in misses: a wrong hit misleads, and a miss is still listed as possible
_BLUR_LOGITS = 0.5  # of each score, so that one close call cannot move the threshold far
_CLEAR_SHARE = 0.5  # of the absent targets that have a candidate are to have no possible tube


def fit(calibration: VerificationCalibration, cases: Sequence[Case]) -> VerificationCalibration:
    """Fit the numbers, and then the two thresholds."""
    for _ in range(_ROUNDS):
        pairs = [
            (x, case.sample) for case in cases for x in case.measured(calibration) if x.was_asked
        ]
        truth = np.array([bool(right_for(x.candidate.tube, sample)) for x, sample in pairs], float)
        measured = [one.measurements for one, _ in pairs]
        calibration = _with_thresholds(_regression(calibration, measured, truth), cases)
    return calibration


class _Terms:
    """Some rows' values [N, F], standardised so that one ridge suits all, and a last term of 1."""

    def __init__(self, rows: Sequence[Any], names: Sequence[str]) -> None:
        x = np.array([[getattr(row, name) for name in names] for row in rows], float)
        self._mean, self._deviation = x.mean(0), x.std(0) + 1e-9
        self.values = np.column_stack([(x - self._mean) / self._deviation, np.ones(len(x))])

    def as_measured(self, weights: Array) -> list[float]:
        """Return the weights and the bias for the values as they are measured."""
        slopes = weights[:-1] / self._deviation
        return [*np.append(slopes, weights[-1] - slopes @ self._mean).round(2).tolist()]


def _regression(
    calibration: VerificationCalibration, measured: Sequence[Measurements], truth: Array
) -> VerificationCalibration:
    unfitted = replace(calibration, **dict.fromkeys(_NUMBERS, 0.0))
    has_steps = np.array([one.happening is not None for one in measured])
    happenings = [one.happening for one in measured if one.happening]
    who, steps = _Terms(measured, _OF_WHO), _Terms(happenings, _OF_STEPS)
    # What the numbers that are set, and not fitted, add to each logit.
    who_set, steps_set = [*map(unfitted.who, measured)], [*map(unfitted.happened, happenings)]
    count = who.values.shape[1]

    def loss(weights: Array) -> float:
        logits = who.values @ weights[:count] + who_set
        happened = steps.values @ weights[count:] + steps_set
        logits[has_steps] = soft_min(logits[has_steps], happened)
        cross_entropy = (np.logaddexp(0, logits) - truth * logits).sum()
        return float(cross_entropy + _RIDGE / 2 * weights @ weights)

    weights = minimize(loss, np.zeros(len(_NUMBERS)), method="L-BFGS-B").x
    values = *who.as_measured(weights[:count]), *steps.as_measured(weights[count:])
    return replace(calibration, **dict(zip(_NUMBERS, values, strict=True)))


def _with_thresholds(
    calibration: VerificationCalibration, cases: Sequence[Case]
) -> VerificationCalibration:
    right, absent = [], []
    for case in cases:
        best = max(
            case.measured(calibration),
            key=lambda x: calibration.logit(x.measurements),
            default=None,
        )
        chance = calibration.score(best.measurements) if best else 0.0
        if case.sample.events:
            right.append(chance if best and right_for(best.candidate.tube, case.sample) else 0.0)
        else:
            absent.append(chance)
    possible_from = round(float(np.quantile([x for x in absent if x], _CLEAR_SHARE)), 2)
    return replace(
        calibration, threshold=_best_threshold(right, absent), possible_from=possible_from
    )


def _best_threshold(right: Sequence[float], absent: Sequence[float]) -> float:
    """The one that finds the most for the fewest false alarms, when the scores are blurred."""
    grid = np.arange(5, 95) / 100

    def share_found(scores: Sequence[float]) -> Array:
        return np.asarray(sigmoid((logit(scores) - logit(grid)[:, None]) / _BLUR_LOGITS).mean(1))

    return float(grid[(share_found(right) - _FALSE_ALARM_COST * share_found(absent)).argmax()])
