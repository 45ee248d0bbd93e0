"""Box geometry in NumPy. A box is its corners [..., 4]: x1, y1, x2, y2."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Array


def box_area(box: NDArray[Any]) -> Array:
    return np.asarray((box[..., 2:] - box[..., :2]).prod(-1))


def box_centre(box: NDArray[Any]) -> Array:
    return np.asarray((box[..., :2] + box[..., 2:]) / 2)


def box_size(box: NDArray[Any]) -> Array:
    return np.asarray((box[..., 2:] - box[..., :2]).clip(min=0))


def has_left(box: NDArray[Any], travelled: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether an object that was last seen in `box` is out of the picture, having gone [..., 2].

    Both are in fractions of the picture.
    """
    return np.asarray((np.abs(box_centre(box) + travelled - 0.5) > 0.5).any(-1))


def box_intersection(a: NDArray[Any], b: NDArray[Any]) -> Array:
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    return np.asarray(sides.clip(min=0).prod(-1))


def box_hull(a: NDArray[Any], b: NDArray[Any]) -> Array:
    """The smallest box that holds both."""
    return np.concatenate([np.minimum(a, b)[..., :2], np.maximum(a, b)[..., 2:]], -1)


def box_iou(a: NDArray[Any], b: NDArray[Any]) -> Array:
    """Intersection over union. Unlike in some benchmarks, no pixel is added to a side."""
    shared = box_intersection(a, b)
    return np.asarray(shared / np.maximum(box_area(a) + box_area(b) - shared, 1e-9))


def box_containment(a: NDArray[Any], b: NDArray[Any]) -> Array:
    """The share of the smaller box that lies inside the other."""
    return np.asarray(box_intersection(a, b) / (np.minimum(box_area(a), box_area(b)) + 1e-9))
