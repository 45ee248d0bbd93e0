"""`artstvg dataset`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from artstvg_cli.cli import options
from artstvg_cli.cli.terminal import EXIT_PARTIAL, print_table, print_unreadable, printable

app = typer.Typer(help="Check a data set, or build a long-form one.", no_args_is_help=True)


@app.command()
def check(
    name: Annotated[str, typer.Argument(metavar="NAME|FILE.jsonl", help="As for `eval`.")],
    split: options.Split = None,
    data_root: options.DataRoot = None,
    as_json: options.Json = False,
) -> None:
    """Read every label and decode every video, and name what is unreadable."""
    from artstvg_cli.datasets.catalog import load_dataset
    from artstvg_cli.datasets.check import find_unreadable

    dataset = load_dataset(name, data_root, split)
    unreadable = find_unreadable(dataset)
    sound = [sample for sample in dataset.samples if sample.id not in unreadable]
    facts = {
        "dataset": dataset.name,
        "split": dataset.split,
        "sha256": dataset.sha256,
        "queries": len(sound),
        "with_boxes": sum(sample.has_boxes for sample in sound),
        "videos": len({sample.video for sample in sound}),
        "note": dataset.note,
    }
    if as_json:
        print(json.dumps(facts | {"unreadable": unreadable}))
    else:
        rows = [row for row in facts.items() if row[1] is not None]
        print_table(("Fact", "Value"), [*rows, ("unreadable", len(unreadable))])
    _finish(unreadable)


@app.command()
def build(
    names: Annotated[
        list[str], typer.Argument(metavar="NAME...", help="lf-1min, lf-3min, lf-5min, lf-40s...")
    ],
    clips: Annotated[
        str, typer.Option("--from", metavar="NAME", help="The labelled clips.")
    ] = "hcstvg-v2",
    sources: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Their uncut videos. Default: sources in the data root."),
    ] = None,
    split: options.Split = None,
    data_root: options.DataRoot = None,
    seed: Annotated[int, typer.Option(help="Places each clip within its window.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Find each clip in its source, and cut longer windows around it. A stopped run resumes."""
    from artstvg_cli.datasets.longform import build as run

    counts, unreadable = run(names, clips, split, data_root, sources, seed)
    if as_json:
        print(json.dumps({"built": counts, "unreadable": unreadable}))
    else:
        for labels, count in counts.items():
            print(printable(f"{labels}: {count} clips"))
    _finish(unreadable)


def _finish(unreadable: dict[str, str]) -> None:
    print_unreadable(unreadable)
    if unreadable:
        raise typer.Exit(EXIT_PARTIAL)
