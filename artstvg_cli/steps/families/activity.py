"""Any other activity: drinking, dancing, reading. It lasts while the crops match its clause."""

from artstvg_cli.core.plan import Plan, Step, Subject
from artstvg_cli.steps.change import Change
from artstvg_cli.steps.kind import Kind
from artstvg_cli.steps.lasting import Lasting, Movement

_LIVELY_VERBS = {
    "dancing", "fighting", "climbing", "exercising", "juggling", "sweeping", "digging",
    "struggling",
}  # fmt: skip
_ON_THE_SPOT = Movement("moving", lambda motion: motion.active, is_travel=False)

KINDS: dict[str, Change] = {}


def kind_of(step: Step, who: Subject, plan: Plan) -> Kind:
    return Lasting(movement_for(step, who))


def movement_for(step: Step, who: Subject) -> Movement | None:
    """No photograph does what is brief or lively."""
    is_alive = who.category in ("person", "animal")
    is_lively = step.is_brief or step.phrase.split()[0] in _LIVELY_VERBS
    return _ON_THE_SPOT if is_alive and is_lively else None
