"""How the camera moved between two frames, from the corners that move together."""

import cv2
import numpy as np

from artstvg_cli.core.arrays import Array, Picture
from artstvg_cli.models.images import reduced

MIN_CHANGED_FOR_A_MOVE = 0.1  # of the pixels; if fewer changed, the camera stood still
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
