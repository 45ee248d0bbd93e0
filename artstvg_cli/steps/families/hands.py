"""Hands: picking up, putting down, opening and closing."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from artstvg_cli.core.arrays import Array, moving_max
from artstvg_cli.core.plan import Plan, Step, Subject
from artstvg_cli.index.config import Framing
from artstvg_cli.steps.change import Change, pauses_within, seen_either_side
from artstvg_cli.steps.kind import (
    LOGITS_PER_COSINE,
    Carried,
    Kind,
    Looks,
    Span,
    StepPhrases,
    Wording,
)
from artstvg_cli.steps.motion import Motion
from artstvg_cli.steps.rule import Rule, States, could_be_found
from artstvg_cli.steps.sampling import WITH_SURROUNDINGS, nearest

# In logits, what one whole step does: to the state of its thing, and to its clause.
_THING_RISE, _CLAUSE_RISE = 2.2, 3.0
_MIN_CLAUSE_LOGITS = 0.0, 3.0  # above its baseline: the thing is not there, and it clearly is
_PAUSE_S = 1.0  # the subject is at rest within this long of the step
_USUAL_APART_S = 3.75  # between the crops that show how a stay usually looks
_ONWARD_S = 0.0, 1.0, 3.0  # a thing is looked for this far from its step, on each side

_HOLDING = "{who} holding {thing}", "{who} carrying {thing}"
_EMPTY_HANDED = "{who}", "{who} with empty hands"
_OPEN = "an open {noun}", "{who} with an open {noun}"
_SHUT = "a closed {noun}", "{who} with a closed {noun}"


@dataclass(frozen=True)
class Handling(Change):
    """The state of a thing is not one of several, as a posture is. It only becomes more likely."""

    framing: ClassVar[Framing] = WITH_SURROUNDINGS
    is_subtle: ClassVar[bool] = True

    def crop_times(self, step: StepPhrases, motion: Motion) -> list[float]:
        possible = motion.active * self.could_be(motion)
        near_s = self.times_around(could_be_found(0 * possible, possible, self.rule), motion)
        # A few more are taken all along, to learn how the stay usually looks.
        usual_s = self.times_around(motion.is_active, motion, _USUAL_APART_S) if near_s else []
        return sorted({*near_s, *usual_s})

    def states(self, step: StepPhrases, motion: Motion, looks: Looks) -> States:
        before, after = LOGITS_PER_COSINE * looks.states.T
        look = looks.along(motion, after - before) / _THING_RISE
        lead = looks.along(motion, LOGITS_PER_COSINE * (looks.clause - looks.baseline))
        usual = np.median(lead[motion.is_there]) if motion.is_there.any() else 0.0
        match = (lead - usual) / _CLAUSE_RISE
        shows_thing = np.interp(moving_max(lead, self.rule.frames), _MIN_CLAUSE_LOGITS, (0, 1))
        return States(0 * look, look, match, shows_thing * motion.active * self.could_be(motion))

    def could_be(self, motion: Motion) -> Array:
        """[T] from 0 to 1: whether the subject's movement and visibility allow the step."""
        return motion.is_there.astype(float)


@dataclass(frozen=True)
class Opening(Handling):
    def usable_s(self, motion: Motion) -> Array:
        """A door is often opened by someone who is not yet in plain view."""
        return motion.sampled_s


@dataclass(frozen=True)
class Carrying(Handling):
    def could_be(self, motion: Motion) -> Array:
        """Whoever picks a thing up, or puts it down, pauses to do so."""
        return pauses_within(motion, _PAUSE_S) * seen_either_side(motion)

    def checks(
        self, step: StepPhrases, span: Span, states: States, motion: Motion
    ) -> list[Carried]:
        """The verifier cannot tell who holds a thing from who stands near it."""
        held_s, rest_s = self.settled_times_s(span, motion)
        sampled_s, middle_s = motion.sampled_s, (span.start_s + span.end_s) / 2

        def onward_from(time_s: float, other_s: float) -> tuple[float, ...]:
            times_s = time_s + np.sign(time_s - other_s) * np.array(_ONWARD_S)
            return tuple(dict.fromkeys(nearest(sampled_s, x) for x in times_s))

        is_steady = bool(motion.is_steady[motion.frames_of(span.start_s, span.end_s)].all())
        sides_s = onward_from(held_s, rest_s), onward_from(rest_s, held_s)
        return [Carried(step.wording.thing, nearest(sampled_s, middle_s), *sides_s, is_steady)]


# The crops change as soon as a hand is on the thing, which is well before it is done with it.
_RULE = Rule((0, 0.4, 0.6), margin_s=(0.5, 1.5))
KINDS = {
    "pick-up": Carrying(_RULE, Wording((_EMPTY_HANDED,), (_HOLDING,), thing="{thing}")),
    "put-down": Carrying(
        _RULE, Wording((_HOLDING,), (_EMPTY_HANDED,), thing="{thing}"), is_backwards=True
    ),
    "open": Opening(_RULE, Wording((_SHUT,), (_OPEN,), "an open {noun}")),
    "close": Opening(_RULE, Wording((_OPEN,), (_SHUT,), "an open {noun}"), is_backwards=True),
}


def kind_of(step: Step, who: Subject, plan: Plan) -> Kind | None:
    return KINDS.get(step.kind)
