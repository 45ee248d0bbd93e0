"""How much of a box shows each basic colour. Cheap enough for every box of every frame."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

COLOURS = (
    "black", "grey", "white", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown",
)  # fmt: skip


@dataclass(frozen=True)
class ColourConfig:
    # The rim of a box is mostly background, or a head: these shares of it are left out.
    rim_side: float = 0.22
    rim_top: float = 0.15
    rim_bottom: float = 0.1
    sample_px: tuple[int, int] = (8, 16)
    # Each pair is where one name begins to give way to the other, and where it has.
    dull_to_vivid: tuple[float, float] = (0.06, 0.2)  # in saturation times value
    brown_to_orange: tuple[float, float] = (0.3, 0.55)
    black_to_grey: tuple[float, float] = (0.18, 0.36)  # in value
    grey_to_white: tuple[float, float] = (0.6, 0.82)
    # Where each name is purest on the hue circle; hues in between are shared.
    hues_deg: tuple[tuple[int, str], ...] = (
        (0, "red"), (8, "red"), (26, "orange"), (52, "yellow"), (62, "yellow"), (85, "green"),
        (155, "green"), (190, "blue"), (240, "blue"), (275, "purple"), (322, "pink"), (345, "red"),
        (360, "red"),
    )  # fmt: skip


def colour_shares(rgb: NDArray[np.uint8], box: Tensor, config: ColourConfig) -> Tensor:
    """Boxes [N, 4] to shares [N, 2, colours] of their upper and lower parts."""
    height_px, width_px = rgb.shape[:2]
    samples = []
    for x1, y1, x2, y2 in (box * torch.tensor([width_px, height_px] * 2)).tolist():
        rim_px = config.rim_side * (x2 - x1)
        left = min(int(x1 + rim_px), width_px - 1)
        top = min(int(y1 + config.rim_top * (y2 - y1)), height_px - 1)
        core = rgb[top : int(y2 - config.rim_bottom * (y2 - y1)) + 1, left : int(x2 - rim_px) + 1]
        samples.append(cv2.resize(core, config.sample_px, interpolation=cv2.INTER_LINEAR))
    hsv = cv2.cvtColor(np.concatenate(samples).astype(np.float32) / 255, cv2.COLOR_RGB2HSV)
    hue_deg, saturation, value = hsv.reshape(len(box), 2, -1, 3).transpose(3, 0, 1, 2)

    vivid = np.interp(saturation * value, config.dull_to_vivid, (0, 1))
    stops_deg, names = zip(*config.hues_deg, strict=True)
    share = {
        colour: vivid * np.interp(hue_deg, stops_deg, [name == colour for name in names])
        for colour in set(names)
    }
    share["brown"] = share["orange"] * np.interp(saturation * value, config.brown_to_orange, (1, 0))
    share["orange"] -= share["brown"]
    share["black"] = (1 - vivid) * np.interp(value, config.black_to_grey, (1, 0))
    share["white"] = (1 - vivid) * np.interp(value, config.grey_to_white, (0, 1))
    share["grey"] = 1 - vivid - share["black"] - share["white"]
    shares = np.stack([share[colour].mean(-1) for colour in COLOURS], -1)
    return torch.from_numpy(shares).float().clamp(min=0)
