"""The arguments of the commands that start from saved results."""

from pathlib import Path
from typing import Annotated

import typer

from artstvg_cli.cli.options import file_or_folder

Results = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[RESULT.json|DIR]...", help="Default: the last run in ./artstvg-out."),
]
Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE|DIR/",
        parser=file_or_folder,
        help="Default: a free name beside the result.",
    ),
]
Video = Annotated[
    Path | None, typer.Option("--video", metavar="FILE", help="The source video, if it has moved.")
]

Review = Annotated[
    list[Path] | None,
    typer.Option(
        "--review", metavar="FILE", help="Decisions saved from a report. Repeatable; the last wins."
    ),
]
OnlyNamedReviews = Annotated[
    bool,
    typer.Option("--only-named-reviews", help="Do not use the decisions made in `artstvg serve`."),
]
Query = Annotated[
    list[str] | None, typer.Option("--query", metavar="TEXT", help="Only this query; repeatable.")
]
Threshold = Annotated[
    float | None, typer.Option(metavar="0..1", help="Only hits that score this much.")
]
