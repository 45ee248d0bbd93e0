"""A tube's traits are vectors by which it can be compared with other tubes, with no model at hand.

Each is scaled so that two tubes are no longer alike at a distance of about 1. A trait whose scale
or meaning changes must get a new name, since results that hold the old one stay in use.
"""

import base64
import binascii

import numpy as np
from numpy.typing import ArrayLike, NDArray

LOOKS = "looks-1"  # the subject's colours and crops
MOTION = "motion-1"  # the video model's embedding, if it watched a clip
PATH = "path-1"  # how the box moves and changes shape
EVIDENCE = "evidence-1"  # what verification measured

_SCALE = np.dtype("<f4")


def packed(vector: ArrayLike) -> str:
    """Return it as text: in Base64, a scale and then one signed byte for each number."""
    scale = np.asarray(np.abs(vector).max() / 127 or 1, _SCALE)
    steps = np.round(np.divide(vector, scale)).astype(np.int8)
    return base64.b64encode(scale.tobytes() + steps.tobytes()).decode()


def unpacked(text: str) -> NDArray[np.float32]:
    """A text that is missing or damaged gives an empty vector."""
    try:
        data = base64.b64decode(text)
        (scale,) = np.frombuffer(data, _SCALE, count=1)
    except (binascii.Error, ValueError):
        return np.zeros(0, np.float32)
    steps = np.frombuffer(data, np.int8, offset=_SCALE.itemsize).astype(np.float32)
    return steps * scale if 0 < scale < 1e6 else steps[:0]
