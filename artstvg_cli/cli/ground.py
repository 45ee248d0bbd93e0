"""`artstvg ground`: its arguments. The work is in `one_video` and `folder`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from artstvg_cli.cli import options
from artstvg_cli.cli.arguments import quoting_hint, refuse_stray_examples, split_words
from artstvg_cli.cli.terminal import tell
from artstvg_cli.errors import UsageError
from artstvg_cli.outputs.names import DEFAULT_FOLDER
from artstvg_cli.queries import Example, Search, read_queries, span_between
from artstvg_cli.recorded import parse_time
from artstvg_cli.zones import Zones


def ground(
    video: Annotated[
        str,
        typer.Argument(metavar="VIDEO...", help="Files or folders, a URL, or - for a pipe."),
    ],
    queries: Annotated[
        list[str] | None,
        typer.Argument(metavar="QUERY...", help="What to find, each in its own quotes."),
    ] = None,
    queries_files: Annotated[
        list[Path] | None,
        typer.Option("--queries", metavar="FILE", help="More queries, one a line; repeatable."),
    ] = None,
    like: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PICTURE|RESULT.json#N", help="Find what looks like this; repeatable."
        ),
    ] = None,
    zone: Annotated[
        list[str] | None,
        typer.Option(
            metavar="X1,Y1,X2,Y2", help="Only here; or a polygon. Pixels or %; repeatable."
        ),
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="X1,Y1,X2,Y2", help="Anywhere but here; likewise.")
    ] = None,
    recorded_at: Annotated[
        str | None,
        typer.Option(metavar="DATETIME", help="When the video began. Default: as the file says."),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="Where the JSON and MP4 go.")
    ] = DEFAULT_FOLDER,
    start: options.Start = None,
    end: options.End = None,
    track: options.Track = None,
    fps: options.Fps = None,
    tls: Annotated[
        Literal["verify", "insecure"] | None,
        typer.Option(help="Whether to check a URL's certificate. Default: verify."),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(metavar="0..1", help="The score that a hit needs. Default: the model's."),
    ] = None,
    top: Annotated[
        int | None, typer.Option(metavar="N", help="Keep a query's N best hits in each video.")
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Print each hit as a JSON line as it ends; reconnect.")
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
    inputs, typed = split_words(video, queries or (), bool(queries_files or like))
    if like:
        refuse_stray_examples([*inputs[1:], *typed])
    asked = *typed, *(query for path in queries_files or () for query in read_queries(path))
    zones, began = Zones.parse(zone or (), ignore or ()), parse_time(recorded_at)
    search = Search(asked, threshold, top, _examples(like or []), zones, began)
    span_s = span_between(start, end)
    from artstvg_cli.cli.folder import ground_many
    from artstvg_cli.cli.job import Job
    from artstvg_cli.cli.one_video import ground_one
    from artstvg_cli.runtime.distributed import joined
    from artstvg_cli.video import Access, is_stream, parse_fps, parse_track, tracks_of

    job = Job(
        search,
        span_s,
        Access(parse_track(track), parse_fps(fps), tls, reconnects=live),
        track == "all",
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
    if job.every_track and is_stream(video):
        raise UsageError("a stream is read once, so --track takes one number")
    is_many = len(inputs) > 1 or (not is_stream(video) and bool(video) and Path(video).is_dir())
    if is_many and began:
        raise UsageError("--recorded-at takes one video; in a folder, put the time in each name")
    if hint := quoting_hint(typed):
        tell(f"artstvg: {hint}")
    with joined() as team:
        if is_many or (job.every_track and len(tracks_of(Path(video))) > 1):
            ground_many([*map(Path, inputs)], job, team)
        elif team.leads:
            ground_one(video, job)


def _examples(names: list[str]) -> tuple[Example, ...]:
    if not names:  # so that wrong usage is told before OpenCV has loaded
        return ()
    from artstvg_cli.examples import read_example

    return tuple(map(read_example, names))
