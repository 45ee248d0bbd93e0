"""Posture: falling, lying down, sitting down, standing up and bending."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Array, softmax
from artstvg_cli.core.boxes import box_size
from artstvg_cli.core.plan import Plan, Step, Subject
from artstvg_cli.steps.change import (
    POSTURE_RISE,
    Change,
    chance_of_after,
    pauses_within,
    seen_either_side,
)
from artstvg_cli.steps.kind import (
    LOGITS_PER_COSINE,
    Action,
    Claim,
    Kind,
    Looks,
    Span,
    StepPhrases,
    Wording,
)
from artstvg_cli.steps.motion import Motion
from artstvg_cli.steps.rule import Rule, States, could_be_found, rise

_WORTH_CROPS = 0.2  # of a whole step's change in geometry
_LYING_ASPECT = 2.0  # a box that is this many times as wide as it is high
_REST_S = 2.0  # whoever sits or lies is at rest, within this long of the step
_BED_DROP = 0.3  # in lengths of the subject

_STANDING = "{who} standing", "{who} walking", "{who} standing upright"
_SITTING = "{who} sitting", "{who} sitting on a chair", "{who} seated"
_LYING = "{who} lying down", "{who} lying on the floor", "{who} lying on a bed"
_ON_A_BED = "{who} lying on a bed", "{who} lying on a sofa"
_ON_THE_FLOOR = "{who} lying on the floor", "{who} lying on the ground"
_BENT = "{who} bending over", "{who} crouching", "{who} leaning forward"


@dataclass(frozen=True, kw_only=True)
class Posture(Change):
    drop: float  # how far the subject usually sinks, in its own lengths; negative if it rises
    needs_rest: bool = True  # a walker's box shrinks too, as when a pram hides their legs

    def crop_times(self, step: StepPhrases, motion: Motion) -> list[float]:
        geometry, possible, rule = self._sunk(motion), self._possible(motion), self.rule
        sunk = rise(geometry, rule.frames)
        could_be = (sunk > _WORTH_CROPS) & could_be_found(geometry, possible, rule)
        if rule.is_held and could_be.any():  # crops must also show when it is given up
            could_be |= (sunk < -_WORTH_CROPS) & (possible > 0)
        return self.times_around(could_be, motion)

    def states(self, step: StepPhrases, motion: Motion, looks: Looks) -> States:
        look = chance_of_after(step, motion, looks) / POSTURE_RISE
        return States(self._sunk(motion), look, 0 * look, self._possible(motion))

    def _possible(self, motion: Motion) -> Array:
        rests = pauses_within(motion, _REST_S) if self.needs_rest else 1.0
        return seen_either_side(motion) * rests

    def _sunk(self, motion: Motion) -> Array:
        return motion.low / self.drop


@dataclass(frozen=True, kw_only=True)
class Fall(Posture):
    """Someone who rolls off a bed is lying both before and after, and only the place changes.

    So the last two states of its wording are those places, and count while the box is flat.
    """

    def states(self, step: StepPhrases, motion: Motion, looks: Looks) -> States:
        states = super().states(step, motion, looks._replace(states=looks.states[:, :-2]))
        on_floor = looks.along(motion, softmax(LOGITS_PER_COSINE * looks.states[:, -2:])[:, 1])
        return states._replace(look=states.look + _while_flat(on_floor, motion) / POSTURE_RISE)

    def checks(self, step: StepPhrases, span: Span, states: States, motion: Motion) -> list[Claim]:
        """The verifier cannot tell the floor from a bed just beside it."""
        after_s, before_s = self.settled_times_s(span, motion)
        was_lying = _is_flat(motion.stay.boxes_at(before_s))
        return [Claim(step.wording.claim, after_s, None if was_lying else before_s)]

    def _sunk(self, motion: Motion) -> Array:
        dropped_px = np.diff(motion.box[:, 3], prepend=motion.box[0, 3])
        dropped = np.cumsum(dropped_px / (box_size(motion.box)[:, 0] + 1))
        return super()._sunk(motion) + _while_flat(dropped, motion) / _BED_DROP


def _is_flat(box: Array) -> NDArray[np.bool_]:
    size = box_size(box)
    return np.asarray(size[..., 0] > _LYING_ASPECT * size[..., 1])


def _while_flat(state: Array, motion: Motion) -> Array:
    """[T]: the part of a state's changes that come about while the subject clearly lies."""
    is_lying = _is_flat(motion.box) & motion.is_clear & motion.is_steady
    return np.cumsum(np.diff(state, prepend=state[0]) * is_lying * np.append(False, is_lying[:-1]))


_TO_LYING = Wording((_STANDING, _SITTING, _BENT), (_LYING,), "{who} lying down")
KINDS = {
    "fall": Fall(
        Rule((0.55, 0.45, 0), duration_s=1.0, pace="sudden"),
        _TO_LYING._replace(after=(_LYING, _ON_A_BED, _ON_THE_FLOOR)),
        action=Action(("fall",)),
        drop=0.6,
        needs_rest=False,  # a video may end on it, and whoever trips may roll on
    ),
    "lie-down": Posture(
        Rule((0.35, 0.65, 0), duration_s=2.5, pace="gradual"),
        _TO_LYING,
        action=Action(("lie-down", "fall")),
        drop=0.4,
    ),
    "sit-down": Posture(
        Rule((0.4, 0.6, 0)),
        Wording((_STANDING, _BENT, _LYING), (_SITTING,), "{who} sitting"),
        action=Action(("sit-down",)),
        drop=0.25,
    ),
    "stand-up": Posture(
        Rule((0.4, 0.6, 0)),
        Wording((_SITTING, _LYING), (_STANDING, _BENT), "{who} sitting or lying down"),
        is_backwards=True,
        action=Action(("stand-up",)),
        drop=-0.25,
    ),
    # The action head says no to most bends, since those that it learnt from all reach the ground.
    "bend": Posture(
        Rule((0.4, 0.6, 0), duration_s=1.2, is_held=True),
        Wording((_STANDING, _SITTING, _LYING), (_BENT,)),
        drop=0.2,
        needs_rest=False,
    ),
}


def kind_of(step: Step, who: Subject, plan: Plan) -> Kind | None:
    return KINDS.get(step.kind)
