"""Ridge logistic regression of "this candidate is right" on what was measured of it.

Who it is and whether it happened are fitted apart, since they need different footage: many kinds of
subject for the first, and many chances of a false event for the second.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize

from artstvg_cli.core.arrays import Array, logit, sigmoid, soft_min
from artstvg_cli.evaluation.overlap import right_for
from artstvg_cli.search.whether.calibration import Happening, Measurements, VerificationCalibration
from artstvg_cli.training.calibration.cases import Case

_OF_WHO = "first_pass", "behind", "likeness", "verdict", "only_who", "bare", "detected"
_OF_STEPS = Happening._fields
_RIDGE = 1.0
_ROUNDS = 3  # which candidates are found depends on the numbers, so they are fitted again
_SURE_LOGIT = 30.0
_FALSE_ALARM_COST = 1.5  # in misses: a wrong hit misleads, and a miss is still listed as possible
_BLUR_LOGITS = 0.5  # of each score, so that one close call cannot move the threshold far
_CLEAR_SHARE = 0.5  # of the absent targets that have a candidate are to have no possible tube

Fit = Callable[[VerificationCalibration, Sequence[Case]], VerificationCalibration]


def fit_who(calibration: VerificationCalibration, cases: Sequence[Case]) -> VerificationCalibration:
    """Fit the numbers for who it is, and then the two thresholds."""
    for _ in range(_ROUNDS):
        measured, truth = _labelled(calibration, cases)
        unfitted = _with(calibration, dict.fromkeys((*_OF_WHO, "bias"), 0.0))
        offset = [unfitted.who(one) for one in measured]
        other = [
            calibration.happened(x.happening) if x.happening else _SURE_LOGIT for x in measured
        ]
        numbers = _regression(measured, _OF_WHO, "bias", offset, other, truth)
        calibration = _with_thresholds(_with(calibration, numbers), cases)
    return calibration


def fit_steps(
    calibration: VerificationCalibration, cases: Sequence[Case]
) -> VerificationCalibration:
    """Fit the numbers for whether it happened."""
    measured, truth = _labelled(calibration, cases)
    has_steps = [one.happening is not None for one in measured]
    happenings = [one.happening for one in measured if one.happening]
    unfitted = _with(calibration, dict.fromkeys((*_OF_STEPS, "happened_bias"), 0.0))
    offset = [*map(unfitted.happened, happenings)]
    other = [calibration.who(one) for one in measured if one.happening]
    numbers = _regression(happenings, _OF_STEPS, "happened_bias", offset, other, truth[has_steps])
    return _with(calibration, numbers)


def _with(
    calibration: VerificationCalibration, numbers: Mapping[str, float]
) -> VerificationCalibration:
    return replace(calibration, **numbers)


def _labelled(
    calibration: VerificationCalibration, cases: Sequence[Case]
) -> tuple[list[Measurements], Array]:
    pairs = [(one, case.sample) for case in cases for one in case.measured(calibration)]
    truth = [bool(right_for(one.candidate.tube, sample)) for one, sample in pairs]
    return [one.measurements for one, _ in pairs], np.array(truth, float)


def _regression(
    rows: Sequence[Any],
    names: Sequence[str],
    bias_name: str,
    offset: Sequence[float],
    other: Sequence[float],
    truth: Array,
) -> dict[str, float]:
    """Fit one of two logits that must both be high. `other` is the second, and stays as it is."""
    x = np.array([[getattr(row, name) for name in names] for row in rows], float)  # [N, F]
    mean, deviation = x.mean(0), x.std(0) + 1e-9  # standardised, so that one ridge suits all
    x = np.column_stack([(x - mean) / deviation, np.ones(len(x))])

    def loss(weights: Array) -> float:
        logits = soft_min(x @ weights + offset, other)
        return float(
            (np.logaddexp(0, logits) - truth * logits).sum() + _RIDGE / 2 * weights @ weights
        )

    weights = minimize(loss, np.zeros(x.shape[1]), method="BFGS").x
    slopes = weights[:-1] / deviation
    values = np.append(slopes, weights[-1] - slopes @ mean).round(2).tolist()
    return dict(zip((*names, bias_name), values, strict=True))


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
