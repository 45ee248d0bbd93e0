"""`artstvg eval`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from artstvg_cli.cli import options
from artstvg_cli.cli.terminal import print_table, video_progress


def evaluate(
    dataset: Annotated[
        Path,
        typer.Option("--dataset", metavar="FILE.jsonl", help="A manifest of labelled queries."),
    ],
    predictions: Annotated[
        Path | None,
        typer.Option(metavar="FILE.jsonl", help="Score these instead of running the model."),
    ] = None,
    as_json: options.Json = False,
    no_cache: options.NoCache = False,
    model: options.Model = "open",
    device: options.Device = "auto",
) -> None:
    """Score the model, or saved predictions, on labelled video."""
    from artstvg_cli.datasets.manifest import read_manifest
    from artstvg_cli.evaluation.metrics import score
    from artstvg_cli.evaluation.run import model_answers, saved_answers

    samples = read_manifest(dataset)
    if predictions:
        answers = saved_answers(samples, predictions)
    else:
        with video_progress("Searching") as update:
            answers = model_answers(samples, model, device, not no_cache, update)
    figures = score(samples, answers)
    if as_json:
        print(json.dumps(figures))
        return
    rows = [
        (name, "n/a" if value is None else value, " to ".join(map(str, interval or ())))
        for name, value in figures.items()
        if not name.endswith("_interval")
        for interval in [figures.get(f"{name}_interval")]
    ]
    print_table(("Measure", "Value", "95% interval"), rows)
