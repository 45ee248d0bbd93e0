"""Presence: entering, leaving, and coming out of a thing.

A visit also begins with the video, at a cut, or when its subject comes out from behind something.
So before a stay its subject is taken to have been there, unless it is seen to come in.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Array, moving_mean, ramp
from artstvg_cli.core.boxes import box_centre, box_size
from artstvg_cli.core.nouns import VEHICLES
from artstvg_cli.core.pace import frames_in
from artstvg_cli.core.plan import Plan, Step, Subject
from artstvg_cli.index.config import Framing
from artstvg_cli.steps.change import Change, chance_of_after
from artstvg_cli.steps.kind import Kind, Looks, StepPhrases, Wording
from artstvg_cli.steps.motion import BORDER, STATE_FPS, Motion
from artstvg_cli.steps.rule import Rule, States
from artstvg_cli.steps.sampling import WITH_SURROUNDINGS

_COMING_IN_S = 1.5  # how long it takes to come wholly into view
_FOLLOWED_S = 2.0  # and for how long its first movement is measured
# Each pair is where a sign begins to count, and where it is clear.
_NEAR_BORDER_SIZES = 0.7, 0.15  # from the box to the border, at the first sight of it
_INWARD_SIZES = 0.08, 0.3
_FILLING_HEIGHT = 0.7, 0.85  # of the picture's: it has come in past the camera
_SHRINKING = 0.05, 0.25  # of the logarithm of its size
_DOORWAY_CHANCE = 0.4, 0.85
_BESIDE = 0.15, 0.5  # `Motion.beside`, for the thing that it comes out of
_TRAVELLED_SIZES = 0.1, 0.35
_SLIVER_SHARES = 1.2, 0.5  # of the usual width and height; someone who lies is wider
# Between sparse samples someone may walk this far unseen, and this much of it counts as inward.
_UNSEEN_SIZES_PER_S, _UNSEEN_INWARD_SIZES_PER_S = 0.7, 0.3
_ZONE_SMOOTHING_S = 0.6

# The crops say whether a stay that begins or ends in the picture has gone through a doorway.
_DOORWAY = Wording(
    before=(
        ("{who} in a room",), ("{who} in a street",), ("{who} outdoors",),
        ("{who} next to a wall",), ("{who} behind a pillar",), ("{who} behind a car",),
    ),
    after=(("{who} in a doorway",), ("{who} walking through a door",), ("{who} at an open door",)),
)  # fmt: skip
_AT_THE_THING = _DOORWAY._replace(after=(("{who} {doing}",), ("{who} next to {thing}",)))
_EMERGING = {"coming", "emerging", "appearing"}
_BOARDING = {"getting", "climbing", "boarding", "stepping", "hopping", "jumping"}


@dataclass(frozen=True)
class Presence(Change):
    framing: ClassVar[Framing] = WITH_SURROUNDINGS

    def crop_times(self, step: StepPhrases, motion: Motion) -> list[float]:
        sampled_s, end = motion.sampled_s, -1 if self.is_backwards else 0
        is_early = np.abs(sampled_s - sampled_s[end]) < _COMING_IN_S * 2 / 3
        has_end = abs(sampled_s[end] - motion.time_s[end]) > 0.5 / STATE_FPS
        return [*sampled_s[is_early & has_end].tolist()[:: frames_in(1 / STATE_FPS, motion.fps)]]

    def states(self, step: StepPhrases, motion: Motion, looks: Looks) -> States:
        state = in_view(motion, chance_of_after(step, motion, looks))
        return States(-state if self.is_backwards else state, 0 * state, 0 * state, 0 * state + 1)


@dataclass(frozen=True)
class Emerging(Presence):
    """To come out of a garage or a taxi is to appear at it, and not to leave the picture."""

    has_goal: ClassVar[bool] = True

    def states(self, step: StepPhrases, motion: Motion, looks: Looks) -> States:
        there, state = np.flatnonzero(motion.is_there), np.ones(len(motion.time_s))
        if len(there) > 1 and there[0] > 0:
            first = there[: frames_in(_FOLLOWED_S, STATE_FPS) + 1]
            chance = chance_of_after(step, motion, looks)[first].mean()
            is_at = max(ramp(motion.beside[first].max(), _BESIDE), ramp(chance, _DOORWAY_CHANCE))
            state -= _outside(there, len(state)) * is_at * _has_travelled(motion, first)
        return States(state, 0 * state, 0 * state, 0 * state + 1)


_RULE = Rule(duration_s=2.0)
KINDS = {
    "enter": Presence(_RULE, _DOORWAY),
    "leave": Presence(_RULE, _DOORWAY, is_backwards=True),
}


def kind_of(step: Step, who: Subject, plan: Plan) -> Kind | None:
    """To walk away is travel, and to get into a car is an activity."""
    if _comes_out(step):
        return Emerging(_RULE, _AT_THE_THING)
    goes_away = step.kind == "leave" and {"away", "off"} & {*step.phrase.split()}
    return None if goes_away or _is_boarding(step) else KINDS.get(step.kind)


def _comes_out(step: Step) -> bool:
    """Whoever "walks out of the room" may be seen from inside it, so that is left as leaving."""
    if step.kind != "leave" or not step.thing:
        return False
    is_vehicle = step.thing.split()[-1] in VEHICLES
    return is_vehicle or step.phrase.split()[0] in _EMERGING | _BOARDING


def _is_boarding(step: Step) -> bool:
    return bool(step.thing) and step.phrase.split()[0] in _BOARDING


def in_view(motion: Motion, doorway: Array) -> Array:
    """Return [T], from 0 to 1. With zones, only what is within them is in view."""
    there = np.flatnonzero(motion.is_there)
    state, frame = np.ones(len(doorway)), np.arange(len(doorway))
    if len(there) < 2:
        return state
    for frames in there, there[::-1]:  # leaving is entering, played backwards
        if frames[0] not in (0, frame[-1]):
            state *= 1 - _outside(frames, len(state)) * _has_come_in(motion, doorway, frames)
    if motion.zones.wanted:
        is_in = replace(motion.zones, ignored=()).follow(motion.box.tolist(), motion.picture_px)
        state *= moving_mean(np.array(is_in, float), frames_in(_ZONE_SMOOTHING_S, STATE_FPS))
    return state


def _outside(frames: NDArray[np.int64], count: int) -> Array:
    """[count]: it is 1 before the first of these frames, and falls to 0 as the subject comes in."""
    inside_s = ((np.arange(count) - frames[0]) * np.sign(frames[1] - frames[0]) + 1) / STATE_FPS
    return 1 - ramp(inside_s, (0, _COMING_IN_S))


def _unseen_s(motion: Motion) -> float:
    return max(0, motion.gap_s - 1 / STATE_FPS)


def _has_travelled(motion: Motion, frames: NDArray[np.int64]) -> float:
    """From 0 to 1. What the camera turns toward, or something uncovers, has not."""
    unseen_sizes = _UNSEEN_INWARD_SIZES_PER_S * _unseen_s(motion)
    return float(ramp(motion.speed[frames].sum() / STATE_FPS + unseen_sizes / 2, _TRAVELLED_SIZES))


def _has_come_in(motion: Motion, doorway: Array, frames: NDArray[np.int64]) -> float:
    """Return from 0 to 1 how clearly the subject comes in, at the start of these frames."""
    first = frames[: frames_in(_FOLLOWED_S, STATE_FPS) + 1]
    box, picture_px = motion.box[first], np.array(motion.picture_px)
    extent_px = box_size(box) + 1
    size_px = np.sqrt(extent_px.prod(1))
    # For the left, top, right and lower border: how far from it, and how far it then moves inward.
    gaps_px = np.hstack([box[:, :2], picture_px - box[:, 2:]])
    centres_px = np.hstack([box_centre(box), picture_px - box_centre(box)])
    inward_px = np.maximum(gaps_px - gaps_px[0], centres_px - centres_px[0]).max(0)
    unseen_s = _unseen_s(motion)
    at_border = ramp(
        gaps_px[0] / size_px.max() - _UNSEEN_SIZES_PER_S * unseen_s, _NEAR_BORDER_SIZES
    )
    # A head that rises or sinks moves the centre too. So up and down only the edge itself counts,
    # unless the border cuts off most of the first box, as of someone who passes under the camera.
    is_sliver = (extent_px[0] <= np.median(extent_px, 0) * _SLIVER_SHARES).all()
    is_sliver &= gaps_px[0, 1::2].min() < BORDER * picture_px[1]
    if not is_sliver:
        inward_px[1::2] = (gaps_px - gaps_px[0]).max(0)[1::2]
    unseen_sizes = _UNSEEN_INWARD_SIZES_PER_S * unseen_s
    by_border = (at_border * ramp(inward_px / size_px.mean() + unseen_sizes, _INWARD_SIZES)).max()
    fills = ramp(extent_px[:, 1].max() / picture_px[1], _FILLING_HEIGHT)
    by_camera = fills * ramp(np.log(size_px.max() / size_px[-1]), _SHRINKING)
    by_door = ramp(doorway[first[: len(first) // 2 + 1]].mean(), _DOORWAY_CHANCE)
    has_emerged = is_sliver and motion.is_steady[first].all()
    return float(
        max(by_border, by_camera, by_door) * max(_has_travelled(motion, first), has_emerged)
    )
