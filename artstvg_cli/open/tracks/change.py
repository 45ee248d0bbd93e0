"""What changed between two frames, judged on thumbnails."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from artstvg_cli.open.backbones.pictures import differs, resize

Thumbnail = NDArray[np.uint8]  # [height, width, 3]


@dataclass(frozen=True)
class ChangeConfig:
    reduced_px: int | None = 320  # the longer side of what thumbnails are made from, for speed
    thumbnail_px: tuple[int, int] = (96, 72)
    noise_levels: int = 15  # of 255: a pixel that differs by more has changed
    # The bounds of a cut are from the known cuts of the training reels.
    cut_px: tuple[int, int] = (32, 24)
    cut_min_changed: float = 0.85
    cut_min_beyond_exposure: float = 0.6
    cut_max_likeness: float = 0.85
    # A cut within one scene changes less, but from one frame to the very next: see `Frame.jolt`.
    cut_min_jolt: float | None = 11.0
    jolt_min_beyond_exposure: float = 0.5
    black_levels: int = 5  # added before exposures are compared, since black has none


def thumbnail(rgb: NDArray[np.uint8], config: ChangeConfig) -> Thumbnail:
    return resize(rgb, *config.thumbnail_px)


def is_cut(
    before: Thumbnail, after: Thumbnail, gist_likeness: float, jolt: float, config: ChangeConfig
) -> bool:
    """The pixels changed beyond a new exposure: at once, or with all that the detector sees.

    A pan changes the pixels alone, and bit by bit.
    """
    is_sudden = config.cut_min_jolt is not None and jolt > config.cut_min_jolt
    if not is_sudden and gist_likeness >= config.cut_max_likeness:
        return False
    a, b = (resize(picture, *config.cut_px).astype(np.float32) for picture in (before, after))
    gain = np.median((a.mean(-1) + config.black_levels) / (b.mean(-1) + config.black_levels))
    changed, beyond_exposure = (
        (np.abs(a - x).max(-1) > config.noise_levels).mean() for x in (b, gain * b)
    )
    if is_sudden and beyond_exposure > config.jolt_min_beyond_exposure:
        return True
    return bool(
        changed > config.cut_min_changed
        and beyond_exposure > config.cut_min_beyond_exposure
        and gist_likeness < config.cut_max_likeness
    )


def changed_pixels(before: Thumbnail, after: Thumbnail, config: ChangeConfig) -> NDArray[np.bool_]:
    return differs(before, after, config.noise_levels)


def change_in_boxes(
    before: Thumbnail, after: Thumbnail, box: Tensor, config: ChangeConfig
) -> Tensor:
    """[N, 4] to the share [N] of each box that changed."""
    changed = torch.from_numpy(changed_pixels(before, after, config)).float()  # [rows, columns]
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
