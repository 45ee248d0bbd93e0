"""Which part of a frame is cropped."""

import math
from typing import NamedTuple

import numpy as np

from artstvg_cli.core.arrays import Array, Picture
from artstvg_cli.core.results import Tube
from artstvg_cli.index.config import Framing
from artstvg_cli.models.images import resize

# Crops snap to a grid of sizes and places, so that queries about one object share them.
_SIZES_PER_OCTAVE = 4
_STEPS_PER_SIDE = 8
# Enlarged alone, a small target is only a blur, so the verifier is shown what is around it too.
FOR_A_VERDICT = Framing(1.4, 1.5, 96)
WHOLE_PICTURE = 0.0, 0.0, 1.0, 1.0


class Crop(NamedTuple):
    time_s: float
    region: tuple[float, ...]  # corners, as fractions of the picture

    def pixels(self, rgb: Picture) -> Picture:
        """Return a view of its part of the picture."""
        x1, y1, x2, y2 = np.array(self.region) * (rgb.shape[1::-1] * 2)
        return rgb[math.floor(y1) : math.ceil(y2), math.floor(x1) : math.ceil(x2)]

    def cut(self, rgb: Picture, side_px: int) -> Picture:
        return resize(self.pixels(rgb), side_px, side_px)

    def is_within(self, other: "Crop") -> bool:
        (x1, y1, x2, y2), (left, top, right, bottom) = self.region, other.region
        return left <= x1 and top <= y1 and x2 <= right and y2 <= bottom

    def in_picture(self, box: Array, size_px: tuple[int, int]) -> Array:
        """From boxes [N, 4] in shares of the crop to pixels of the picture."""
        low, high = np.reshape(self.region, (2, 2)) * size_px
        return np.asarray(np.tile(low, 2) + box * np.tile(high - low, 2))


def crop_around(tube: Tube, time_s: float, size_px: tuple[int, int], framing: Framing) -> Crop:
    return crop_of(tube.boxes_at(time_s), time_s, size_px, framing)


def crop_of(box_px: Array, time_s: float, size_px: tuple[int, int], framing: Framing) -> Crop:
    low, high = box_px.reshape(2, 2)
    extent = (high - low) * framing.margin
    extent = np.maximum(extent, extent.max() / framing.max_aspect).clip(framing.min_side_px)
    extent = 2 ** (np.round(np.log2(extent) * _SIZES_PER_OCTAVE) / _SIZES_PER_OCTAVE)
    step = extent / _STEPS_PER_SIDE
    centre, extent = np.round((low + high) / 2 / step) * step, np.minimum(extent, size_px)
    corner = (centre - extent / 2).clip(0, size_px - extent)
    return Crop(time_s, tuple((np.concatenate([corner, corner + extent]) / (size_px * 2)).tolist()))
