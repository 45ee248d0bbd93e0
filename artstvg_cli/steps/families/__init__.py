"""Each file here is a family of steps, and a new family needs only a new file.

A family has a function `kind_of(step, who, plan)`, which returns the `Kind` of a step that is its
own, and None for any other. It lists its kinds of change in `KINDS`, by their names in a plan.
"""

from importlib import import_module
from pkgutil import iter_modules

from artstvg_cli.core.plan import Plan, Step, Subject
from artstvg_cli.steps.change import Change
from artstvg_cli.steps.families import activity
from artstvg_cli.steps.kind import Kind

# Any step is an activity, so that family is asked last.
_FAMILIES = sorted(
    (import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)),
    key=lambda family: family is activity,
)
CHANGES: dict[str, Change] = {
    name: kind for family in _FAMILIES for name, kind in family.KINDS.items()
}


def kind_of(step: Step, who: Subject, plan: Plan) -> Kind:
    kind: Kind = next(filter(None, (family.kind_of(step, who, plan) for family in _FAMILIES)))
    return kind
