"""What changed between two frames, judged on thumbnails."""

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from artstvg_cli.model.backbones.pictures import resize

Thumbnail = NDArray[np.uint8]  # [72, 96, 3]


def thumbnail(rgb: NDArray[np.uint8]) -> Thumbnail:
    return resize(rgb, 96, 72)


def is_cut(before: Thumbnail, after: Thumbnail, gist_likeness: float) -> bool:
    """Nearly every pixel changed, beyond a new exposure, and so did what the detector sees.

    A pan changes the pixels alone. The bounds are from the known cuts of the training reels.
    """
    a, b = (resize(picture, 32, 24).astype(np.float32) for picture in (before, after))
    gain = np.median((a.mean(-1) + 5) / (b.mean(-1) + 5))
    changed, beyond_exposure = ((np.abs(a - x).max(-1) > 15).mean() for x in (b, gain * b))
    return bool(changed > 0.85 and beyond_exposure > 0.6 and gist_likeness < 0.85)


def change_in_boxes(before: Thumbnail, after: Thumbnail, box: Tensor) -> Tensor:
    """[N, 4] to the share [N] of each box that changed."""
    changed = torch.from_numpy(cv2.absdiff(before, after).max(-1) > 15).float()  # [rows, columns]
    rows, columns = (
        (cells + 1 > box[:, axis, None] * len(cells))
        & (cells <= box[:, axis + 2, None] * len(cells))
        for axis, cells in (
            (1, torch.arange(changed.shape[0])),
            (0, torch.arange(changed.shape[1])),
        )
    )
    total = ((rows.float() @ changed) * columns).sum(-1)
    return total / (rows.sum(-1) * columns.sum(-1)).clamp(min=1)
