"""A box's palette: colour histograms of its top, middle and bottom, to know it again by.

The basic colours of `colours.py` are too coarse for that, since most clothes are dark or grey.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Picture
from artstvg_cli.index.colours import sample_boxes

_STRIPES = 3
_RIM = 0.22, 0.06, 0.06  # see `sample_boxes`
_SAMPLE_PX = 8, 8 * _STRIPES
# The bins' centres in CIELAB. A pixel is shared between neighbouring bins, to allow for light.
_LIGHTNESS_BINS = 5, 25, 50, 85
_HUE_AXIS_BINS = -25, -8, 0, 8, 25  # for each of a and b


def palettes(rgb: Picture, box: NDArray[np.float32]) -> NDArray[np.uint8]:
    """Return the square root of each bin's share [N, stripes, bins] for boxes [N, 4], as 0 to 255.

    The cosine of two such rows is the Bhattacharyya coefficient of their histograms.
    """
    lab = cv2.cvtColor(sample_boxes(rgb, box, _RIM, _SAMPLE_PX), cv2.COLOR_RGB2Lab)
    lightness, a, b = lab.reshape(len(box), _STRIPES, -1, 3).transpose(3, 0, 1, 2)  # [N, S, pixels]
    by_a, by_b = (_shares(axis, _HUE_AXIS_BINS) for axis in (a, b))
    by_hue = (by_a[..., None] * by_b[..., None, :]).reshape(*a.shape, -1)
    counts = _shares(lightness, _LIGHTNESS_BINS).swapaxes(-1, -2) @ by_hue
    roots = np.sqrt(counts.reshape(len(box), _STRIPES, -1) / a.shape[-1])
    return np.asarray((255 * roots).round(), np.uint8)


def _shares(values: NDArray[Any], centres: tuple[int, ...]) -> NDArray[np.float32]:
    """Share each value [...] between the two bins that it lies between: [..., bins]."""
    bins = np.arange(len(centres), dtype=np.float32)
    position = np.interp(values, centres, bins).astype(np.float32)
    return np.asarray((1 - np.abs(position[..., None] - bins)).clip(min=0))
