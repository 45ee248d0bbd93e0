"""`artstvg ground`: its arguments. The work is in `one_video` and `folder`."""

from pathlib import Path
from typing import Annotated

import typer

from artstvg_cli.cli import options
from artstvg_cli.outputs.names import DEFAULT_FOLDER
from artstvg_cli.queries import Search, read_queries, span_between


def ground(
    video: Annotated[
        str,
        typer.Argument(metavar="VIDEO", help="A file, a folder, a stream's URL, or - for a pipe."),
    ],
    queries: Annotated[
        list[str] | None,
        typer.Argument(metavar="QUERY...", help="What to find, each in its own quotes."),
    ] = None,
    queries_file: Annotated[
        Path | None, typer.Option("--queries", metavar="FILE", help="More queries, one a line.")
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="Where the JSON and MP4 go.")
    ] = DEFAULT_FOLDER,
    start: options.Start = None,
    end: options.End = None,
    threshold: Annotated[
        float | None,
        typer.Option(metavar="0..1", help="The score that a hit needs. Default: the model's."),
    ] = None,
    top: Annotated[
        int | None, typer.Option(metavar="N", help="Keep a query's N best hits in each video.")
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Print each hit as a JSON line soon after it ends.")
    ] = False,
    as_json: options.Json = False,
    no_video: Annotated[bool, typer.Option("--no-video", help="Write no MP4.")] = False,
    no_cache: options.NoCache = False,
    quality: options.Quality = "balanced",
    model: options.Model = "open",
    verifier: options.Verifier = None,
    device: options.Device = "auto",
) -> None:
    """Find each QUERY in VIDEO; write the result as JSON and an annotated MP4."""
    asked = *(queries or ()), *(read_queries(queries_file) if queries_file else ())
    search, span_s = Search(asked, threshold, top), span_between(start, end)
    from artstvg_cli.cli.folder import ground_folder
    from artstvg_cli.cli.job import Job
    from artstvg_cli.cli.one_video import ground_one
    from artstvg_cli.runtime.distributed import joined

    job = Job(
        search,
        span_s,
        output,
        live,
        as_json,
        not no_video,
        not no_cache,
        quality,
        model,
        verifier,
        device,
    )
    with joined() as team:
        if video not in ("", "-") and Path(video).is_dir():
            ground_folder(Path(video), job, team)
        elif team.leads:
            ground_one(video, job)
