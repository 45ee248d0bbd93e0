"""A plan in words, for `artstvg explain` and the page."""

from collections.abc import Iterator

from artstvg_cli.core.plan import Plan
from artstvg_cli.query.phrases import alternatives


def explanation(plan: Plan) -> Iterator[tuple[str, str]]:
    """Yield the name of each part, and what it is read as."""
    every = alternatives(plan)
    for number, phrases in enumerate({x.subject: x for x in every}.values()):
        ranks = f" ({', '.join(phrases.ranks)})" if phrases.ranks else ""
        yield "Or" if number else "Subject", phrases.subject + ranks
    yield from (("With", x.subject) for x in every[0].companions)
    if owner := every[0].owner:
        yield "Owner", owner.subject
    yield from (("Scene", scene.phrase) for scene in plan.scene)
    yield from (("Relation", relation.phrase) for relation in plan.relations)
    for step in plan.steps:
        yield "Or" if step.is_alternative else "Step", f"{step.phrase} ({step.kind})"
    if plan.travel:
        yield "Travel", plan.travel
    yield from (("Not", denied) for denied in every[0].denied)
    if duration := plan.duration:
        bounds = ("at least", duration.min_seconds), ("at most", duration.max_seconds)
        yield "Lasts", " and ".join(f"{name} {bound_s:g} s" for name, bound_s in bounds if bound_s)
    if plan.asks:
        yield "Asks", plan.asks
    yield from (("Warning", warning) for warning in plan.warnings)
