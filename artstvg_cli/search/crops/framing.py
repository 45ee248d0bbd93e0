"""Which frames of a tube are cropped, and which part of each."""

import math
from typing import NamedTuple

import numpy as np

from artstvg_cli.core.arrays import Picture
from artstvg_cli.core.results import Tube
from artstvg_cli.index.config import Framing
from artstvg_cli.models.images import resize

# Crops snap to a grid of sizes and places, so that queries about one object share them.
_SIZES_PER_OCTAVE = 4
_STEPS_PER_SIDE = 8
BODY = Framing(1.3, 1.5, 16)  # the subject, and little else


class Crop(NamedTuple):
    time_s: float
    region: tuple[float, ...]  # corners, as fractions of the picture

    def cut(self, rgb: Picture, side_px: int) -> Picture:
        x1, y1, x2, y2 = np.array(self.region) * (rgb.shape[1::-1] * 2)
        part = rgb[math.floor(y1) : math.ceil(y2), math.floor(x1) : math.ceil(x2)]
        return resize(part, side_px, side_px)


def crop_times(tube: Tube, limit: int, fps: float) -> list[float]:
    """Choose at most `limit` of a tube's samples: all, every second one, every fourth, and so on.

    They are counted from the video's start, so that overlapping tubes choose the same ones.
    """
    slots, stride = {math.floor(b.time * fps + 0.01): b.time for b in tube.boxes}, 1
    while sum(slot % stride == 0 for slot in slots) > limit:
        stride *= 2
    return [t for slot, t in slots.items() if slot % stride == 0] or [tube.boxes[0].time]


def crop_around(tube: Tube, time_s: float, size_px: tuple[int, int], framing: Framing) -> Crop:
    low, high = tube.boxes_at(time_s).reshape(2, 2)
    extent = (high - low) * framing.margin
    extent = np.maximum(extent, extent.max() / framing.max_aspect).clip(framing.min_side_px)
    extent = 2 ** (np.round(np.log2(extent) * _SIZES_PER_OCTAVE) / _SIZES_PER_OCTAVE)
    step = extent / _STEPS_PER_SIDE
    centre, extent = np.round((low + high) / 2 / step) * step, np.minimum(extent, size_px)
    corner = (centre - extent / 2).clip(0, size_px - extent)
    return Crop(time_s, tuple((np.concatenate([corner, corner + extent]) / (size_px * 2)).tolist()))
