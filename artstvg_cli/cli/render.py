"""`artstvg render`."""

from pathlib import Path
from typing import Annotated

import typer

from artstvg_cli.cli import saved
from artstvg_cli.cli.terminal import printable, video_progress
from artstvg_cli.errors import UsageError


def render(
    result_path: Annotated[
        Path | None,
        typer.Argument(metavar="[RESULT.json]", help="Default: the newest in ./artstvg-out."),
    ] = None,
    output: saved.Output = None,
    full: Annotated[
        bool, typer.Option("--full", help="All that was searched, not just the hits.")
    ] = False,
    video: saved.Video = None,
    review: saved.Review = None,
    queries: saved.Query = None,
    threshold: saved.Threshold = None,
) -> None:
    """Make the annotated MP4 from a saved result. No model is loaded."""
    from artstvg_cli.outputs.annotated import write_annotated

    if result_path and result_path.is_dir():
        raise UsageError(f"{result_path}: this is a folder; name one result in it")
    results = saved.load_results([result_path] if result_path else None, video)
    (result,) = map(saved.selection_of(results, review, queries, threshold).apply, results.values())
    stem = saved.stem_of(results) + "-full" * full
    with (
        saved.target(output, results, video, stem, ".mp4") as path,
        video_progress("Rendering") as update,
    ):
        written = write_annotated(result, path, full, video, update)
    nothing = "Nothing was found, so there is no video; --full renders one all the same."
    print(printable(f"Video:  {path}") if written else nothing)
