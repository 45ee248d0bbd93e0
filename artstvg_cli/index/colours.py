"""How much of a box shows each basic colour. Cheap enough for every box of every frame."""

import cv2
import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Picture

COLOURS = (
    "black", "grey", "white", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown",
)  # fmt: skip


_RIM = 0.22, 0.15, 0.1  # see `sample_boxes`; the top is mostly a head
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
_STOPS_DEG, _NAMES = zip(*_HUES_DEG, strict=True)
_SHARES_BY_DEGREE = np.array(
    [np.interp(range(361), _STOPS_DEG, np.equal(_NAMES, colour)) for colour in COLOURS], np.float32
)


def colour_shares(rgb: Picture, box: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return each colour's share [N, 2, colours] of the upper and lower half of boxes [N, 4]."""
    hsv = cv2.cvtColor(sample_boxes(rgb, box, _RIM, _SAMPLE_PX), cv2.COLOR_RGB2HSV)
    hue_deg, saturation, value = hsv.reshape(len(box), 2, -1, 3).transpose(3, 0, 1, 2)

    vivid = np.interp(saturation * value, _DULL_TO_VIVID, (0, 1))
    by_hue = _SHARES_BY_DEGREE[:, hue_deg.round().astype(int)]
    share = dict(zip(COLOURS, vivid * by_hue, strict=True))
    share["brown"] = share["orange"] * np.interp(saturation * value, _BROWN_TO_ORANGE, (1, 0))
    share["orange"] -= share["brown"]
    share["black"] = (1 - vivid) * np.interp(value, _BLACK_TO_GREY, (1, 0))
    share["white"] = (1 - vivid) * np.interp(value, _GREY_TO_WHITE, (0, 1))
    share["grey"] = 1 - vivid - share["black"] - share["white"]
    shares = np.stack([share[colour].mean(-1) for colour in COLOURS], -1)
    return shares.astype(np.float32).clip(min=0)


def sample_boxes(
    rgb: Picture, box: NDArray[np.float32], rim: tuple[float, ...], size_px: tuple[int, int]
) -> NDArray[np.float32]:
    """Return a small picture of each box [N, 4], one under another: [N * height, width, 3], 0 to 1.

    `rim` is the share that is left out as background: at each side, at the top and at the bottom.
    """
    (height_px, width_px), (side, above, below), samples = rgb.shape[:2], rim, []
    for x1, y1, x2, y2 in (box * ([width_px, height_px] * 2)).tolist():
        rim_px = side * (x2 - x1)
        left = min(int(x1 + rim_px), width_px - 1)
        top = min(int(y1 + above * (y2 - y1)), height_px - 1)
        core = rgb[top : int(y2 - below * (y2 - y1)) + 1, left : int(x2 - rim_px) + 1]
        samples.append(cv2.resize(core, size_px, interpolation=cv2.INTER_LINEAR))
    return np.asarray(np.concatenate(samples) / np.float32(255), np.float32)
