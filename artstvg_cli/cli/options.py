"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Model = Annotated[
    str, typer.Option("--model", metavar="NAME|FILE", help="open, prior, or a trained checkpoint.")
]
Device = Annotated[
    str, typer.Option("--device", metavar="D", help="auto (CUDA, MPS, then CPU), cpu, mps, cuda:N.")
]
DataRoot = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Holds named data sets. Default: $ARTSTVG_DATA or ./data."),
]
Split = Annotated[
    str | None, typer.Option(metavar="train|val|test", help="Default: the one that papers report.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on stdout.")]
NoCache = Annotated[
    bool, typer.Option("--no-cache", help="Neither read nor write cached features.")
]
