"""Which frames of a candidate are looked at, and which part of each."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from artstvg_cli.open.backbones.config import Framing
from artstvg_cli.open.backbones.pictures import Picture, resize
from artstvg_cli.results import Tube


@dataclass(frozen=True)
class ViewConfig:
    action_views: int = 20  # at most, of a candidate whose query says what it does
    other_views: int = 6
    # Crops snap to a grid, so that queries about one thing share them.
    sizes_per_octave: int = 4
    steps_per_side: int = 8


class View(NamedTuple):
    time_s: float
    region: tuple[float, ...]  # corners, as fractions of the picture

    def cut(self, rgb: Picture, side_px: int) -> Picture:
        x1, y1, x2, y2 = np.array(self.region) * (rgb.shape[1::-1] * 2)
        part = rgb[math.floor(y1) : math.ceil(y2), math.floor(x1) : math.ceil(x2)]
        return resize(part, side_px, side_px)


def view_times(tube: Tube, limit: int, fps: float) -> list[float]:
    """Every sample, or every second or fourth by the video's clock, so that tubes share them."""
    slots, stride = {math.floor(b.time * fps + 0.01): b.time for b in tube.boxes}, 1
    while sum(slot % stride == 0 for slot in slots) > limit:
        stride *= 2
    return [t for slot, t in slots.items() if slot % stride == 0] or [tube.boxes[0].time]


def view_of(
    tube: Tube, time_s: float, size_px: tuple[int, int], framing: Framing, config: ViewConfig
) -> View:
    low, high = tube.boxes_at(time_s).reshape(2, 2)
    extent = (high - low) * framing.margin
    extent = np.maximum(extent, extent.max() / framing.max_aspect).clip(framing.min_side_px)
    extent = 2 ** (np.round(np.log2(extent) * config.sizes_per_octave) / config.sizes_per_octave)
    step = extent / config.steps_per_side
    centre, extent = np.round((low + high) / 2 / step) * step, np.minimum(extent, size_px)
    corner = (centre - extent / 2).clip(0, size_px - extent)
    return View(time_s, tuple((np.concatenate([corner, corner + extent]) / (size_px * 2)).tolist()))
