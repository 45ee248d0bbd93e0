"""Finds the thing that is picked up or put down. If it is not seen to move, it was not.

It must be in the subject's hands on one side of the step. Under a still camera, it must also lie
at rest on the other side, at a place that it has left on the first. Under a moving camera, it is
enough that it is not on the subject, at the same height, on both sides.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations
from typing import NamedTuple

import cv2
import numpy as np
from torch import Tensor

from artstvg_cli.core.arrays import Array, ramp
from artstvg_cli.core.boxes import box_area, box_centre, box_intersection, box_iou, box_size
from artstvg_cli.core.results import Other, TimedBox, Tube
from artstvg_cli.index.config import Framing
from artstvg_cli.models.confidence import FAINT_LOGIT, SURE_LOGIT
from artstvg_cli.models.protocols import Detector
from artstvg_cli.runtime.array_cache import Vector
from artstvg_cli.search.crops.cache import CropCache
from artstvg_cli.search.crops.framing import Crop, crop_around
from artstvg_cli.search.whether.proposals import Sought, best_proposals
from artstvg_cli.steps.kind import Carried

_FRAMING = Framing(1.7, 1.0, 32)
_KEPT = 8  # proposals in each crop
_MAX_AREA_SHARE = 0.6  # of the subject's box; a larger proposal is the subject itself
_IN_HAND_SHARE = 0.2  # of the thing's box lies within the subject's box, or their reach
_REACH = 0.15  # outside the subject's box, as a share of its length
_LIFT = 0.2  # a thing that is picked up rises by this share of the subject's height, or more
_SAME_PLACE_IOU = 0.3
_PART_SHARE = 0.7  # of a box lies within another, if it is a detail of that
_MIN_REST_LOGIT = FAINT_LOGIT + 0.2
_GREY_SIDE_PX, _CHANGED_LEVELS = 128, 20  # of the pictures whose pixels are compared
_UNSTEADY_SURENESS = 0.7  # at most, where a moving camera hides whether it rests
# Each pair is where a sign begins to count, and where it is clear.
_HELD_LOGITS = FAINT_LOGIT + 0.4, FAINT_LOGIT + 1.4
_STILL_CHANGE, _GONE_CHANGE = (0.25, 0.1), (0.15, 0.35)  # the share of its pixels that differ


class SeenThing(NamedTuple):
    sureness: float  # from 0 to 1
    other: Other


@dataclass
class ThingFinder:
    detector: Detector
    crops: CropCache
    size_px: tuple[int, int]

    def find(self, asked: Sequence[tuple[Tube, Carried, Tensor]]) -> list[SeenThing | None]:
        """Each comes with its subject's stay, and the detector's embeddings [N, D] of its names.

        One whose frames can no longer be had gives None.
        """
        views = [self._views(stay, thing) for stay, thing, _ in asked]
        text = {thing.text: embeddings for _, thing, embeddings in asked}
        sought = [
            [Sought(crop, thing.text) for crop in (held, *resting)]
            for (_, thing, _), (held, resting, _) in zip(asked, views, strict=True)
        ]
        found = best_proposals(self.detector, self.crops, chain.from_iterable(sought), text, _KEPT)
        compared = [(*resting, *vacated) if vacated else () for _, resting, vacated in views]
        greys = self.crops.cached(f"grey {_GREY_SIDE_PX}", chain(*compared), self._greys)
        seen = list[SeenThing | None]()
        for (stay, thing, _), keys, crops in zip(asked, sought, compared, strict=True):
            if not (found.keys() >= {*keys} and greys.keys() >= {*crops}):
                seen.append(None)
                continue
            held, *by_picture = (self._in_picture(found[key], key.crop, stay) for key in keys)
            places, rest = np.vstack([held[:0], *by_picture]), None
            if thing.is_steady:
                pictures = [greys[crop] for crop in crops]
                resting, vacated = pictures[: len(thing.rest_s)], pictures[len(thing.rest_s) :]
                held = held[[not self._stays_behind(stay, thing, x[:4], vacated) for x in held]]
                rest = self._rest(stay, thing, places, resting, vacated)
            seen.append(_seen(stay, thing, held, places, rest))
        return seen

    def crops_for(self, stay: Tube, thing: Carried) -> list[Crop]:
        held, resting, vacated = self._views(stay, thing)
        return [held, *resting, *vacated]

    def _place(self, stay: Tube, thing: Carried) -> Crop:
        return crop_around(stay, thing.time_s, self.size_px, _FRAMING)

    def _views(self, stay: Tube, thing: Carried) -> tuple[Crop, list[Crop], list[Crop]]:
        """Return a crop of the subject holding it, and of its place with it and without it.

        A moving camera keeps no place in view. It gives one crop of the subject without the thing.
        """
        held = crop_around(stay, thing.held_s[0], self.size_px, _FRAMING)
        if not thing.is_steady:
            empty_handed = [crop_around(stay, x, self.size_px, _FRAMING) for x in thing.rest_s[:1]]
            return held, empty_handed, []
        place = self._place(stay, thing)
        resting = [place._replace(time_s=time_s) for time_s in thing.rest_s]
        return held, resting, [place._replace(time_s=time_s) for time_s in thing.held_s]

    def _greys(self, crops: list[Crop]) -> Iterator[tuple[Crop, Vector]]:
        for crop, rgb in self.crops.cut(crops, _GREY_SIDE_PX):
            yield crop, cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32).ravel()

    def _in_picture(self, proposals: Array, crop: Crop, stay: Tube) -> Array:
        """Return the proposals [N, 5] that are small enough, in pixels of the whole picture."""
        box = crop.in_picture(proposals[:, :4], self.size_px)
        is_small = box_area(box) < _MAX_AREA_SHARE * box_area(stay.boxes_at(crop.time_s))
        return np.column_stack([box, proposals[:, 4]])[is_small]

    def _corners(self, stay: Tube, thing: Carried, box: Array) -> Array:
        """From a box [4] in the whole picture to its corners [2, 2] in the grey ones."""
        low, high = np.reshape(self._place(stay, thing).region, (2, 2)) * self.size_px
        return np.asarray((box.reshape(2, 2) - low) / (high - low) * _GREY_SIDE_PX)

    def _stays_behind(
        self, stay: Tube, thing: Carried, box: Array, vacated: Sequence[Vector]
    ) -> bool:
        """What is still there when the subject has moved on was not in their hands."""
        corners = self._corners(stay, thing, box)
        is_shown = ((corners >= 0) & (corners <= _GREY_SIDE_PX)).all()
        return bool(is_shown) and any(
            not box_intersection(box, _reach_of(stay.boxes_at(time_s)))
            and _changed(vacated[0], picture, corners) < _STILL_CHANGE[0]
            for time_s, picture in zip(thing.held_s[1:], vacated[1:], strict=True)
        )

    def _rest(
        self,
        stay: Tube,
        thing: Carried,
        places: Array,
        resting: Sequence[Vector],
        vacated: Sequence[Vector],
    ) -> tuple[float, Array | None]:
        """Return how clearly it lay still at one of the places [N, 5] and left it, and that box."""
        reach = _reach_of(stay.boxes_at(thing.time_s))
        is_near = (box_intersection(places[:, :4], reach) > 0) & (places[:, 4] > _MIN_REST_LOGIT)
        best: tuple[float, Array | None] = 0.0, None
        for box in places[is_near, :4]:
            corners = self._corners(stay, thing, box)
            # The subject may hide it in one of the pictures, so any two of them will do.
            for first, second in combinations(resting, 2):
                is_still = ramp(_changed(first, second, corners), _STILL_CHANGE)
                is_gone = ramp(min(_changed(first, x, corners) for x in vacated), _GONE_CHANGE)
                best = max(best, (float(is_still * is_gone), box), key=lambda pair: pair[0])
        return best


def _reach_of(subject: Array) -> Array:
    """A person's box often leaves out an outstretched hand."""
    return np.asarray(subject + _REACH * box_size(subject).max() * np.array([-1, -1, 1, 1]))


