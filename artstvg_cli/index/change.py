"""What changed between two frames, judged on thumbnails."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from artstvg_cli.core.arrays import Picture
from artstvg_cli.models.images import differs, resize

_THUMBNAIL_PX = 96, 72
_NOISE_LEVELS = 15  # of 255: a pixel that differs by more has changed

# These bounds come from the known cuts of the training reels.
_CUT_PX = 32, 24
_CUT_MIN_CHANGED = 0.85  # of the pixels
_CUT_MIN_BEYOND_EXPOSURE = 0.6  # of the pixels, after allowing for a new exposure
_CUT_MAX_SIMILARITY = 0.85  # the cosine between the two frames' mean embeddings
# A cut within one scene changes less, but does so from one frame to the very next.
_SUDDEN_MIN_SCENE_SCORE = 11.0  # see `Frame.scene_score`
_SUDDEN_MIN_BEYOND_EXPOSURE = 0.5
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
    a, b = (resize(picture, *_CUT_PX).astype(np.float32) for picture in (before, after))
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


def changed_pixels(before: Picture, after: Picture) -> NDArray[np.bool_]:
    return differs(before, after, _NOISE_LEVELS)


def change_in_boxes(before: Picture, after: Picture, box: Tensor) -> Tensor:
    """Return the share [N] of each box [N, 4] that changed between two thumbnails."""
    changed = torch.from_numpy(changed_pixels(before, after)).float()  # [rows, columns]

    def covered(low: Tensor, high: Tensor, pixels: int) -> Tensor:
        """[N, pixels]: which rows, or columns, each box covers."""
        index = torch.arange(pixels)
        return (index + 1 > low[:, None] * pixels) & (index <= high[:, None] * pixels)

    rows = covered(box[:, 1], box[:, 3], changed.shape[0])
    columns = covered(box[:, 0], box[:, 2], changed.shape[1])
    total = ((rows.float() @ changed) * columns).sum(-1)
    return total / (rows.sum(-1) * columns.sum(-1)).clamp(min=1)
