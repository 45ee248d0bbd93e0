"""Whether a subject moves, and which way, once the camera's movement is taken out."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from artstvg_cli.core.arrays import Array, Picture
from artstvg_cli.core.results import Tube
from artstvg_cli.index.camera import to_grey
from artstvg_cli.search.crops.frames import FrameSource

TRAVEL_SIDE_PX = 480
_CORNERS = 150  # followed in the background, and in the box
_MIN_CORNER_QUALITY = 0.01
_MIN_CORNER_GAP_PX = 3
_MIN_BACKGROUND_CORNERS = 12  # with fewer, the camera's movement is not known
_PYRAMID_LEVELS = 4
_CORE = 0.7  # of the box's sides; its rim is background
_SPEED_QUANTILE = 0.75  # a subject that moves may also pause
# In the subject's own sizes a second: clearly still, and clearly moving.
_STILL_TO_MOVING = (0.03, 0.12)


class Step(NamedTuple):
    """A subject's movement from one sample to the next, in its own sizes a second."""

    speed: float
    rightward: float


def measure_steps(
    wanted: Sequence[tuple[Tube, Sequence[tuple[float, float]]]],
    frames: FrameSource,
    size_px: tuple[int, int],
) -> list[list[Step]]:
    """Measure each tube's steps between its pairs of times, reading the video once for all."""
    steps = [list[Step]() for _ in wanted]
    ending_at: dict[float, list[tuple[int, float]]] = defaultdict(list)  # a tube, and from when
    needed_until_s: dict[float, float] = defaultdict(float)
    for number, (_, pairs) in enumerate(wanted):
        for from_s, to_s in pairs:
            ending_at[to_s].append((number, from_s))
            needed_until_s[from_s] = max(needed_until_s[from_s], to_s)
    greys: dict[float, Picture] = {}
    for frame in frames.at({*ending_at, *needed_until_s}):
        now_s = frame.time_s
        greys = {t: grey for t, grey in greys.items() if needed_until_s[t] >= now_s}
        greys[now_s] = to_grey(frame.rgb, TRAVEL_SIDE_PX)
        for number, from_s in (pair for pair in ending_at[now_s] if pair[1] in greys):
            boxes = wanted[number][0].boxes_at([from_s, now_s]) / (size_px * 2)
            if step := measure_step((greys[from_s], greys[now_s]), boxes, now_s - from_s):
                steps[number].append(step)
    return steps


def measure_step(greys: tuple[Picture, Picture], boxes: Array, apart_s: float) -> Step | None:
    """Measure from two frames and the subject's boxes [2, 4] in them, as fractions of the picture.

    Returns None if the camera's movement cannot be found.
    """
    corners = boxes.reshape(2, 2, 2) * greys[0].shape[::-1]  # [frames, corners, xy]
    centres, extent = corners.mean(1), corners[0, 1] - corners[0, 0]

    def followed(share: float, is_inside: bool) -> tuple[Array, Array]:
        mask = np.full_like(greys[0], not is_inside)
        (x1, y1), (x2, y2) = (centres[0] + np.outer([-1, 1], extent) * share / 2).clip(min=0)
        mask[int(y1) : int(y2) + 1, int(x1) : int(x2) + 1] = is_inside
        points = cv2.goodFeaturesToTrack(
            greys[0], _CORNERS, _MIN_CORNER_QUALITY, _MIN_CORNER_GAP_PX, mask=mask
        )
        if points is None:
            return np.zeros((0, 2)), np.zeros((0, 2))
        moved, found, _ = cv2.calcOpticalFlowPyrLK(
            *greys, points, points.copy(), maxLevel=_PYRAMID_LEVELS
        )
        is_found = found.ravel() > 0
        before, after = (x.reshape(-1, 2)[is_found].astype(np.float64) for x in (points, moved))
        return before, after

    background = followed(1, is_inside=False)
    if len(background[0]) < _MIN_BACKGROUND_CORNERS:
        return None
    camera, agreeing = cv2.estimateAffinePartial2D(*background)
    if camera is None or agreeing.sum() < _MIN_BACKGROUND_CORNERS:
        return None

    def without_camera(before: Array, after: Array) -> Array:
        moved_px = after - (before @ camera[:, :2].T + camera[:, 2])
        return np.asarray(moved_px / (np.sqrt(extent.prod()) + 1) / apart_s)

    # A box jitters by more than a slow subject moves, so speed comes from the corners inside it.
    shift, flow = without_camera(*centres), without_camera(*followed(_CORE, is_inside=True))
    speed = np.median(np.linalg.norm(flow if len(flow) else shift[None], axis=1))
    return Step(float(speed), float(shift[0]))


def travel_contradiction(travel: str, steps: list[Step]) -> float:
    """Return from 0 to 1 how clearly the steps go against "moving", "still", "left" or "right"."""
    speeds, rightward = np.array(steps).T

    def moves(speed: float) -> float:
        return float(np.interp(speed, _STILL_TO_MOVING, (0, 1)))

    if travel == "still":
        return moves(np.quantile(speeds, 1 - _SPEED_QUANTILE))
    along = {"moving": speeds, "right": rightward, "left": -rightward}[travel]
    return 1 - moves(np.quantile(along, _SPEED_QUANTILE))
