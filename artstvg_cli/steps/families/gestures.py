"""Gestures: what is done at the face, such as drinking, eating, coughing and phoning.

In a crop of the whole body a cup is a few pixels, so these crops show only the head and shoulders.
"""

import re
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from artstvg_cli.core.arrays import Array, ramp
from artstvg_cli.core.boxes import box_size
from artstvg_cli.core.plan import Plan, Step, Subject
from artstvg_cli.index.config import Framing
from artstvg_cli.steps.change import Change
from artstvg_cli.steps.families.activity import movement_for
from artstvg_cli.steps.kind import Kind, Looks, StepPhrases
from artstvg_cli.steps.lasting import Lasting, with_neighbours

# Each pattern is matched with a step's phrase, and has further wordings of what a crop then shows.
_AT_THE_FACE = {
    r"drinking|sipping|taking a (sip|drink)": (
        "drinking from a cup", "drinking from a glass", "drinking from a bottle",
    ),
    r"eating|biting|chewing|taking a bite": ("eating", "taking a bite"),
    r"phoning|making a (phone )?call|(talking on|speaking on|answering) (\w+ )+\w*phone": (
        "talking on the phone",
    ),
    r"smoking|vaping|coughing|sneezing|yawning|brushing \w+ teeth|blowing \w+ nose": (),
}  # fmt: skip
_OTHERWISE = "", " looking down", " looking away", " talking", " holding a cup"
_LEAD = -0.01, 0.02  # in cosine, of the gesture over all of those: it is not so, and it clearly is
_HEAD_WIDTHS = 0.7  # the head and shoulders are this many of a box's widths high,
_HEAD_SHARES = 0.35, 0.75  # and within these shares of its height


@dataclass(frozen=True)
class Gesture(Lasting):
    framing: ClassVar[Framing] = Framing(1.2, 1.5, 32)
    crops_per_s: ClassVar[float] = 1.6  # a sip may last only a second

    def part_shown(self, box: Array) -> Array:
        width, height = box_size(box)
        bottom = box[1] + np.clip(_HEAD_WIDTHS * width, *np.multiply(_HEAD_SHARES, height))
        return np.append(box[:3], bottom)

    def doing(self, step: StepPhrases, looks: Looks) -> Array:
        """If it is never ahead of what else a head does, its time is not known."""
        state = ramp(with_neighbours(looks.states[:, -1] - looks.states[:, :-1].max(1)), _LEAD)
        return state if (state > 0.5).any() else np.ones(len(state))


KINDS: dict[str, Change] = {}


def kind_of(step: Step, who: Subject, plan: Plan) -> Kind | None:
    if step.kind != "activity" or who.category != "person":
        return None
    for pattern, wordings in _AT_THE_FACE.items():
        if re.match(rf"({pattern})\b", step.phrase):
            wording = Lasting.wording._replace(
                before=tuple((f"{{who}}{doing}",) for doing in _OTHERWISE),
                after=(tuple(f"{{who}} {doing}" for doing in ("{doing}", *wordings)),),
            )
            return Gesture(movement_for(step, who), wording=wording)
    return None
