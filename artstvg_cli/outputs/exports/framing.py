"""What a clip shows of each frame: the part that it is cropped to, and the part that is sharp."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import cv2
import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Array, Picture
from artstvg_cli.core.boxes import box_size
from artstvg_cli.core.results import Tube
from artstvg_cli.core.text import clock
from artstvg_cli.errors import UsageError
from artstvg_cli.outputs.annotated import marks_of
from artstvg_cli.outputs.drawing import annotate, box_in
from artstvg_cli.outputs.exports.spans import Cut
from artstvg_cli.video import VideoInfo

# The rest of the picture is rebuilt from this many averages across its longer side. So it is not
# only smoothed, which could be undone: the detail is gone.
_BLUR_CELLS = 20
_BYSTANDER_MARGIN = 0.1  # of their box's shorter side, since a hand may stick out of it
_MAX_REACH_S = 2.0
_SHAPE = re.compile(r"(\d{1,5}(?:\.\d{1,5})?)\s*[:x/]\s*(\d{1,5}(?:\.\d{1,5})?)")
_MAX_ASPECT = 10
_PATH_STEP_S = 0.1
_SMOOTHING_S = 0.5  # the deviation of the Gaussian that smooths the crop's path
_SMOOTHING_PASSES = 4  # after each but the last, the crop is pulled back onto the subject


def parse_shape(text: str | None) -> Fraction | None:
    """Return the width over the height, from a text such as 9:16."""
    if text is None:
        return None
    match = _SHAPE.fullmatch(text.strip().lower())
    width, height = map(Fraction, match.groups() if match else "00")
    if not 0 < max(width, height) <= _MAX_ASPECT * min(width, height):
        raise UsageError(
            f"{text[:40]!r} is not a shape to follow in; give W:H, such as 9:16, with neither side "
            f"over {_MAX_ASPECT} times the other"
        )
    return width / height


@dataclass(frozen=True)
class ClipStyle:
    boxes: bool = False
    spotlight: bool = False
    follow: Fraction | None = None  # the crop's width over its height
    mute: bool = False

    def painter(
        self, cut: Cut, seen: Sequence[Tube], info: VideoInfo
    ) -> Callable[[Picture, float], Picture]:
        """Return what turns each of a cut's frames into the clip's.

        `seen` are its tubes where they really have boxes, which a review may have trimmed past.
        """
        marks_at = marks_of(cut.hits, info)
        follower = self.follow and _Follower(self.follow, cut, info)

        def paint(rgb: Picture, time_s: float) -> Picture:
            marks = marks_at(rgb, time_s)
            if self.spotlight:
                there = (t for t in seen if t.start - 1e-3 <= time_s < t.end and t.boxes)
                sharp = np.zeros(rgb.shape[:2], bool)
                for tube in (tube for tube in there if tube.is_seen_at(time_s)):
                    for one in tube, *map(tube.of_other, tube.others):
                        sharp |= _only_subject(rgb, one, time_s, info.width)
                rgb = _blurred_but(rgb, sharp)
            if follower:
                left, top, width, height = follower.crop(rgb, time_s)
                rgb = rgb[top : top + height, left : left + width]
                corner, size = (left, top) * 2, (width, height) * 2
                marks = [m._replace(box=np.clip(m.box - corner, 0, size)) for m in marks]
            return annotate(rgb, clock(time_s), marks) if self.boxes else rgb

        return paint


def _only_subject(rgb: Picture, tube: Tube, time_s: float, width_px: int) -> NDArray[np.bool_]:
    """Return the pixels [H, W] of a tube's box where nobody else may be at this time."""
    mask = np.zeros(rgb.shape[:2], bool)
    x1, y1, x2, y2 = box_in(rgb, tube, time_s, width_px).round().astype(int)
    mask[y1:y2, x1:x2] = True
    for other in tube.bystanders:
        # They may have come before they were first seen, and go on after they were last.
        reach_s = min(other.end - other.start, _MAX_REACH_S) + 1e-3
        if other.start - reach_s <= time_s <= other.end + reach_s:
            box = np.array(other.box) * rgb.shape[1] / width_px
            margin = _BYSTANDER_MARGIN * box_size(box).min() * np.array([-1, -1, 1, 1])
            x1, y1, x2, y2 = (box + margin).round().clip(min=0).astype(int)
            mask[y1:y2, x1:x2] = False
    return mask


