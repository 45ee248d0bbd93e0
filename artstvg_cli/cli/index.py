"""`artstvg index`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from artstvg_cli.cli import options
from artstvg_cli.cli.terminal import Faults, printable, tell, video_progress
from artstvg_cli.errors import ArtstvgError, UnreadableError, UsageError
from artstvg_cli.files import private_folder, require_writable
from artstvg_cli.outputs.clock import clock
from artstvg_cli.queries import span_between
from artstvg_cli.runtime import cache

if TYPE_CHECKING:
    from artstvg_cli.open.tracks.index import Index
    from artstvg_cli.video import Extent, Footage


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
    """Fill the cache ahead of time, so that a search with the same options is quick."""
    from artstvg_cli.archive import list_inputs
    from artstvg_cli.models import load_grounder
    from artstvg_cli.open.grounder import OpenGrounder
    from artstvg_cli.runtime.distributed import joined
    from artstvg_cli.video import Access, FileFootage, parse_fps, parse_track, probe, tracks_of

    span_s, access = span_between(start, end), Access(parse_track(track), parse_fps(fps))
    listing, faults = list_inputs(videos), Faults()
    for fault in listing.faults:
        faults.add(fault)
    require_writable(private_folder(cache.folder().name))
    grounder = load_grounder(model, device, True, quality, verifier="none")
    if not isinstance(grounder, OpenGrounder):
        raise UsageError(f"{model}: a model of the paper preset uses no cache")
    with joined() as team:
        parts = (
            (path, number)
            for path in team.share(listing.videos)
            for number in (tracks_of(path) if track == "all" else [access.track])
        )
        for path, number in parts:
            with faults.noted():
                footage = FileFootage(probe(path, span_s, number), replace(access, track=number))
                for warning in footage.warnings:
                    tell(f"artstvg: warning for {path}: {warning}")
                with video_progress(path.name, span_s[0]) as update:
                    extent = _read(grounder.index, footage, update)
                if damage := extent.damage:
                    faults.done += 1
                    raise UnreadableError(f"{path}: indexed only up to its damage ({damage})")
                if not grounder.index.is_cached(footage):
                    raise ArtstvgError(
                        f"{path}: its features could not be stored in {cache.folder()}; "
                        f"free some space, or raise {cache.CAP_VARIABLE}"
                    )
                print(printable(f"{path}: indexed, to {clock(extent.end_s)}"), flush=True)
        team.gather(None)  # torchrun would end the others when one exits with a fault
    if cache.usage().size_bytes > 0.95 * cache.cap_bytes():
        tell(f"artstvg: the cache is full, so older videos leave it; raise {cache.CAP_VARIABLE}")
    faults.exit()


def _read(
    index: "Index", footage: "Footage", update: Callable[[float, float | None], None]
) -> "Extent":
    reading = index.read(footage, lambda frame, _: update(frame.time_s, footage.due_s))
    for _ in reading:
        pass
    return reading.extent
