"""A box's palette: colour histograms of six stripes of its middle, to know it again by.

The basic colours of `colours.py` are too coarse for that, since most clothes are dark or grey.
"""

from itertools import product
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Picture
from artstvg_cli.index.colours import sample_boxes

_STRIPES = 6
_RIM = 0.22, 0.06, 0.06  # see `sample_boxes`
_SAMPLE_PX = 8, 6 * _STRIPES
# The bins' centres in CIELAB. A pixel is shared between neighbouring bins, to allow for light.
_LIGHTNESS_BINS = 5, 25, 50, 85
_HUE_AXIS_BINS = -25, -8, 0, 8, 25  # for each of a and b
_UNEVEN_WEIGHT = 1.0  # of how the stripes differ from one another

# Each bin's colour [bins, 3]. In the logarithm of lightness, more light is the same shift for all.
_BIN_COLOURS = np.array(
    [
        (np.log(x + 10), a / 25, b / 25)
        for x, a, b in product(_LIGHTNESS_BINS, *[_HUE_AXIS_BINS] * 2)
    ]
)


def palettes(rgb: Picture, box: NDArray[np.float32]) -> NDArray[np.uint8]:
    """Return the square root of each bin's share [N, stripes, bins] for boxes [N, 4], as 0 to 255.

    The cosine of two such rows is the Bhattacharyya coefficient of their histograms.
    """
    lab = cv2.cvtColor(sample_boxes(rgb, box, _RIM, _SAMPLE_PX), cv2.COLOR_RGB2Lab)
    lightness, a, b = lab.reshape(len(box), _STRIPES, -1, 3).transpose(3, 0, 1, 2)  # [N, S, pixels]
    by_a, by_b = (_shares(axis, _HUE_AXIS_BINS) for axis in (a, b))  # [N, S, bins, pixels]
    by_hue = (by_a[:, :, :, None] * by_b[:, :, None]).reshape(len(box), _STRIPES, -1, a.shape[-1])
    counts = _shares(lightness, _LIGHTNESS_BINS) @ by_hue.swapaxes(-1, -2)
    roots = np.sqrt(counts.reshape(len(box), _STRIPES, -1) / a.shape[-1])
    return np.asarray((255 * roots).round(), np.uint8)


def unit_palettes(palette: NDArray[Any]) -> NDArray[np.float32]:
    """Flatten palettes [..., stripes, bins], so that a dot product is the stripes' mean cosine."""
    stripes = palette.astype(np.float32)
    stripes /= np.linalg.norm(stripes, axis=-1, keepdims=True).clip(min=1e-6)
    return stripes.reshape(*palette.shape[:-2], np.prod(palette.shape[-2:])) / np.float32(
        palette.shape[-2] ** 0.5
    )


def without_stripes(unit: NDArray[np.float32]) -> NDArray[np.float32]:
    """From `unit_palettes` [N, P] to one histogram [N, bins] of each whole box, of unit length."""
    return np.asarray(np.sqrt(np.square(unit.reshape(len(unit), _STRIPES, -1)).sum(1)))


class Stripes(NamedTuple):
    """The middle stripes of palettes, as a head and feet are mostly air."""

    roots: NDArray[np.float32]  # [..., stripes * bins] of unit length
    uneven: NDArray[np.float32]  # [..., stripes * 3] how each stripe's colour differs from the mean

    @classmethod
    def of(cls, unit: NDArray[np.float32]) -> "Stripes":
        """From `unit_palettes` [..., P]."""
        roots = unit.reshape(*unit.shape[:-1], _STRIPES, -1)[..., 1:-1, :]
        roots = roots / np.linalg.norm(roots, axis=-1, keepdims=True).clip(min=1e-9)
        colour = np.square(roots) @ _BIN_COLOURS  # [..., stripes, 3]
        parts = roots, _UNEVEN_WEIGHT * (colour - colour.mean(-2, keepdims=True))
        flat = (x.reshape(*unit.shape[:-1], -1) / np.sqrt(roots.shape[-2]) for x in parts)
        return cls(*(x.astype(np.float32) for x in flat))

    def distance(self, other: "Stripes") -> NDArray[np.float32]:
        """Another camera shifts every colour alike, so how the stripes differ counts too."""
        uneven = np.linalg.norm(self.uneven - other.uneven, axis=-1)
        return np.asarray(1 - np.vecdot(self.roots, other.roots) + uneven)


def palette_vector(unit: NDArray[np.float32]) -> NDArray[np.float32]:
    """From one of `unit_palettes` to a vector whose distances are much as those of `Stripes`."""
    return np.concatenate(Stripes.of(unit))


def _shares(values: NDArray[Any], centres: tuple[int, ...]) -> NDArray[np.float32]:
    """Share each value [..., pixels] between the two bins around it: [..., bins, pixels]."""
    bins = np.arange(len(centres), dtype=np.float32)
    position = np.interp(values, centres, bins).astype(np.float32)
    return np.asarray((1 - np.abs(position[..., None, :] - bins[:, None])).clip(min=0))
