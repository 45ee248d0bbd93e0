"""How the camera moved between two frames, from the corners that move together."""

from dataclasses import dataclass

import cv2
import numpy as np

from artstvg_cli.open.backbones.pictures import Picture, reduced
from artstvg_cli.sampled import Array


@dataclass(frozen=True)
class CameraConfig:
    min_changed: float = 0.1  # of the pixels; with fewer, it stood still
    side_px: int = 320
    corners: int = 200
    min_corner_quality: float = 0.005
    min_corner_gap_px: int = 8  # so that a busy subject cannot outvote a plain background
    pyramid_levels: int = 4
    agree_px: float = 2.0
    min_agreeing: int = 12
    min_agreeing_share: float = 0.2


def to_grey(rgb: Picture, side_px: int) -> Picture:
    return np.asarray(cv2.cvtColor(reduced(rgb, side_px), cv2.COLOR_RGB2GRAY))


def camera_move(before: Picture, after: Picture, config: CameraConfig) -> Array | None:
    """[2, 3]: takes (x, y, 1), in fractions of the picture, from one grey frame to the next.

    None if too few corners agree, as across a cut or over open water.
    """
    points = cv2.goodFeaturesToTrack(
        before, config.corners, config.min_corner_quality, config.min_corner_gap_px
    )
    if points is None or len(points) < config.min_agreeing:
        return None
    best, most = None, max(config.min_agreeing, config.min_agreeing_share * len(points))
    for guesses_pan in False, True:  # a quick one carries corners further than they can be followed
        guess = points.copy()
        if guesses_pan:
            pan_px, _ = cv2.phaseCorrelate(before.astype(np.float32), after.astype(np.float32))
            guess = points + np.array(pan_px, np.float32)
        moved, _, _ = cv2.calcOpticalFlowPyrLK(
            before,
            after,
            points,
            guess,
            maxLevel=config.pyramid_levels,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        move, agrees = cv2.estimateAffinePartial2D(
            points, moved, ransacReprojThreshold=config.agree_px
        )
        if move is not None and agrees.sum() > most:
            best, most = move, agrees.sum()
        if most > len(points) / 2:
            break
    height_px, width_px = before.shape
    return None if best is None else best * [width_px, height_px, 1] / [[width_px], [height_px]]
