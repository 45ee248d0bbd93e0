"""The states that a box alone shows, by the names that the table of kinds uses. Each is [T]."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from artstvg_cli.core.arrays import Array, moving_mean, ramp
from artstvg_cli.core.pace import frames_in
from artstvg_cli.core.zones import Zones
from artstvg_cli.search.when.motion import STATE_FPS, Motion
from artstvg_cli.search.when.presence import in_view

# Each pair is where a state begins to hold, and where it clearly does.
_MOVING_SIZES_PER_S = 0.04, 0.4  # on a logarithmic scale
_SIDEWAYS_SIZES_PER_S = 0.02, 0.12
_GROWING_PER_S = 0.0, 0.06
_ACTIVE_CHANGE = 0.004, 0.03  # the share of the box whose pixels change
_LEAVING_PER_S = -0.02, -0.1  # of nearness to the thing that it should approach
_TURNING_SIZES_PER_S = 0.1, 0.3  # a slower box has no heading
_RUNNING_SIZES_PER_S = 1.0, 3.0
_SHARE_OF_FASTEST = 0.4, 0.8
_SMOOTHING_S = 2.0  # of a state that lasts
_UNSURE = 0.45  # just too little for a span of its own, and too much to rule the subject out


class Context(NamedTuple):
    motion: Motion
    zones: Zones
    doorway: Array  # [T] the chance that the subject is in one


def _smooth(values: Array) -> Array:
    return moving_mean(values, frames_in(_SMOOTHING_S / 2, STATE_FPS))


def moving(motion: Motion) -> Array:
    slowest, fastest = np.log(_MOVING_SIZES_PER_S)
    return ramp(np.log(motion.speed + 1e-6), (slowest, fastest))


def active(motion: Motion) -> Array:
    """Whether it moves at all, if only on the spot."""
    return np.maximum(moving(motion), ramp(_smooth(motion.change), _ACTIVE_CHANGE))


def _heading(motion: Motion) -> Array:
    """In right angles, counted on from the stay's start."""
    speed = np.linalg.norm(motion.velocity, axis=1)
    is_under_way = speed > _TURNING_SIZES_PER_S[0]
    if is_under_way.sum() < 2:
        return np.zeros(len(speed))
    x, y = motion.velocity[is_under_way].T
    sureness = ramp((moving_mean(speed, 2) * motion.is_steady)[is_under_way], _TURNING_SIZES_PER_S)
    turned = np.cumsum(np.diff(angle := np.unwrap(np.arctan2(y, x)), prepend=angle[0]) * sureness)
    return np.asarray(np.interp(motion.time_s, motion.time_s[is_under_way], turned / (np.pi / 2)))


def _travelling(motion: Motion) -> Array:
    """A runner may be on a treadmill, or be followed by the camera, but is no photograph."""
    return np.maximum(_smooth(moving(motion)), _UNSURE * active(motion))


def _running(motion: Motion) -> Array:
    """Someone who walks and then runs is running only in the faster part."""
    speed = _smooth(motion.speed)
    fastest = speed[motion.is_there].max(initial=0)
    if fastest < _RUNNING_SIZES_PER_S[0] or not motion.is_steady[motion.is_there].all():
        return _travelling(motion)
    is_fast = ramp(speed / min(fastest, _RUNNING_SIZES_PER_S[1]), _SHARE_OF_FASTEST)
    return _travelling(motion) * np.maximum(is_fast, _UNSURE)


def _toward(motion: Motion) -> Array:
    nearing_per_s = np.diff(_smooth(motion.beside), prepend=motion.beside[0]) * STATE_FPS
    return _travelling(motion) * (1 - ramp(_smooth(nearing_per_s), _LEAVING_PER_S))


def _growing(motion: Motion, sign: int) -> Array:
    """A camera that goes along with its subject hides the growth, so only the opposite is a no."""
    growth = sign * _smooth(motion.growth)
    unsure = _UNSURE * active(motion) * (1 - ramp(-growth, _GROWING_PER_S))
    return np.maximum(ramp(growth, _GROWING_PER_S) * _smooth(moving(motion)), unsure)


def _away(context: Context) -> Array:
    motion, present = context.motion, in_view(*context)
    later = np.arange(len(present)) + frames_in(_SMOOTHING_S, STATE_FPS)
    leaving = present - present[later.clip(max=len(present) - 1)]
    return np.asarray(np.maximum(_growing(motion, -1), leaving))


def _sideways(motion: Motion, sign: int) -> Array:
    return ramp(sign * _smooth(motion.velocity[:, 0]), _SIDEWAYS_SIZES_PER_S)


GEOMETRY: dict[str, Callable[[Context], Array]] = {
    "": lambda c: np.ones(len(c.doorway)),
    "low": lambda c: c.motion.low,
    "heading": lambda c: _heading(c.motion),
    "in view": lambda c: in_view(*c),
    "moving": lambda c: moving(c.motion),
    "still": lambda c: 1 - moving(c.motion),
    "left": lambda c: _sideways(c.motion, -1),
    "right": lambda c: _sideways(c.motion, 1),
    "active": lambda c: active(c.motion),
    "travelling": lambda c: _travelling(c.motion),
    "running": lambda c: _running(c.motion),
    "toward": lambda c: _toward(c.motion),
    "nearer": lambda c: _growing(c.motion, 1),
    "away": _away,
}