def _changed(one: Vector, other: Vector, corners: Array) -> float:
    """Return the share of the pixels within a box [2, 2] that differ between two grey pictures."""
    (x1, y1), (x2, y2) = corners.round().clip(0, _GREY_SIDE_PX - 1).astype(int)
    differs = np.abs(one - other).reshape(_GREY_SIDE_PX, _GREY_SIDE_PX) > _CHANGED_LEVELS
    return float(differs[y1 : max(y2, y1 + 1), x1 : max(x2, x1 + 1)].mean())


def _in_hand(subject: Array, proposals: Array, places: Array) -> Array:
    """Keep the proposals [N, 5] that the subject may hold. Things lay at rest at the `places`."""
    box = proposals[:, :4]
    is_on_subject, is_in_reach = (
        box_intersection(box, x) > _IN_HAND_SHARE * box_area(box)
        for x in (subject, _reach_of(subject))
    )
    # At arm's length it counts only if it is sure, and is not something that lay there anyway.
    lay_there = (box_iou(box[:, None], places[None, :, :4]) > _SAME_PLACE_IOU).any(1)
    return proposals[is_on_subject | (is_in_reach & ~lay_there & (proposals[:, 4] > SURE_LOGIT))]


def _held_all_along(stay: Tube, thing: Carried, held: Array, places: Array) -> float:
    """Say how clearly one of the `places` [N, 5] is on the subject, as high as the box `held`."""
    if not thing.rest_s:
        return 0.0

    def height(box: Array, subject: Array) -> Array:
        return np.asarray((subject[3] - box_centre(box)[..., 1]) / (box_size(subject)[1] + 1))

    holding, resting = stay.boxes_at([thing.held_s[0], thing.rest_s[0]])
    places = _in_hand(resting, places, places[:0])
    is_level = np.abs(height(places[:, :4], resting) - height(held, holding)) < _LIFT
    return float(ramp(places[is_level, 4], _HELD_LOGITS).max(initial=0))


