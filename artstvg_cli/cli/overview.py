"""`artstvg overview`."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from artstvg_cli.cli import options
from artstvg_cli.cli.terminal import (
    exit_if_any,
    print_stderr,
    print_table,
    printable,
    video_progress,
)
from artstvg_cli.core.failures import Failures
from artstvg_cli.core.text import clock, counted, with_track
from artstvg_cli.core.time_of_day import later, time_of_day
from artstvg_cli.errors import UnreadableError

if TYPE_CHECKING:
    from artstvg_cli.core.results import Result

_BAR_LETTERS = 40


def overview(
    videos: Annotated[list[Path], typer.Argument(metavar="VIDEO...", help="Files or folders.")],
    every_s: Annotated[
        float | None,
        typer.Option("--every", metavar="SECONDS", help="Count in stretches of this length."),
    ] = None,
    as_json: options.Json = False,
    track: Annotated[
        int | None, typer.Option(metavar="N", help="Which video track, from 1.")
    ] = None,
    fps: options.Fps = None,
    no_cache: options.NoCache = False,
    quality: options.Quality = "balanced",
    model: options.Model = "open",
    device: options.Device = "auto",
) -> None:
    """List and count the people, animals and vehicles that were there. It needs no query."""
    from artstvg_cli.index.consecutive import recordings
    from artstvg_cli.index.probing import cached_probe
    from artstvg_cli.outputs.overview import (
        counts_of,
        overview_json,
        require_few_stretches,
        visits_of,
    )
    from artstvg_cli.session import Session
    from artstvg_cli.video import WHOLE, FileFootage, ReadOptions, parse_fps
    from artstvg_cli.video.folders import list_inputs

    require_few_stretches(every_s)
    read_options, listing = ReadOptions(track, parse_fps(fps)), list_inputs(videos)
    failures, totals = Failures(), Counter[str]()
    for error in listing.errors.values():
        failures.add(error)
    session = Session(model, device, quality, cache=not no_cache, verifier="none")
    if session.cache:
        session.cache.begin_run(listing.videos)

    def overviews(paths: list[Path]) -> Iterator["Result"]:
        try:
            infos = [cached_probe(session.cache, path, WHOLE, track) for path in paths]
            require_few_stretches(every_s, max(info.header_duration_s or 0 for info in infos))
            files = [FileFootage(info, read_options) for info in infos]
            with video_progress(paths[0].name) as update:
                results = session.overview(files, lambda n, time_s: update(time_s, files[n].due_s))
        except UnreadableError as error:
            if len(paths) == 1:
                failures.add(error)
                return
            results = [result for path in paths for result in overviews([path])]
        yield from results

    for paths in recordings(listing.videos, track, session.cache):
        for result in overviews(paths):
            failures.succeeded += 1
            totals += counts_of(visits_of(result))
            for warning in result.warnings:
                print_stderr(f"artstvg: warning for {result.video.path}: {warning}")
            if result.damage:
                failures.add(f"{result.video.path}: partial overview; {result.shortfall}")
            if as_json:
                print(json.dumps(overview_json(result, every_s)), flush=True)
            else:
                _show(result, every_s)
    if failures.succeeded > 1 and not as_json:
        print(f"In {counted(failures.succeeded, 'video')}: {_counts_text(totals)}")
    exit_if_any(failures)


def _show(result: "Result", every_s: float | None) -> None:
    from artstvg_cli.outputs.overview import counts_of, stretches_of, visits_of

    video, visits = result.video, visits_of(result)
    print(printable(f"{with_track(video.path, video.track)}: {_counts_text(counts_of(visits))}"))
    if not visits:
        return
    kinds = [kind or "" for kind, _ in Counter(visit.kind for visit in visits).most_common()]
    rows = (
        (
            *(kind, x.subject, clock(x.start), clock(x.end), time_of_day(x.recorded_at)),
            *(f"{x.end - x.start:.1f} s", "continued" * x.continued),
        )
        for kind in kinds
        for x in visits
        if x.kind == kind
    )
    print_table(("Kind", "Subject", "Start", "End", "Time of day", "Duration", ""), rows)
    stretches = stretches_of(result, every_s)
    most = max(sum(stretch.counts.values()) for stretch in stretches)
    counts = (
        (
            *(clock(start_s), time_of_day(video.recorded_at and later(video.recorded_at, start_s))),
            *(by_kind.get(kind, 0) for kind in kinds),
            "█" * -(-_BAR_LETTERS * sum(by_kind.values()) // most),
        )
        for start_s, _, by_kind in stretches
    )
    print_table(("From", "Time of day", *kinds, "In view"), counts)


def _counts_text(counts: dict[str, int]) -> str:
    kinds = ", ".join(f"{kind}: {count}" for kind, count in Counter(counts).most_common())
    return counted(sum(counts.values()), "visit") + (f" ({kinds})" if kinds else "")
