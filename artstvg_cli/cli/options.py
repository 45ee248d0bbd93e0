"""Options that several commands share."""

import os
from pathlib import Path
from typing import Annotated

import typer

from artstvg_cli.core import request
from artstvg_cli.core.files import require_writable
from artstvg_cli.errors import UsageError


def file_or_folder(text: str) -> Path:
    """A `Path` drops the slash of `send/`. So make that folder now, to recognise it later."""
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
    request.Quality,
    typer.Option("--quality", help="fast verifies no hit, and best takes more time."),
]
Verifier = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|DIR|none", help="Another vision-language model to verify hits, or none."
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
    typer.Option(metavar="N|all", help="Frames sampled each second; all for a time-lapse."),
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
