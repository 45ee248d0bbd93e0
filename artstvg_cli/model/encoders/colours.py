"""How much of a box shows each basic colour. Cheap enough for every box of every frame."""

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from artstvg_cli.model.encoders.lexicon import COLOURS

# Where each name is purest on the hue circle, in degrees; hues in between are shared.
_HUES_DEG = (
    (0, "red"), (8, "red"), (26, "orange"), (52, "yellow"), (62, "yellow"), (85, "green"),
    (155, "green"), (190, "blue"), (240, "blue"), (275, "purple"), (322, "pink"), (345, "red"),
    (360, "red"),
)  # fmt: skip


def colour_shares(rgb: NDArray[np.uint8], box: Tensor) -> Tensor:
    """Boxes [N, 4] to shares [N, 2, colours] of their upper and lower parts."""
    height_px, width_px = rgb.shape[:2]
    samples = []
    for x1, y1, x2, y2 in (box * torch.tensor([width_px, height_px] * 2)).tolist():
        # The rim of a box is mostly background, or a head.
        left = min(int(x1 + 0.22 * (x2 - x1)), width_px - 1)
        top = min(int(y1 + 0.15 * (y2 - y1)), height_px - 1)
        core = rgb[top : int(y2 - 0.1 * (y2 - y1)) + 1, left : int(x2 - 0.22 * (x2 - x1)) + 1]
        samples.append(cv2.resize(core, (8, 16), interpolation=cv2.INTER_LINEAR))
    hsv = cv2.cvtColor(np.concatenate(samples).astype(np.float32) / 255, cv2.COLOR_RGB2HSV)
    hue_deg, saturation, value = hsv.reshape(len(box), 2, -1, 3).transpose(3, 0, 1, 2)

    vivid = np.interp(saturation * value, (0.06, 0.2), (0, 1))
    stops_deg = [degrees for degrees, _ in _HUES_DEG]
    share = {
        colour: vivid * np.interp(hue_deg, stops_deg, [name == colour for _, name in _HUES_DEG])
        for colour in COLOURS
    }
    share["brown"] = share["orange"] * np.interp(saturation * value, (0.3, 0.55), (1, 0))
    share["orange"] -= share["brown"]
    share["black"] = (1 - vivid) * np.interp(value, (0.18, 0.36), (1, 0))
    share["white"] = (1 - vivid) * np.interp(value, (0.6, 0.82), (0, 1))
    share["grey"] = 1 - vivid - share["black"] - share["white"]
    shares = np.stack([share[colour].mean(-1) for colour in COLOURS], -1)
    return torch.from_numpy(shares).float().clamp(min=0)