def _seen(
    stay: Tube, thing: Carried, held: Array, places: Array, rest: tuple[float, Array | None] | None
) -> SeenThing:
    """`held` [N, 5] are the proposals from when it should be in hand, and `places` at rest."""
    subject = stay.boxes_at(thing.held_s[0])
    if not len(held := _in_hand(subject, held, places if rest else places[:0])):
        return SeenThing(0.0, Other(thing.text, ()))
    best = held[held[:, 4].argmax()]
    if rest:
        has_moved, place = rest
    else:
        has_moved = _UNSTEADY_SURENESS * (1 - _held_all_along(stay, thing, best[:4], places))
        place = None
    # It lies at its place until it is taken, and goes with the subject from there.
    boxes = {thing.held_s[0]: best[:4]}
    if place is None:
        moved = box_centre(stay.boxes_at(thing.time_s)) - box_centre(subject)
        boxes[thing.time_s] = best[:4] + np.tile(moved, 2)
    else:
        # A detail may show the change best. The likeliest box around it is the whole thing.
        around = places[box_intersection(places[:, :4], place) >= _PART_SHARE * box_area(place)]
        place = around[around[:, 4].argmax(), :4]
        boxes |= {thing.time_s: place, thing.rest_s[0]: place}
    timed = (TimedBox(t, _rounded(boxes[t])) for t in sorted(boxes))
    sureness = min(float(ramp(best[4], _HELD_LOGITS)), has_moved)
    return SeenThing(sureness, Other(thing.text, tuple(timed)))


def _rounded(box: Array) -> tuple[float, ...]:
    return tuple(box.clip(0).round(1).tolist())