def _blurred_but(rgb: Picture, sharp: NDArray[np.bool_]) -> Picture:
    height_px, width_px = rgb.shape[:2]
    cells = [max(1, side * _BLUR_CELLS // max(width_px, height_px)) for side in rgb.shape[1::-1]]
    averages = cv2.resize(rgb, cells, interpolation=cv2.INTER_AREA)
    smooth = cv2.GaussianBlur(cv2.resize(averages, None, fx=4, fy=4), (0, 0), 2)
    picture = np.asarray(cv2.resize(smooth, (width_px, height_px)), np.uint8)
    picture[sharp] = rgb[sharp]
    return picture


class _Follower:
    """The largest crop of a shape, on a smooth path that keeps the subject in it."""

    def __init__(self, aspect: Fraction, cut: Cut, info: VideoInfo) -> None:
        self._aspect, self._width_px = aspect, info.width
        self._times_s = np.arange(cut.start_s, cut.end_s + _PATH_STEP_S, _PATH_STEP_S)  # [T]
        boxes = _subject_boxes([hit.tube for hit in cut.hits], self._times_s, info)  # [T, 4]
        size_px = np.array(self._size_px(info.width, info.height))
        near, far = boxes[:, :2], boxes[:, 2:]
        # Of a subject that is taller than the crop, the head is kept.
        far[:, 1] = np.minimum(far[:, 1], near[:, 1] + size_px[1])
        self._centres = (near + far) / 2  # [T, 2]
        slack = np.abs(size_px - (far - near)) / 2
        lowest, highest = self._centres - slack, self._centres + slack
        deviation = _SMOOTHING_S / _PATH_STEP_S
        for _ in range(_SMOOTHING_PASSES):
            self._centres = _smoothed(self._centres.clip(lowest, highest), deviation)
            deviation /= math.sqrt(2)

    def crop(self, rgb: Picture, time_s: float) -> tuple[int, int, int, int]:
        """Return its left, top, width and height, in this picture's pixels."""
        size_px = np.array(self._size_px(*rgb.shape[1::-1]))
        centre = np.array([np.interp(time_s, self._times_s, along) for along in self._centres.T])
        corner = centre * rgb.shape[1] / self._width_px - size_px / 2
        left, top = corner.clip(0, rgb.shape[1::-1] - size_px).round().astype(int).tolist()
        return left, top, int(size_px[0]), int(size_px[1])

    def _size_px(self, width_px: int, height_px: int) -> list[int]:
        """Sides are even, since H.264 would otherwise be padded with a black line."""
        widest_px, tallest_px = int(height_px * self._aspect), int(width_px / self._aspect)
        sides = min(width_px, widest_px), min(height_px, tallest_px)
        return [max(1, side // 2 * 2) for side in sides]


def _subject_boxes(tubes: Sequence[Tube], times_s: Array, info: VideoInfo) -> Array:
    """Return the box [T, 4] of the best hit that is under way. Between hits it glides over."""
    boxes, scores = np.zeros((len(times_s), 4)), np.full(len(times_s), -1.0)
    for tube in (tube for tube in tubes if tube.boxes):
        is_best = (tube.start - _PATH_STEP_S < times_s) & (times_s <= tube.end + _PATH_STEP_S)
        is_best &= tube.score > scores
        boxes[is_best], scores[is_best] = tube.boxes_at(times_s[is_best]), tube.score
    if not (is_known := scores >= 0).any():
        return np.tile([info.width / 2, info.height / 2], (len(times_s), 2))
    return np.stack([np.interp(times_s, times_s[is_known], x) for x in boxes[is_known].T], -1)


def _smoothed(path: Array, deviation: float) -> Array:
    """Smooth [T, 2] along time. Its ends are continued straight, so a steady walk is unchanged."""
    reach = math.ceil(3 * deviation)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / deviation) ** 2)
    padded = np.pad(path, ((reach, reach), (0, 0)), "reflect", reflect_type="odd")
    return np.stack([np.convolve(along, weights / weights.sum(), "valid") for along in padded.T], 1)
