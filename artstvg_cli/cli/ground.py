"""`artstvg ground`: its arguments. `one_video.py` and `folder.py` print its results."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from artstvg_cli.cli import options
from artstvg_cli.cli.arguments import quoting_hint, refuse_stray_examples, split_words
from artstvg_cli.cli.terminal import print_stderr
from artstvg_cli.core.files import DEFAULT_FOLDER
from artstvg_cli.core.request import ActionExample, Example, Request, read_queries, span_between
from artstvg_cli.core.time_of_day import parse_time
from artstvg_cli.core.zones import Zones
from artstvg_cli.errors import UsageError
from artstvg_cli.runtime.locate import locate_checkpoint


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
    like_action: Annotated[
        list[str] | None,
        typer.Option(metavar="CLIP|RESULT.json#N", help="Find this movement; repeatable."),
    ] = None,
    reviews: Annotated[
        list[Path] | None,
        typer.Option("--review", metavar="FILE", help="Learn from its decisions; repeatable."),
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
    inputs, typed = split_words(video, queries or (), bool(queries_files or like or like_action))
    if like:
        refuse_stray_examples([*inputs[1:], *typed])
    asked = *typed, *(query for path in queries_files or () for query in read_queries(path))
    zones, began = Zones.parse(zone or (), ignore or ()), parse_time(recorded_at)
    examples, actions = _examples(like or [], like_action or [])
    request = Request(asked, threshold, top, examples, zones, began, live, actions)
    span_s = span_between(start, end)
    locate_checkpoint(model)
    from artstvg_cli.cli.folder import ground_many
    from artstvg_cli.cli.one_video import ground_one
    from artstvg_cli.cli.reporter import Reporter
    from artstvg_cli.outputs.review.merging import read_reviews
    from artstvg_cli.runtime.distributed import join_processes
    from artstvg_cli.search.folder import Folder
    from artstvg_cli.search.options import Search
    from artstvg_cli.session import Session
    from artstvg_cli.video import ReadOptions, is_stream, parse_fps, parse_track, tracks_of

    read_options = ReadOptions(parse_track(track), parse_fps(fps), tls, reconnects=live)
    search = Search(request, span_s, read_options, read_reviews(reviews or ()))
    every_track = track == "all"
    session = Session(
        model, device, quality, cache=not no_cache, verifier=verifier, keep_text_models=False
    )
    reporter = Reporter(request, as_json, wants_video=not no_video)
    if every_track and is_stream(video):
        raise UsageError("a stream is read once, so --track takes one number")
    is_many = len(inputs) > 1 or (not is_stream(video) and bool(video) and Path(video).is_dir())
    if is_many and began:
        raise UsageError("--recorded-at takes one video; in a folder, put the time in each name")
    if hint := quoting_hint(typed):
        print_stderr(f"artstvg: {hint}")
    with join_processes() as processes:
        if is_many or (every_track and len(tracks_of(Path(video))) > 1):
            if live:
                raise UsageError("--live takes one video or stream, not a folder or several")
            folder = Folder([*map(Path, inputs)], output, every_track)
            ground_many(session, folder, search, reporter, processes)
        elif processes.is_main:
            ground_one(session, video, search, output, reporter)


def _examples(
    looks: list[str], actions: list[str]
) -> tuple[tuple[Example, ...], tuple[ActionExample, ...]]:
    if not (looks or actions):  # so that wrong usage is reported without waiting for OpenCV to load
        return (), ()
    from artstvg_cli.outputs.examples import read_action, read_example

    return tuple(map(read_example, looks)), tuple(map(read_action, actions))
