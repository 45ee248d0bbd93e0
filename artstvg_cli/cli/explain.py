"""`artstvg explain`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from artstvg_cli.cli import options
from artstvg_cli.cli.arguments import quoting_hint
from artstvg_cli.cli.terminal import print_stderr, print_table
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
    from artstvg_cli.query.explanation import explanation
    from artstvg_cli.query.reader import read

    for plan in map(read, asked):
        if as_json:
            print(json.dumps(asdict(plan)))
        else:
            print_table(("Part", "Is read as"), [("Query", plan.query), *explanation(plan)])
