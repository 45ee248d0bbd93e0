"""`artstvg train`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from artstvg_cli.cli import options
from artstvg_cli.cli.terminal import print_table, printable
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.files import require_writable


def train(
    manifests: Annotated[
        list[Path],
        typer.Argument(metavar="MANIFEST.jsonl...", help="Labelled queries, with boxes."),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The checkpoint to write.")
    ] = Path("artstvg-out/decoders.safetensors"),
    scenes: Annotated[
        int, typer.Option(min=0, help="Still-camera scenes to compose from the labelled targets.")
    ] = 24,
    backdrop: Annotated[
        list[Path] | None,
        typer.Option(metavar="VIDEO", help="Unlabelled footage to compose them on."),
    ] = None,
    epochs: Annotated[int, typer.Option(min=1, help="Passes over the training tracks.")] = 4,
    seed: Annotated[int, typer.Option(help="For the weights and the sampling.")] = 0,
    as_json: options.Json = False,
    device: options.Device = "auto",
) -> None:
    """Train the decoders on labelled video. The backbones stay frozen."""
    from artstvg_cli.datasets.manifest import read_training_set
    from artstvg_cli.video import probe

    samples = read_training_set(manifests)
    for video in dict.fromkeys([*(sample.video for sample in samples), *(backdrop or ())]):
        probe(video)
    if output.exists():
        raise ArtstvgError(f"{output}: already exists; remove it, or give another name with -o")
    require_writable(output.parent)
    from artstvg_cli.training.run import train as run

    report = run(
        samples,
        output,
        backdrops=backdrop or (),
        scenes=scenes,
        epochs=epochs,
        seed=seed,
        device=device,
    )
    if as_json:
        print(json.dumps(report | {"checkpoint": str(output)}))
        return
    if "trained" in report:
        rows = [
            (name, report["prior"].get(name), value) for name, value in report["trained"].items()
        ]
        print_table(("On held-out videos", "Prior", "Trained"), rows)
    else:
        print("There are too few videos to hold any out, so the model is not validated.")
    print(printable(f"Checkpoint: {output}"))
