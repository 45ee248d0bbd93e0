"""Hands: picking up, putting down, opening and closing."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from artstvg_cli.core.arrays import moving_max
from artstvg_cli.core.plan import Plan, Step, Subject
from artstvg_cli.index.config import Framing
from artstvg_cli.steps.change import Change
from artstvg_cli.steps.kind import LOGITS_PER_COSINE, Kind, Looks, StepPhrases, Wording
from artstvg_cli.steps.motion import Motion
from artstvg_cli.steps.rule import Rule, States
from artstvg_cli.steps.sampling import WITH_SURROUNDINGS

# In logits, what one whole step does: to the state of its thing, and to its clause.
_THING_RISE, _CLAUSE_RISE = 2.2, 3.0
_MIN_CLAUSE_LOGITS = 0.0, 3.0  # above its baseline: the thing is not there, and it clearly is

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
        return self.times_around(motion.is_active, motion)

    def states(self, step: StepPhrases, motion: Motion, looks: Looks) -> States:
        before, after = LOGITS_PER_COSINE * looks.states.T
        look = looks.along(motion, after - before) / _THING_RISE
        lead = looks.along(motion, LOGITS_PER_COSINE * (looks.clause - looks.baseline))
        match = (lead - np.median(lead[motion.is_there])) / _CLAUSE_RISE
        shows_thing = np.interp(moving_max(lead, self.rule.frames), _MIN_CLAUSE_LOGITS, (0, 1))
        return States(0 * look, look, match, shows_thing * motion.active * motion.is_there)


# The crops change as soon as a hand is on the thing, which is well before it is done with it.
_RULE = Rule((0, 0.4, 0.6), margin_s=(0.5, 1.5))
KINDS = {
    "pick-up": Handling(_RULE, Wording((_EMPTY_HANDED,), (_HOLDING,), "{who} with {thing}")),
    "put-down": Handling(
        _RULE, Wording((_HOLDING,), (_EMPTY_HANDED,), "{who} with {thing}"), is_backwards=True
    ),
    "open": Handling(_RULE, Wording((_SHUT,), (_OPEN,), "an open {noun}")),
    "close": Handling(_RULE, Wording((_OPEN,), (_SHUT,), "an open {noun}"), is_backwards=True),
}


def kind_of(step: Step, who: Subject, plan: Plan) -> Kind | None:
    return KINDS.get(step.kind)
