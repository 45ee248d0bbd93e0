"""Options that several commands share."""

import os
from pathlib import Path
from typing import Annotated

import typer

from artstvg_cli import queries
from artstvg_cli.errors import UsageError
from artstvg_cli.files import require_writable


def file_or_folder(text: str) -> Path:
    """A `Path` drops the slash of `send/`, so that folder is made now, to be known as one later."""
    if text.endswith(("/", os.sep)):
        require_writable(Path(text))
    return Path(text)


def file_only(text: str | Path) -> Path:
    if str(text).endswith(("/", os.sep)):
        raise UsageError(f"{text}: this names a folder; give the file a name")
    return Path(text)


Model = Annotated[
    str, typer.Option("--model", metavar="NAME|FILE", help="open, prior, or a trained checkpoint.")
]
Device = Annotated[
    str, typer.Option("--device", metavar="D", help="auto (CUDA, MPS, then CPU), cpu, mps, cuda:N.")
]
Quality = Annotated[
    queries.Quality,
    typer.Option("--quality", help="fast verifies no hit, and best looks more closely."),
]
Verifier = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|DIR|none", help="Another vision-language model for the second look, or none."
    ),
]
Start = Annotated[
    str | None, typer.Option(metavar="TIME", help="Search from here: seconds, or hh:mm:ss.")
]
End = Annotated[str | None, typer.Option(metavar="TIME", help="Search up to here.")]
Track = Annotated[
    str | None,
    typer.Option(metavar="N|all", help="Which video track, from 1. Default: the one players show."),
]
Fps = Annotated[
    str | None,
    typer.Option(metavar="N|all", help="Frames looked at each second; all for a time-lapse."),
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
