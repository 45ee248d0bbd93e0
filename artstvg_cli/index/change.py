"""What changed between two frames, judged on thumbnails."""

import cv2
import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Picture
from artstvg_cli.models.images import differs, resize

_THUMBNAIL_PX = 96, 72
TINY_PX = 32, 24
_NOISE_LEVELS = 15  # of 255: a pixel that differs by more has changed

# These bounds come from the known cuts of the training reels.
_CUT_MIN_CHANGED = 0.85  # of the pixels
_CUT_MIN_BEYOND_EXPOSURE = 0.6  # of the pixels, after allowing for a new exposure
_CUT_MAX_SIMILARITY = 0.85  # the cosine between the two frames' mean embeddings
# A cut within one scene changes less, but does so from one frame to the very next.
_SUDDEN_MIN_SCENE_SCORE = 11.0  # see `Frame.scene_score`
_SUDDEN_MIN_BEYOND_EXPOSURE = 0.5
_RELIT_MIN_CHANGED = 0.4  # of the pixels
_COLOURFUL_LEVELS, _GREY_LEVELS = 4.0, 1.5  # a picture's mean distance between its channels
_SAME_EDGES = 0.6  # the correlation of two pictures' edges, from which they show one view
_BLANK_LEVELS = 3.0  # a picture whose grey levels deviate less shows nothing
_BLACK_LEVELS = 5  # added before exposures are compared, to avoid dividing by zero


def thumbnail(rgb: Picture) -> Picture:
    return resize(rgb, *_THUMBNAIL_PX)


def is_cut(before: Picture, after: Picture, similarity: float, scene_score: float) -> bool:
    """Decide from two thumbnails, and the `similarity` of what the detector saw in their frames.

    At a cut, the pixels change by more than a new exposure explains, and either all at once or
    together with the content. A pan changes only the pixels, and gradually.
    """
    is_sudden = scene_score > _SUDDEN_MIN_SCENE_SCORE
    if not is_sudden and similarity >= _CUT_MAX_SIMILARITY:
        return False
    a, b = (resize(picture, *TINY_PX).astype(np.float32) for picture in (before, after))
    gain = np.median((a.mean(-1) + _BLACK_LEVELS) / (b.mean(-1) + _BLACK_LEVELS))
    changed, beyond_exposure = (
        (np.abs(a - x).max(-1) > _NOISE_LEVELS).mean() for x in (b, gain * b)
    )
    if is_sudden and beyond_exposure > _SUDDEN_MIN_BEYOND_EXPOSURE:
        return True
    return bool(
        changed > _CUT_MIN_CHANGED
        and beyond_exposure > _CUT_MIN_BEYOND_EXPOSURE
        and similarity < _CUT_MAX_SIMILARITY
    )


def is_relit(before: Picture, after: Picture) -> bool:
    """Whether two thumbnails show one view in another light, as at the switch to night vision.

    The levels or the colours change, but the edges stay where they were.
    """
    greyer, other = sorted(map(_colourfulness, (before, after)))
    has_switched = greyer < _GREY_LEVELS and other > _COLOURFUL_LEVELS
    if not (has_switched or changed_pixels(before, after).mean() > _RELIT_MIN_CHANGED):
        return False
    if is_blank(before) or is_blank(after):
        return True
    return bool(np.corrcoef(_edges(before), _edges(after))[0, 1] > _SAME_EDGES)


def _colourfulness(picture: Picture) -> float:
    """Return how many levels lie between a pixel's highest and lowest channel, on average."""
    return float(np.ptp(cv2.split(picture), axis=0).mean())  # planes are far quicker than pixels


def is_blank(picture: Picture) -> bool:
    """A camera's picture may go black or white for a moment, while it adapts to the light."""
    return bool(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).std() < _BLANK_LEVELS)


def _edges(picture: Picture) -> NDArray[np.float32]:
    """Return the gradients of the logarithm of the grey levels, which no lamp changes."""
    grey = np.log(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) + np.float32(_BLACK_LEVELS))
    return np.concatenate([np.diff(grey, axis=axis).ravel() for axis in (0, 1)])


def changed_pixels(before: Picture, after: Picture) -> NDArray[np.bool_]:
    return differs(before, after, _NOISE_LEVELS)


def share_in_boxes(mask: NDArray[np.bool_], box: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the share [N] of each box [N, 4] that is set in a mask [rows, columns]."""
    size = np.array(mask.shape[::-1])
    x1, y1 = (box[:, :2] * size).astype(int).clip(0, size - 1).T
    x2, y2 = ((box[:, 2:] * size).astype(int) + 1).clip(1, size).T
    sums = cv2.integral(mask.view(np.uint8))
    total = sums[y2, x2] - sums[y1, x2] - sums[y2, x1] + sums[y1, x1]
    return np.asarray(total / ((x2 - x1) * (y2 - y1)).clip(min=1), np.float32)
