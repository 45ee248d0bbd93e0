"""Posture: falling, lying down, sitting down, standing up and bending."""

from dataclasses import dataclass

import numpy as np

from artstvg_cli.core.plan import Plan, Step, Subject
from artstvg_cli.steps.change import POSTURE_RISE, Change, chance_of_after
from artstvg_cli.steps.kind import Kind, Looks, StepPhrases, Wording
from artstvg_cli.steps.motion import Motion
from artstvg_cli.steps.rule import Rule, States, rise

_WORTH_CROPS = 0.2  # of a whole step's change in geometry

_STANDING = "{who} standing", "{who} walking", "{who} standing upright"
_SITTING = "{who} sitting", "{who} sitting on a chair", "{who} seated"
_LYING = "{who} lying down", "{who} lying on the floor", "{who} lying on a bed"
_BENT = "{who} bending over", "{who} crouching", "{who} leaning forward"


@dataclass(frozen=True, kw_only=True)
class Posture(Change):
    drop: float  # how far the subject usually sinks, in its own lengths; negative if it rises

    def crop_times(self, step: StepPhrases, motion: Motion) -> list[float]:
        sunk = rise(motion.low / self.drop, self.rule.frames)
        could_be = (np.abs(sunk) if self.rule.is_held else sunk) > _WORTH_CROPS
        return self.times_around(could_be, motion)

    def states(self, step: StepPhrases, motion: Motion, looks: Looks) -> States:
        look = chance_of_after(step, motion, looks) / POSTURE_RISE
        return States(motion.low / self.drop, look, 0 * look, motion.is_there.astype(float))


_TO_LYING = Wording((_STANDING, _SITTING, _BENT), (_LYING,), "{who} lying down")
KINDS = {
    "fall": Posture(Rule((0.55, 0.45, 0), duration_s=1.0, pace="sudden"), _TO_LYING, drop=0.6),
    "lie-down": Posture(Rule((0.35, 0.65, 0), duration_s=2.5, pace="gradual"), _TO_LYING, drop=0.4),
    "sit-down": Posture(
        Rule((0.4, 0.6, 0)),
        Wording((_STANDING, _BENT, _LYING), (_SITTING,), "{who} sitting"),
        drop=0.25,
    ),
    "stand-up": Posture(
        Rule((0.4, 0.6, 0)),
        Wording((_SITTING, _LYING), (_STANDING, _BENT), "{who} standing"),
        drop=-0.25,
    ),
    "bend": Posture(
        Rule((0.4, 0.6, 0), duration_s=1.2, is_held=True),
        Wording((_STANDING, _SITTING, _LYING), (_BENT,)),
        drop=0.2,
    ),
}


def kind_of(step: Step, who: Subject, plan: Plan) -> Kind | None:
    return KINDS.get(step.kind)
