"""`artstvg ground`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from artstvg_cli.cli import options
from artstvg_cli.cli.terminal import EXIT_PARTIAL, print_table, printable, tell, video_progress
from artstvg_cli.files import require_writable
from artstvg_cli.model.locate import locate_checkpoint
from artstvg_cli.outputs.clock import clock
from artstvg_cli.outputs.names import DEFAULT_FOLDER, fresh_path
from artstvg_cli.queries import check_queries

if TYPE_CHECKING:
    from artstvg_cli.results import Result


def ground(
    video: Annotated[Path, typer.Argument(metavar="VIDEO", help="The file to search.")],
    queries: Annotated[
        list[str], typer.Argument(metavar="QUERY...", help="What to find, each in its own quotes.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="Where the JSON and MP4 go.")
    ] = DEFAULT_FOLDER,
    as_json: options.Json = False,
    no_video: Annotated[bool, typer.Option("--no-video", help="Write no MP4.")] = False,
    no_cache: options.NoCache = False,
    model: options.Model = "open",
    device: options.Device = "auto",
) -> None:
    """Find each QUERY in VIDEO; write the result as JSON and an annotated MP4."""
    from artstvg_cli.outputs.annotated import write_annotated
    from artstvg_cli.pipeline import load_grounder
    from artstvg_cli.video import probe

    check_queries(queries)
    info = probe(video)
    locate_checkpoint(model)
    require_writable(output)
    grounder = load_grounder(model, device, use_cache=not no_cache)
    with video_progress("Searching") as update:
        result = grounder.ground(info, queries, lambda s: update(s, info.header_duration_s))
    with fresh_path(output, video.stem, ".json", ".mp4") as json_path:
        result.save(json_path)

    say = tell if as_json else lambda line: print(printable(line))
    if as_json:
        print(result.to_json(), flush=True)
    else:
        print_table(("Query", "Start", "End", "Score", ""), _rows(result))
    if result.damage:
        tell(
            f"artstvg: {video}: partial result; the file is damaged ({result.damage}) "
            f"and was read up to {clock(result.video.duration)}"
        )
    say(f"Result: {json_path}")
    if not any(answer.tubes for answer in result.results):
        say("Nothing was found, so there is no video.")
    elif not no_video:
        with video_progress("Rendering") as update:
            write_annotated(result, json_path.with_suffix(".mp4"), False, update)
        say(f"Video:  {json_path.with_suffix('.mp4')}")
    if result.damage:
        raise typer.Exit(EXIT_PARTIAL)


def _rows(result: "Result") -> Iterator[tuple[str, ...]]:
    for answer in result.results:
        for rank, tube in enumerate(answer.tubes):
            query = "" if rank else answer.query
            yield query, clock(tube.start), clock(tube.end), f"{tube.score:.2f}", "found"
        if not answer.tubes:
            miss = answer.best_rejected
            closest = f" (closest: {miss.score:.2f} at {clock(miss.start)})" if miss else ""
            yield answer.query, "", "", "", f"not found{closest}"
