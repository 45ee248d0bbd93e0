"""The before/after rule, which needs no training.

A change happens where its states are higher just after than just before.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Array, moving_max, moving_mean
from artstvg_cli.core.pace import frames_in
from artstvg_cli.steps.motion import STATE_FPS

LOGITS_PER_STEP = 8.0  # for the evidence of one whole step
_BORDERLINE = 0.5  # of that evidence: one state alone is barely enough
NOTHING_LOGIT = -LOGITS_PER_STEP * _BORDERLINE  # where nothing changes
_SATURATION = 1.3  # whole steps: the most that one state can count for
_PLAINEST_CROPS = 1.15  # what crops count for when they go from surely one state to surely another
# In whole steps a second, at the quickest: clearly on purpose, and clearly a fall.
_SUDDEN_PER_S = 0.5, 1.1
_GRADUAL_PER_S = 3.0, 1.5
_MIN_GRADUAL = 0.4  # someone who falls does end up lying


class States(NamedTuple):
    """One step's states over T frames. In the first three, a whole step rises by about 1."""

    geometry: Array  # [T] what the box shows
    look: Array  # [T] what the crops show
    match: Array  # [T] of the step's clause
    possible: Array  # [T] from 0 to 1: it is 0 where the step cannot be happening


@dataclass(frozen=True)
class Rule:
    # How much each counts: the change in geometry, the change in the crops, and the clause's match.
    weights: tuple[float, float, float] = (1.0, 0.0, 0.0)
    duration_s: float = 1.8  # states are compared over this long, before and after
    margin_s: tuple[float, float] = (0.0, 0.0)  # of its span, before and after the change shows
    pace: Literal["any", "sudden", "gradual"] = "any"
    is_either_way: bool = False  # the opposite change is the same step
    is_held: bool = False  # the step goes on for as long as the state after does

    @property
    def frames(self) -> int:
        return frames_in(self.duration_s, STATE_FPS)


def side_means(
    state: Array, frames: int, beyond: Literal["edge", "constant"] = "edge"
) -> tuple[Array, Array]:
    """Return the means [T] of this many frames before each frame, and of as many after it.

    Beyond its ends the state stays as it was, or with "constant" is 0.
    """
    sums = np.cumsum(np.pad(state, (frames + 1, frames), beyond))
    means = (sums[frames:] - sums[:-frames]) / frames
    return means[: -frames - 1], means[frames + 1 :]


def rise(state: Array, frames: int) -> Array:
    """[T]: the mean of this many frames after each, less the mean of as many before it."""
    before, after = side_means(state, frames)
    return after - before


def rises(states: States, rule: Rule) -> Array:
    """[3, T]: the evidence of geometry, look and match, in whole steps."""
    risen = np.stack([rise(states.geometry, rule.frames), rise(states.look, rule.frames)])
    match = moving_mean(states.match, rule.frames // 2)
    risen = np.vstack([abs(risen) if rule.is_either_way else risen, match])
    return np.asarray(_SATURATION * np.tanh(risen / _SATURATION))


def quickest(states: States, rule: Rule) -> Array:
    """[T]: the geometry's fastest rise nearby, in whole steps a second."""
    return moving_max(
        rise(states.geometry, 1) * STATE_FPS / 2, frames_in(rule.duration_s / 2, STATE_FPS)
    )


def rule_logits(states: States, rule: Rule) -> Array:
    """[T]: whether the change is under way."""
    return _logits(rises(states, rule), states, rule)


def could_be_found(geometry: Array, possible: Array, rule: Rule) -> NDArray[np.bool_]:
    """[T]: whether the change would be found, if the crops were to show it plainly."""
    states = States(geometry, 0 * geometry, 0 * geometry, possible)
    at_best = rises(states, rule)
    at_best[1:] = _PLAINEST_CROPS
    return _logits(at_best, states, rule) > 0


def _logits(risen: Array, states: States, rule: Rule) -> Array:
    evidence = np.array(rule.weights) @ risen
    if rule.pace == "sudden":
        evidence *= np.interp(quickest(states, rule), _SUDDEN_PER_S, (0, 1))
    elif rule.pace == "gradual":
        evidence *= np.interp(quickest(states, rule), _GRADUAL_PER_S[::-1], (1, _MIN_GRADUAL))
    return np.asarray(NOTHING_LOGIT + LOGITS_PER_STEP * evidence * states.possible)
