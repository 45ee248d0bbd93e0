"""Finding what is too small for the detector, by running it again on tiles of the picture.

The detector sees a whole picture at about 600 px across, where a distant walker is less than one
of its patches. So it is also shown:

- a small, enlarged tile around each *spot*. A spot is a small region that changed, a small box that
  the detector was unsure of, or an object that a tile showed before and that has changed since;
- all of a large picture in tiles at full resolution, once in each scene, for what stands still.

What a tile shows is remembered until its pixels change. Sizes that end in `_px` are in the pixels
that the detector sees.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from artstvg_cli.core.arrays import Array, Picture
from artstvg_cli.core.boxes import box_centre, box_containment, box_iou, box_size
from artstvg_cli.index.change import share_in_boxes
from artstvg_cli.index.detections import Detections, has_room, joined, rows_of, select_objects
from artstvg_cli.index.frame_change import FrameChange
from artstvg_cli.index.window import ResumeState
from artstvg_cli.models.confidence import FAINT_LOGIT, LIKELY_LOGIT, SURE_LOGIT, WEAK_LOGIT
from artstvg_cli.models.images import resize_tensor
from artstvg_cli.models.protocols import TilingDetector
from artstvg_cli.runtime.storage import prefixed, under

# Which spots get a tile.
_SMALL_PX = 56  # the longer side, in the whole picture, under which the detector does poorly
_MAX_KEPT_PX = 72  # a larger object is left to the whole picture; so is a larger change
_NOISE_LEVELS = 15  # of 255: a grey pixel that differs by more has changed
_MIN_CHANGED_PIXELS = 3  # of the grey picture, for a spot
_MIN_CHANGED_SHARE = 0.1  # of an object's box, from which it is looked for again
_COVERED_SHARE = 0.5  # of a spot or a sure box, in the other: the spot needs no tile
_MIN_SPOT_FRAME_PX = 14  # in the frame's own pixels; nothing smaller can be recognised

# How many spots get a tile. These rates are for a frame that the detector sees at full resolution.
# One with four times as many pixels gets four times as many tiles, and as many more misses.
_TILES_PER_FRAME, _MAX_TILES_PER_FRAME = 0.5, 8
# A miss is a tile that shows no mover. New spots wait while there have been too many.
_MISSES_PER_S = 0.2
_SAVED_MISSES_S = 15.0  # the misses of this long can be saved up, for when something happens
_REST_S = 8.0  # the place of a miss, such as a flag in the wind, gets no tile for this long
_REST_GRID = 18, 32  # rows and columns of such places

# A spot's tile.
_TILE_PX = 192
_OBJECT_PX = 80  # the spot's longer side in its tile
_MAX_ZOOM = 4.0  # from the frame's own pixels
_OBJECTS_PER_TILE = 3
_MIN_OBJECT_PX = 24  # in any tile; a smaller box is a detail, or noise
_RIM_PX = 2  # a box this near a tile's edge is cut off by it

# The sweep of a whole picture.
_SWEEP_UNDER_SCALE = 0.6  # a picture is large if the detector sees it at less than this scale
_NEW_SCENE_SHARE = 0.25  # of the pixels: if more have changed, nothing stood still
_MIN_SWEEP_GAP_S = 20.0  # so that a film with many cuts is not swept at each
_SWEEP_TILE_PX = 768
_SWEEP_OVERLAP_PX = 96

_SAME_OBJECT_IOU = 0.3  # between a box from a tile and another; small boxes are loose
_STILL_LOGITS = 2.0  # what stands still ranks this much lower, so it cannot crowd out what moves


class _State(NamedTuple):
    reference: Picture  # [rows, columns] each grey pixel as it was when it last changed
    rests_until_s: Array  # [_REST_GRID]
    missed_until_s: Array  # [] when the misses so far will have been paid for
    swept_at_s: Array  # []
    is_sweep_due: NDArray[np.bool_]  # []


class TileDetection:
    """The small objects of one video. Give it each frame in turn."""

    def __init__(self, detector: TilingDetector, nouns: Tensor, resume: ResumeState | None) -> None:
        self.detector, self.nouns = detector, nouns
        self._state: _State | None = None
        if resume:
            self._kept = Detections(**under("kept.", resume))
            self._state = _State(*(resume[name].numpy() for name in _State._fields))

    def state_dict(self) -> ResumeState:
        assert self._state
        arrays = {name: torch.tensor(x) for name, x in self._state._asdict().items()}
        return arrays | prefixed("kept.", self._kept._asdict())

    def __call__(self, change: FrameChange, picture: Tensor, whole: Detections) -> Detections:
        """Add what tiles of the frame's `picture` [H, W, 3] show to the objects of the `whole`."""
        grey, time_s = change.now.grey, change.frame.time_s
        seen_px = np.array(self.detector.input_px(*picture.shape[1::-1]))
        if not self._state:
            self._kept = rows_of(whole, slice(0))
            never_s = np.array(-np.inf)
            self._state = _State(
                grey, np.full(_REST_GRID, never_s), never_s, never_s, np.array(True)
            )
        changed = cv2.absdiff(self._state.reference, grey) > _NOISE_LEVELS
        is_new_view = change.camera is not None and _moves_a_pixel(change.camera, grey)
        is_new_view |= bool(changed.mean() > _NEW_SCENE_SHARE)
        if is_new_view:
            changed[:] = True
        self._state = self._state._replace(
            reference=np.where(changed, grey, self._state.reference),
            is_sweep_due=self._state.is_sweep_due | is_new_view,
        )

        is_stale = share_in_boxes(changed, self._kept.box.numpy()) > _MIN_CHANGED_SHARE
        still, stale = (rows_of(self._kept, torch.from_numpy(x)) for x in (~is_stale, is_stale))
        spots = self._spots(change, changed, is_new_view, whole, stale, seen_px)
        fresh = joined([rows_of(whole, slice(0)), *self._look(picture, spots, seen_px, time_s)])
        if not is_new_view:
            still = joined([still, *self._sweep_if_due(picture, seen_px, time_s)])
        rank = torch.cat([fresh.objectness, still.objectness - _STILL_LOGITS])
        self._kept, rank = _best(joined([fresh, still]), rank, 0)
        if not len(rank):
            return whole
        rank = torch.cat([whole.objectness, rank])
        return _best(joined([whole, self._kept]), rank, len(whole.box))[0]

    def _spots(
        self,
        change: FrameChange,
        changed: NDArray[np.bool_],
        is_new_view: bool,
        whole: Detections,
        stale: Detections,
        seen_px: Array,
    ) -> Array:
        """Return the boxes [N, 4] that deserve a tile, the most promising first."""
        assert self._state
        box, score = whole.box.numpy(), whole.mover_score.numpy()

        def uncovered(spots: Array, sure_logit: float) -> Array:
            covered = box_containment(spots[:, None], box[score > sure_logit]) > _COVERED_SHARE
            return spots[~covered.any(1)]

        followed = stale.box[stale.mover_score > WEAK_LOGIT].numpy()
        is_unsure = (score > FAINT_LOGIT) & (_longer_px(box, seen_px) < _SMALL_PX)
        unsure = box[is_unsure & (share_in_boxes(changed, box) > _MIN_CHANGED_SHARE)]
        regions = _regions(_changed_despite_camera(change) if is_new_view else changed)
        regions = regions[_longer_px(regions, seen_px) < _MAX_KEPT_PX]
        new = uncovered(np.concatenate([unsure, regions]), LIKELY_LOGIT)
        time_s, size = change.frame.time_s, np.array(change.frame.rgb.shape[1::-1])
        is_due = (
            (self._state.rests_until_s[_place_of(new)] <= time_s)
            & (self._state.missed_until_s <= time_s)
            & (_longer_px(new, size) >= _MIN_SPOT_FRAME_PX)
        )
        # A followed object needs a surer box, so that it does not go to and fro between two views.
        return np.concatenate([uncovered(followed, SURE_LOGIT), new[is_due]])

    def _look(
        self, picture: Tensor, spots: Array, seen_px: Array, time_s: float
    ) -> Iterator[Detections]:
        """Yield the objects in the tiles of the first few spots."""
        assert self._state
        size = np.array(picture.shape[1::-1])
        reduction = size.prod() / seen_px.prod()  # frame pixels for each that the detector sees
        budget = np.clip(round(_TILES_PER_FRAME * reduction), 1, _MAX_TILES_PER_FRAME)
        chosen: list[tuple[Array, NDArray[np.int64]]] = []
        while len(spots) and len(chosen) < budget:
            side = float(_longer_px(spots[0], size)) * _TILE_PX / _OBJECT_PX
            side = min(round(max(side, _TILE_PX / _MAX_ZOOM)), size.min())
            corner = (box_centre(spots[0]) * size - side / 2).clip(0, size - side).astype(int)
            chosen.append((spots[0], np.concatenate([corner, corner + side])))
            is_shown = box_containment(spots[1:], chosen[-1][1] / np.tile(size, 2)) > 0.99
            spots = spots[1:][~is_shown]
        tiles = [region for _, region in chosen]
        found = self._detect(picture, tiles, (_TILE_PX, _TILE_PX), seen_px, WEAK_LOGIT)
        for (spot, _), objects in zip(chosen, found, strict=True):
            yield (objects := rows_of(objects, slice(_OBJECTS_PER_TILE)))
            if not (objects.mover_score > LIKELY_LOGIT).any():
                self._state.rests_until_s[_place_of(spot)] = time_s + _REST_S
                since_s = self._state.missed_until_s.clip(time_s - _SAVED_MISSES_S, time_s)
                until_s = np.array(since_s + 1 / (_MISSES_PER_S * reduction))
                self._state = self._state._replace(missed_until_s=until_s)

    def _sweep_if_due(self, picture: Tensor, seen_px: Array, time_s: float) -> Iterator[Detections]:
        assert self._state
        size, state = np.array(picture.shape[1::-1]), self._state
        is_large = seen_px.prod() / size.prod() < _SWEEP_UNDER_SCALE**2
        if is_large and state.is_sweep_due and time_s >= state.swept_at_s + _MIN_SWEEP_GAP_S:
            self._state = state._replace(swept_at_s=np.array(time_s), is_sweep_due=np.array(False))
            (width, lefts), (height, tops) = map(_cover, size)
            for top in tops:  # a row at a time, which bounds the memory
                tiles = [np.array([left, top, left + width, top + height]) for left in lefts]
                yield from self._detect(picture, tiles, (width, height), seen_px, LIKELY_LOGIT)

    def _detect(
        self,
        picture: Tensor,
        regions: list[NDArray[np.int64]],
        tile_px: tuple[int, int],
        seen_px: Array,
        min_logit: float,
    ) -> Iterator[Detections]:
        """Yield each region's small, whole objects. Regions are in the picture's own pixels."""
        if not regions:
            return
        size = np.tile(picture.shape[1::-1], 2)
        cut = (picture[None, y1:y2, x1:x2] for x1, y1, x2, y2 in regions)
        tiles = torch.cat([resize_tensor(tile, *tile_px) for tile in cut])
        for region, proposals in zip(regions, self.detector.detect_tiles(tiles), strict=True):
            objects = select_objects(proposals, self.detector, self.nouns)
            in_tile = objects.box.numpy()
            box = (in_tile * np.tile(box_size(region), 2) + np.tile(region[:2], 2)) / size
            at_rim = np.abs(in_tile - [0, 0, 1, 1]) * np.tile(tile_px, 2) < _RIM_PX
            is_wanted = (
                ~(at_rim & (region > 0) & (region < size)).any(1)
                & (objects.objectness.numpy() > min_logit)
                & (_longer_px(in_tile, np.array(tile_px)) >= _MIN_OBJECT_PX)
                & (_longer_px(box, seen_px) < _MAX_KEPT_PX)
            )
            objects = objects._replace(box=torch.from_numpy(box).float())
            yield rows_of(objects, torch.from_numpy(is_wanted))


