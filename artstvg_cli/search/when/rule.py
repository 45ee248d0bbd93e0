"""The before/after rule, which needs no training. It is the decoder's prior.

A step happens where its states are higher just after than just before.
"""

from typing import NamedTuple

import numpy as np

from artstvg_cli.core.arrays import Array, moving_max, moving_mean
from artstvg_cli.core.pace import frames_in
from artstvg_cli.query.kinds import Kind
from artstvg_cli.search.when.motion import STATE_FPS

_LOGITS_PER_STEP = 8.0  # for the evidence of one whole step
_BORDERLINE = 0.5  # of that evidence: one state alone is barely enough
NOTHING_LOGIT = -_LOGITS_PER_STEP * _BORDERLINE  # where nothing changes
_SATURATION = 1.3  # whole steps: the most that one state can count for
# In whole steps a second, at the quickest: clearly on purpose, and clearly a fall.
_SUDDEN_PER_S = 0.5, 1.1
_GRADUAL_PER_S = 3.0, 1.5
_MIN_GRADUAL = 0.4  # someone who falls does end up lying


class States(NamedTuple):
    """One step's states over T frames. In the first three, a whole step rises by about 1."""

    geometry: Array  # [T]
    look: Array  # [T] what the crops show
    match: Array  # [T] of the step's clause
    possible: Array  # [T] from 0 to 1: it is 0 where the step cannot be happening


def rise(state: Array, frames: int) -> Array:
    """[T]: the mean of this many frames after each, less the mean of as many before it."""
    sums = np.cumsum(np.pad(state, (frames + 1, frames), "edge"))
    means = (sums[frames:] - sums[:-frames]) / frames
    return np.asarray(means[frames + 1 :] - means[: -frames - 1])


def rises(states: States, kind: Kind) -> Array:
    """[3, T]: the evidence of geometry, look and match, in whole steps."""
    frames = frames_in(kind.duration_s, STATE_FPS)
    risen = np.stack([rise(states.geometry, frames), rise(states.look, frames)])
    risen = np.vstack(
        [abs(risen) if kind.is_either_way else risen, moving_mean(states.match, frames // 2)]
    )
    return np.asarray(_SATURATION * np.tanh(risen / _SATURATION))


def quickest(states: States, kind: Kind) -> Array:
    """[T]: the geometry's fastest rise nearby, in whole steps a second."""
    return moving_max(
        rise(states.geometry, 1) * STATE_FPS / 2, frames_in(kind.duration_s / 2, STATE_FPS)
    )


def rule_logits(states: States, kind: Kind) -> Array:
    """[T]: whether the step is under way."""
    if kind.is_lasting:
        evidence = np.minimum(states.look, moving_mean(states.geometry, 2))
    else:
        evidence = np.array(kind.weights) @ rises(states, kind)
    if kind.pace == "sudden":
        evidence *= np.interp(quickest(states, kind), _SUDDEN_PER_S, (0, 1))
    elif kind.pace == "gradual":
        evidence *= np.interp(quickest(states, kind), _GRADUAL_PER_S[::-1], (1, _MIN_GRADUAL))
    return np.asarray(NOTHING_LOGIT + _LOGITS_PER_STEP * evidence * states.possible)
