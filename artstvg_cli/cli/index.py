"""`artstvg index`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from artstvg_cli.cli import options
from artstvg_cli.cli.terminal import exit_if_any, print_stderr, printable, video_progress
from artstvg_cli.core.failures import Failures
from artstvg_cli.core.files import DEFAULT_FOLDER, make_private, require_writable
from artstvg_cli.core.request import span_between
from artstvg_cli.core.text import clock
from artstvg_cli.errors import UnreadableError


def index(
    videos: Annotated[list[Path], typer.Argument(metavar="VIDEO...", help="Files or folders.")],
    start: options.Start = None,
    end: options.End = None,
    track: options.Track = None,
    fps: options.Fps = None,
    quality: options.Quality = "balanced",
    model: options.Model = "open",
    device: options.Device = "auto",
) -> None:
    """Index videos ahead of time and keep that, so that a search with the same options is quick."""
    from artstvg_cli.index.probing import cached_probe
    from artstvg_cli.runtime.distributed import join_processes
    from artstvg_cli.session import Session
    from artstvg_cli.video import FileFootage, ReadOptions, parse_fps, parse_track, tracks_of
    from artstvg_cli.video.folders import list_inputs

    span_s, read_options = span_between(start, end), ReadOptions(parse_track(track), parse_fps(fps))
    listing, failures = list_inputs(videos, DEFAULT_FOLDER), Failures()
    for error in listing.errors.values():
        failures.add(error)
    session = Session(model, device, quality, verifier="none")
    assert session.cache
    require_writable(make_private(session.cache.folder))

    def index_track(path: Path, number: int | None) -> None:
        info = cached_probe(session.cache, path, span_s, number)
        footage = FileFootage(info, replace(read_options, track=number))
        for warning in footage.warnings:
            print_stderr(f"artstvg: warning for {path}: {warning}")
        with video_progress(path.name, span_s[0]) as update:
            coverage = session.index(footage, lambda time_s: update(time_s, footage.due_s))
        if coverage.damage:
            failures.succeeded += 1  # in part
            raise UnreadableError(f"{path}: indexed only up to its damage ({coverage.damage})")
        print(printable(f"{path}: indexed, to {clock(coverage.end_s)}"), flush=True)

    with join_processes() as processes:
        for path in processes.shard(listing.videos):
            for number in tracks_of(path) if track == "all" else [read_options.track]:
                with failures.catching():
                    index_track(path, number)
        processes.all_gather(None)  # torchrun would end the others when one exits with an error
    exit_if_any(failures)
