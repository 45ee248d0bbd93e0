"""Names for the NumPy arrays in use, and small functions on them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
Picture = NDArray[np.uint8]  # [H, W, 3] RGB


def sigmoid(logit: ArrayLike) -> Array:
    return np.asarray(1 / (1 + np.exp(-np.clip(logit, -30, 30))))


def logit(probability: ArrayLike) -> Array:
    bounded = np.clip(probability, 1e-6, 1 - 1e-6)
    return np.asarray(np.log(bounded / (1 - bounded)))


def soft_min(a: ArrayLike, b: ArrayLike) -> Array:
    """Join the logits of two things that must both be so. The weaker one decides."""
    return np.asarray(-np.logaddexp(np.negative(a), np.negative(b)))


def concatenated(tables: Iterable[Sequence[NDArray[Any]]]) -> list[NDArray[Any]]:
    """Join tables that each hold an array for every column, one under another."""
    return [np.concatenate(column) for column in zip(*tables, strict=True)]


def true_runs(flags: NDArray[np.bool_]) -> list[slice]:
    """Return a slice for each run of consecutive true values."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return [slice(first, stop) for first, stop in edges.reshape(-1, 2).tolist()]


def softmax(logits: Array) -> Array:
    """Over the last axis."""
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(odds / odds.sum(-1, keepdims=True))


def ramp(values: Array | float, bounds: tuple[float, float]) -> Array:
    """It is 0 up to the first bound, and rises evenly to 1 at the second."""
    return np.asarray(np.clip((values - bounds[0]) / (bounds[1] - bounds[0]), 0, 1))


def moving_mean(values: Array, reach: int) -> Array:
    """The mean of each value and this many on each side of it. The ends are repeated."""
    return np.asarray(_neighbours(values, reach).mean(1))


def moving_max(values: Array, reach: int) -> Array:
    return np.asarray(_neighbours(values, reach).max(1))


def _neighbours(values: Array, reach: int) -> Array:
    return sliding_window_view(np.pad(values, reach, "edge"), 2 * reach + 1)
