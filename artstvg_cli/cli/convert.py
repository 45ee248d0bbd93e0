"""`artstvg convert`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from artstvg_cli.cli import options
from artstvg_cli.cli.terminal import EXIT_PARTIAL, print_stderr, printable
from artstvg_cli.core.files import DEFAULT_FOLDER, require_new, require_writable


def convert(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE.pth...", help="MDETR's, VidSwin-T's, or both.")
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FILE", parser=options.file_only, help="For `train --init`."
        ),
    ] = DEFAULT_FOLDER / "init.safetensors",
    as_json: options.Json = False,
) -> None:
    """Turn the published checkpoints that the paper starts from into safetensors."""
    require_new(output)
    require_writable(output.parent)
    from artstvg_cli.paper.convert import convert as run

    conversions = run(files, output)
    if as_json:
        print(json.dumps({"files": list(map(asdict, conversions)), "checkpoint": str(output)}))
    else:
        lines = []
        for done in conversions:
            lines += [f"matched  {theirs} -> {ours}" for theirs, ours in done.matched.items()]
            lines += [f"unused   {theirs}" for theirs in done.unused]
            lines += [f"MISSED   {ours}: {why}" for ours, why in done.missed.items()]
        lines += [
            f"{done.file} ({done.kind}): {len(done.matched)} matched, {len(done.missed)} missed, "
            f"{len(done.unused)} unused"
            for done in conversions
        ]
        print("\n".join(map(printable, [*lines, f"Weights: {output}"])))
    if missed := sum(len(done.missed) for done in conversions):
        print_stderr(f"artstvg: {missed} tensors were missed, and would start at random")
        raise typer.Exit(EXIT_PARTIAL)
