"""Whether a subject moves, and which way, apart from the camera's own movement."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from artstvg_cli.open.backbones.pictures import Picture
from artstvg_cli.sampled import Array


@dataclass(frozen=True)
class TravelConfig:
    side_px: int = 480
    corners: int = 150  # followed in the background, and in the box
    min_corner_quality: float = 0.01
    min_corner_gap_px: int = 3
    min_background_corners: int = 12  # with fewer, the camera's movement is not known
    pyramid_levels: int = 4
    core: float = 0.7  # of the box's sides; its rim is background
    speed_quantile: float = 0.75  # a subject that moves may also pause
    # In the subject's own sizes a second: clearly still, and clearly moving.
    still_to_moving: tuple[float, float] = (0.03, 0.12)


class Step(NamedTuple):
    """In the subject's own sizes a second."""

    speed: float
    rightward: float


def step(
    greys: tuple[Picture, Picture], boxes: Array, apart_s: float, config: TravelConfig
) -> Step | None:
    """From two frames and the subject's boxes [2, 4] in them, as fractions of the picture."""
    corners = boxes.reshape(2, 2, 2) * greys[0].shape[::-1]  # [frames, corners, xy]
    centres, extent = corners.mean(1), corners[0, 1] - corners[0, 0]

    def followed(share: float, is_inside: bool) -> tuple[Array, Array]:
        mask = np.full_like(greys[0], not is_inside)
        (x1, y1), (x2, y2) = (centres[0] + np.outer([-1, 1], extent) * share / 2).clip(min=0)
        mask[int(y1) : int(y2) + 1, int(x1) : int(x2) + 1] = is_inside
        points = cv2.goodFeaturesToTrack(
            greys[0], config.corners, config.min_corner_quality, config.min_corner_gap_px, mask=mask
        )
        if points is None:
            return np.zeros((0, 2)), np.zeros((0, 2))
        moved, found, _ = cv2.calcOpticalFlowPyrLK(
            *greys, points, points.copy(), maxLevel=config.pyramid_levels
        )
        is_found = found.ravel() > 0
        before, after = (x.reshape(-1, 2)[is_found].astype(np.float64) for x in (points, moved))
        return before, after

    background = followed(1, is_inside=False)
    if len(background[0]) < config.min_background_corners:
        return None
    camera, agreeing = cv2.estimateAffinePartial2D(*background)
    if camera is None or agreeing.sum() < config.min_background_corners:
        return None

    def own(before: Array, after: Array) -> Array:
        moved_px = after - (before @ camera[:, :2].T + camera[:, 2])
        return np.asarray(moved_px / (np.sqrt(extent.prod()) + 1) / apart_s)

    # A box jitters by more than a slow subject moves, so speed is that of its own corners.
    shift, flow = own(*centres), own(*followed(config.core, is_inside=True))
    speed = np.median(np.linalg.norm(flow if len(flow) else shift[None], axis=1))
    return Step(float(speed), float(shift[0]))


def contradiction(travel: str, steps: list[Step], config: TravelConfig) -> float:
    """From 0 to 1: how clearly the steps go against "moving", "still", "left" or "right"."""
    speeds, rightward = np.array(steps).T

    def moves(speed: float) -> float:
        return float(np.interp(speed, config.still_to_moving, (0, 1)))

    if travel == "still":
        return moves(np.quantile(speeds, 1 - config.speed_quantile))
    along = {"moving": speeds, "right": rightward, "left": -rightward}[travel]
    return 1 - moves(np.quantile(along, config.speed_quantile))
