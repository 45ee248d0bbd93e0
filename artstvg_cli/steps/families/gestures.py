"""Gestures: what the head and hands do, such as drinking, waving and phoning."""

import re

from artstvg_cli.core.plan import Plan, Step, Subject
from artstvg_cli.steps.change import Change
from artstvg_cli.steps.kind import Action, Kind
from artstvg_cli.steps.lasting import Lasting

_CLASSES = {
    r"drinking|sipping|taking a (sip|drink)": "drink",
    r"coughing|sneezing": "cough",
    r"waving": "wave",
    r"scratching": "scratch",
    r"stretching": "stretch",
    r"(wiping|cleaning) \w+ glasses": "wipe",
    r"(answering|talking on) \w+ phone|phoning": "phone",
}
KINDS: dict[str, Change] = {}


def kind_of(step: Step, who: Subject, plan: Plan) -> Kind | None:
    for pattern, name in _CLASSES.items():
        if re.match(pattern, step.phrase) and who.category == "person":
            return Lasting(action=Action((name,), "upper body"))
    return None