def _best(objects: Detections, rank: Tensor, distinct: int) -> tuple[Detections, Tensor]:
    """Keep one box of each object, highest rank first. Returns their ranks too.

    The first `distinct` boxes are known to be of different objects.
    """
    box, order = objects.box.numpy(), objects.objectness.argsort(descending=True, stable=True)
    is_same = box_iou(box[:, None], box) > _SAME_OBJECT_IOU
    is_same[:distinct, :distinct] = False
    kept, is_suppressed = list[int](), np.zeros(len(box), bool)
    for row in order.tolist():
        if not is_suppressed[row]:
            kept.append(row)
            is_suppressed |= is_same[:, row]
    rows = torch.tensor(kept, dtype=torch.long)
    rows = rows[rank[rows].argsort(descending=True, stable=True)]
    is_likely = (objects.objectness[rows] > LIKELY_LOGIT).tolist()
    rows = rows[torch.tensor([*map(has_room, range(len(rows)), is_likely)], dtype=torch.bool)]
    return rows_of(objects, rows), rank[rows]


def _cover(length_px: int) -> tuple[int, list[int]]:
    """Return the size and the starts of the fewest overlapping tiles that cover a length."""
    count = max(
        1, math.ceil((length_px - _SWEEP_OVERLAP_PX) / (_SWEEP_TILE_PX - _SWEEP_OVERLAP_PX))
    )
    tile_px = math.ceil((length_px + (count - 1) * _SWEEP_OVERLAP_PX) / count)
    return tile_px, np.linspace(0, length_px - tile_px, count).astype(int).tolist()


