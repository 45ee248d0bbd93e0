"""Which samples of a stay are cropped, and how widely."""

import math

import numpy as np

from artstvg_cli.core.arrays import Array
from artstvg_cli.core.results import Tube
from artstvg_cli.index.config import Framing

BODY = Framing(1.3, 1.5, 16)  # the subject, and little else
WITH_SURROUNDINGS = Framing(1.7, 1.0, 16)  # for a thing in the hand, or a door


def crop_times(tube: Tube, limit: int, fps: float) -> list[float]:
    """Choose at most `limit` of a tube's samples: all, every second one, every fourth, and so on.

    They are counted from the video's start, so that overlapping tubes choose the same ones.
    """
    slots, stride = {math.floor(b.time * fps + 0.01): b.time for b in tube.boxes}, 1
    while sum(slot % stride == 0 for slot in slots) > limit:
        stride *= 2
    return [t for slot, t in slots.items() if slot % stride == 0] or [tube.boxes[0].time]


def nearest(times_s: Array, time_s: float) -> float:
    return float(times_s[np.abs(times_s - time_s).argmin()])
