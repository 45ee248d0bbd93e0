"""How much of a box shows each basic colour. Cheap enough for every box of every frame."""

import cv2
import numpy as np
import torch
from torch import Tensor

from artstvg_cli.core.arrays import Picture

COLOURS = (
    "black", "grey", "white", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown",
)  # fmt: skip


# The rim of a box is mostly background, or a head: these shares of it are left out.
_RIM_SIDE = 0.22
_RIM_TOP = 0.15
_RIM_BOTTOM = 0.1
_SAMPLE_PX = (8, 16)
# Each pair is the range over which one colour's name gives way to the other's.
_DULL_TO_VIVID = (0.06, 0.2)  # in saturation times value
_BROWN_TO_ORANGE = (0.3, 0.55)
_BLACK_TO_GREY = (0.18, 0.36)  # in value
_GREY_TO_WHITE = (0.6, 0.82)
# Where each name is purest on the hue circle; hues in between are shared.
_HUES_DEG = (
    (0, "red"), (8, "red"), (26, "orange"), (52, "yellow"), (62, "yellow"), (85, "green"),
    (155, "green"), (190, "blue"), (240, "blue"), (275, "purple"), (322, "pink"), (345, "red"),
    (360, "red"),
)  # fmt: skip


def colour_shares(rgb: Picture, box: Tensor) -> Tensor:
    """Return each colour's share [N, 2, colours] of the upper and lower half of boxes [N, 4]."""
    height_px, width_px = rgb.shape[:2]
    samples = []
    for x1, y1, x2, y2 in (box * torch.tensor([width_px, height_px] * 2)).tolist():
        rim_px = _RIM_SIDE * (x2 - x1)
        left = min(int(x1 + rim_px), width_px - 1)
        top = min(int(y1 + _RIM_TOP * (y2 - y1)), height_px - 1)
        core = rgb[top : int(y2 - _RIM_BOTTOM * (y2 - y1)) + 1, left : int(x2 - rim_px) + 1]
        samples.append(cv2.resize(core, _SAMPLE_PX, interpolation=cv2.INTER_LINEAR))
    hsv = cv2.cvtColor(np.concatenate(samples).astype(np.float32) / 255, cv2.COLOR_RGB2HSV)
    hue_deg, saturation, value = hsv.reshape(len(box), 2, -1, 3).transpose(3, 0, 1, 2)

    vivid = np.interp(saturation * value, _DULL_TO_VIVID, (0, 1))
    stops_deg, names = zip(*_HUES_DEG, strict=True)
    share = {
        colour: vivid * np.interp(hue_deg, stops_deg, [name == colour for name in names])
        for colour in set(names)
    }
    share["brown"] = share["orange"] * np.interp(saturation * value, _BROWN_TO_ORANGE, (1, 0))
    share["orange"] -= share["brown"]
    share["black"] = (1 - vivid) * np.interp(value, _BLACK_TO_GREY, (1, 0))
    share["white"] = (1 - vivid) * np.interp(value, _GREY_TO_WHITE, (0, 1))
    share["grey"] = 1 - vivid - share["black"] - share["white"]
    shares = np.stack([share[colour].mean(-1) for colour in COLOURS], -1)
    return torch.from_numpy(shares).float().clamp(min=0)