def _regions(changed: NDArray[np.bool_]) -> Array:
    """Return the boxes [N, 4] of a mask's connected parts, the one with most pixels first."""
    joined_up = cv2.morphologyEx(changed.view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3)))
    stats = cv2.connectedComponentsWithStats(joined_up)[2][1:]  # left, top, width, height, pixels
    stats = stats[stats[:, 4] >= _MIN_CHANGED_PIXELS]
    stats = stats[np.argsort(-stats[:, 4], kind="stable")]
    corners = np.concatenate([stats[:, :2], stats[:, :2] + stats[:, 2:4]], 1)
    return np.asarray(corners / np.tile(changed.shape[::-1], 2))


def _changed_despite_camera(change: FrameChange) -> NDArray[np.bool_]:
    """Return the grey pixels that the camera's move does not explain. None, if that is unknown."""
    now, size = change.now.grey, change.now.grey.shape[::-1]
    if change.camera is None:
        return np.zeros(now.shape, bool)
    move = change.camera * np.array(size)[:, None] / [*size, 1]
    before = cv2.warpAffine(change.before.grey, move, size, now.copy(), 0, cv2.BORDER_TRANSPARENT)
    # The move is known only to about a pixel, so any neighbouring level is allowed for.
    low, high = (nearby(before, np.ones((3, 3))) for nearby in (cv2.erode, cv2.dilate))
    return np.asarray(cv2.absdiff(now.clip(low, high), now) > _NOISE_LEVELS)


def _moves_a_pixel(camera: Array, grey: Picture) -> bool:
    shift = (camera - np.eye(2, 3)) @ [[0, 1], [0, 1], [1, 1]]  # of two opposite corners
    return bool(np.abs(shift).max() * max(grey.shape) >= 1)


def _longer_px(box: NDArray[np.floating], size_px: Array) -> Array:
    return np.asarray((box_size(box) * size_px).max(-1))


def _place_of(box: Array) -> tuple[NDArray[np.int64], ...]:
    """Return the row and the column of `_REST_GRID` in which each box's centre lies."""
    cell = (box_centre(box)[..., ::-1] * _REST_GRID).astype(int).clip(0, np.array(_REST_GRID) - 1)
    return cell[..., 0], cell[..., 1]
