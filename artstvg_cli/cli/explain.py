"""`artstvg explain`."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from artstvg_cli.cli import options
from artstvg_cli.cli.arguments import quoting_hint
from artstvg_cli.cli.terminal import print_stderr, print_table
from artstvg_cli.core.plan import Plan
from artstvg_cli.core.request import check_queries, read_queries


def explain(
    queries: Annotated[
        list[str] | None, typer.Argument(metavar="QUERY...", help="Each in its own quotes.")
    ] = None,
    queries_files: Annotated[
        list[Path] | None,
        typer.Option("--queries", metavar="FILE", help="More queries, one a line; repeatable."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Show how each QUERY is read. It needs no video, and downloads nothing."""
    asked = [*(queries or ()), *(x for path in queries_files or () for x in read_queries(path))]
    check_queries(asked)
    if hint := quoting_hint(queries or ()):
        print_stderr(f"artstvg: {hint}")
    from artstvg_cli.query.reader import read

    for plan in map(read, asked):
        if as_json:
            print(json.dumps(asdict(plan)))
        else:
            print_table(("Part", "Is read as"), _rows(plan))


def _rows(plan: Plan) -> Iterator[tuple[str, str]]:
    from artstvg_cli.query.phrases import alternatives

    every = alternatives(plan)
    yield "Query", plan.query
    for number, phrases in enumerate({x.subject: x for x in every}.values()):
        ranks = f" ({', '.join(phrases.ranks)})" if phrases.ranks else ""
        yield "Or" if number else "Subject", phrases.subject + ranks
    if owner := every[0].owner:
        yield "Owner", owner.subject
    yield from (("Scene", scene.phrase) for scene in plan.scene)
    yield from (("Relation", relation.phrase) for relation in plan.relations)
    for step in plan.steps:
        yield "Or" if step.is_alternative else "Step", f"{step.phrase} ({step.kind})"
    if plan.travel:
        yield "Travel", plan.travel
    yield from (("Not", denied) for denied in every[0].denied)
    if plan.asks:
        yield "Asks", plan.asks
    yield from (("Warning", warning) for warning in plan.warnings)
