"""A step's states along a stay: from its geometry, and from crops where the track changes."""

import math
from collections.abc import Mapping
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Array, moving_max, softmax
from artstvg_cli.core.pace import frames_in
from artstvg_cli.core.results import Tube
from artstvg_cli.core.zones import Zones
from artstvg_cli.index.config import Framing
from artstvg_cli.query.embedding import StepQuery
from artstvg_cli.query.kinds import Kind
from artstvg_cli.runtime.array_cache import Vector
from artstvg_cli.search.crops.framing import BODY, Crop, crop_around, crop_times
from artstvg_cli.search.when.activity import MIN_STAY_S, activity_state
from artstvg_cli.search.when.geometry import GEOMETRY, Context, active
from artstvg_cli.search.when.motion import STATE_FPS, Motion
from artstvg_cli.search.when.presence import COMING_IN_S
from artstvg_cli.search.when.rule import States, rise

_WITH_SURROUNDINGS = Framing(1.7, 1.0, 16)  # for a thing in the hand, or a door
_LOGITS_PER_COSINE = 100.0  # about what the appearance model was trained with
# What one whole step does: to the chance of a posture, and in logits to a thing and to a clause.
_POSTURE_RISE, _THING_RISE, _CLAUSE_RISE = 0.55, 2.2, 3.0
_MIN_CLAUSE_LOGITS = 0.0, 3.0  # above its baseline: the thing is not there, and it clearly is
_CROPS_PER_DURATION = 3  # of a step, where its track changes
_WORTH_CROPS = 0.2  # of a whole step's change in geometry
MOVEMENT_QUANTILE = 0.75  # a subject that moves may also pause
_MIN_ACTIVE = 0.5
_ACTIVITY_CROPS, _ACTIVITY_CROPS_S = 20, 40.0  # at most this many, in each stretch of this long


def wanted_crops(step: StepQuery, stay: Tube, motion: Motion, fps: float) -> list[Crop]:
    """Choose the crops for a step. `fps` is the rate at which the video was sampled."""
    kind, sampled_s = step.phrases.kind, np.array([timed.time for timed in stay.boxes])
    if kind.is_lasting:
        times_s = _activity_times(step, stay, motion, fps)
    elif not len(step.states):
        times_s = []
    elif kind.crops_show == "doorway":
        end, watched_s = (0, motion.time_s[0]) if kind.rise > 0 else (-1, motion.time_s[-1])
        is_early = np.abs(sampled_s - sampled_s[end]) < COMING_IN_S * 2 / 3
        has_end = abs(sampled_s[end] - watched_s) > 0.5 / STATE_FPS
        times_s = sampled_s[is_early & has_end].tolist()[:: frames_in(1 / STATE_FPS, fps)]
    else:
        stride = frames_in(kind.duration_s / _CROPS_PER_DURATION, fps)
        is_due = np.floor(sampled_s * fps + 0.01) % stride == 0
        is_changing = np.interp(sampled_s, motion.time_s, _changes(kind, motion)) > 0
        times_s = sampled_s[is_due & is_changing].tolist()
    framing = BODY if kind.crops_show == "posture" else _WITH_SURROUNDINGS
    return [crop_around(stay, time_s, motion.picture_px, framing) for time_s in times_s]


def _changes(kind: Kind, motion: Motion) -> NDArray[np.bool_]:
    """[T]: where the step could be happening, and just before and after."""
    frames = frames_in(kind.duration_s, STATE_FPS)
    could_be = active(motion) > _MIN_ACTIVE
    if kind.geometry == "low":
        sunk = rise(motion.low / kind.rise, frames)
        could_be = (np.abs(sunk) if kind.is_held else sunk) > _WORTH_CROPS
    return np.asarray(moving_max(could_be.astype(float), frames) > 0)


def _activity_times(step: StepQuery, stay: Tube, motion: Motion, fps: float) -> list[float]:
    length_s, phrases = stay.end - stay.start, step.phrases
    if phrases.clause == phrases.baseline or (length_s < MIN_STAY_S and not phrases.claim):
        return []
    busy_s = motion.is_there.sum() / STATE_FPS
    times_s = crop_times(stay, _ACTIVITY_CROPS * math.ceil(busy_s / _ACTIVITY_CROPS_S or 1), fps)
    # A crop is like the last one if nothing has moved since.
    moved = np.interp(times_s, motion.time_s, np.cumsum(active(motion) > _MIN_ACTIVE))
    is_new = np.diff(moved, prepend=-1) > 0
    return [*compress(times_s, is_new | np.append(is_new[1:], True))]


def read_states(
    step: StepQuery, motion: Motion, zones: Zones, embeddings: Mapping[float, Vector]
) -> States:
    """`embeddings` are those of the step's crops, by time."""
    kind, zeros = step.phrases.kind, np.zeros(len(motion.time_s))
    times_s = np.array([*embeddings])
    table = np.array([*embeddings.values()], float).reshape(-1, len(step.clause))  # [N, D]
    clause, baseline = table @ step.clause.numpy(), table @ step.baseline.numpy()

    def along(values: Array) -> Array:
        return np.interp(motion.time_s, times_s, values) if len(values) else zeros

    if kind.is_lasting:
        is_brief = bool(step.phrases.step and step.phrases.step.is_brief)
        look = along(activity_state(clause, baseline, is_brief)) if embeddings else zeros + 1
        geometry = GEOMETRY[kind.geometry](Context(motion, zones, zeros))
        if (is_rough := motion.is_there & motion.is_known & ~motion.is_steady).any():
            # A moving camera leaves speeds good enough to say whether, but not when.
            geometry[is_rough] = np.quantile(geometry[is_rough], MOVEMENT_QUANTILE)
        geometry = np.where(motion.is_known, geometry, 1)
        return States(geometry, look, along(clause - baseline), motion.is_there.astype(float))

    logits = _LOGITS_PER_COSINE * table @ step.states.numpy().T  # [N, S]
    is_after = np.arange(len(step.states)) >= len(step.phrases.before)
    chance = along(softmax(logits)[:, is_after].sum(1)) if logits.size else zeros
    geometry = GEOMETRY[kind.geometry](Context(motion, zones, chance)) / kind.rise
    look, match, possible = chance / _POSTURE_RISE, zeros, zeros + 1
    if kind.crops_show == "thing" and embeddings:
        look = along(logits[:, -1] - logits[:, 0]) / _THING_RISE
        lead = along(_LOGITS_PER_COSINE * (clause - baseline))
        match = (lead - np.median(lead[motion.is_there])) / _CLAUSE_RISE
        best_lead = moving_max(lead, frames_in(kind.duration_s, STATE_FPS))
        possible = np.interp(best_lead, _MIN_CLAUSE_LOGITS, (0, 1)) * active(motion)
    if kind.crops_show == "doorway":
        look = zeros
    else:
        possible = possible * motion.is_there
    if kind.geometry == "moving":
        possible = possible * motion.is_known
    return States(geometry, look, match, possible)
