"""Platt scaling, from a tube's raw score to the chance that it is right."""

from typing import NamedTuple

import numpy as np

from artstvg_cli.core.arrays import Array, logit, sigmoid

_RIDGE = 2.0  # pulls the fit toward the identity, so that a handful of cases cannot move it far


class PlattScaling(NamedTuple):
    slope: float = 1.0  # positive, so no ranking changes
    bias: float = 0.0

    def score(self, raw: float) -> float:
        return float(sigmoid(self.slope * logit(np.array(raw)) + self.bias))

    def raw(self, score: float) -> float:
        return float(sigmoid((logit(np.array(score)) - self.bias) / self.slope))

    @classmethod
    def fit(cls, raw: Array, is_right: Array, counts: Array) -> "PlattScaling":
        """Fit by logistic regression. The steps use a bound on the curvature, so they are safe.

        Each case stands for `counts` of them.
        """
        x, start = np.column_stack([logit(raw), np.ones_like(raw)]), np.array(cls())
        bound, weights = (x.T * counts) @ x / 4 + _RIDGE * np.eye(2), start.copy()
        for _ in range(200):
            errors = counts * (sigmoid(x @ weights) - is_right)
            gradient = x.T @ errors + _RIDGE * (weights - start)
            weights -= np.linalg.solve(bound, gradient)
        return cls(max(0.1, round(float(weights[0]), 3)), round(float(weights[1]), 3))
