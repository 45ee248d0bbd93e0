"""How the camera moved between two frames, from the corners that move together."""

import cv2
import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Array, Picture
from artstvg_cli.models.images import reduced

MIN_CHANGED_FOR_A_MOVE = 0.1  # of the pixels; if fewer changed, the camera stood still
_MIN_BACKGROUND, _MAX_CHANGED_BACKGROUND = 0.25, 0.01  # of the picture, and of that background
_BOX_MARGIN_PX = -3, -3, 4, 4  # in a thumbnail
_LIGHTING_PX = 4.0
GREY_SIDE_PX = 320
_CORNERS = 200
_MIN_CORNER_QUALITY = 0.005
_MIN_CORNER_GAP_PX = 8  # so that a busy subject cannot outvote a plain background
_PYRAMID_LEVELS = 4
_AGREE_PX = 2.0
_MIN_AGREEING = 12
_MIN_AGREEING_SHARE = 0.2


def to_grey(rgb: Picture, side_px: int) -> Picture:
    return np.asarray(cv2.cvtColor(reduced(rgb, side_px), cv2.COLOR_RGB2GRAY))


def is_still(changed: NDArray[np.bool_], movers: NDArray[np.float32]) -> bool:
    """Whether the camera stood still, from the pixels that changed and the movers' boxes [N, 4].

    Before a plain background the movers have most of the corners, and would pass for the camera.
    """
    is_background, size = np.ones_like(changed), np.tile(changed.shape[::-1], 2)
    for x1, y1, x2, y2 in (movers * size + _BOX_MARGIN_PX).astype(int).clip(min=0):
        is_background[y1:y2, x1:x2] = False
    return bool(
        changed.mean() <= MIN_CHANGED_FOR_A_MOVE
        or (
            is_background.mean() > _MIN_BACKGROUND
            and changed[is_background].mean() < _MAX_CHANGED_BACKGROUND
        )
    )


def without_lighting(grey: Picture) -> Picture:
    """Divide by the local brightness, so that a sweeping light changes little."""
    local = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), _LIGHTING_PX)
    return np.asarray((128 * (grey + 4.0) / (local + 4)).clip(0, 255), np.uint8)


def camera_move(before: Picture, after: Picture) -> Array | None:
    """Estimate the camera's move between two grey frames, as an affine matrix [2, 3].

    It maps (x, y, 1), in fractions of the picture. Returns None if too few corners agree, as
    across a cut or over open water.
    """
    points = cv2.goodFeaturesToTrack(before, _CORNERS, _MIN_CORNER_QUALITY, _MIN_CORNER_GAP_PX)
    if points is None or len(points) < _MIN_AGREEING:
        return None
    best, most = None, max(_MIN_AGREEING, _MIN_AGREEING_SHARE * len(points))
    # A quick pan moves corners further than optical flow can follow, so a second try starts
    # from an estimate of the pan.
    for guesses_pan in False, True:
        guess = points.copy()
        if guesses_pan:
            pan_px, _ = cv2.phaseCorrelate(before.astype(np.float32), after.astype(np.float32))
            guess = points + np.array(pan_px, np.float32)
        moved, _, _ = cv2.calcOpticalFlowPyrLK(
            before,
            after,
            points,
            guess,
            maxLevel=_PYRAMID_LEVELS,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        move, agrees = cv2.estimateAffinePartial2D(points, moved, ransacReprojThreshold=_AGREE_PX)
        if move is not None and agrees.sum() > most:
            best, most = move, agrees.sum()
        if most > len(points) / 2:
            break
    height_px, width_px = before.shape
    return None if best is None else best * [width_px, height_px, 1] / [[width_px], [height_px]]
