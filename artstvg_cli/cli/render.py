"""`artstvg render`."""

from pathlib import Path
from typing import Annotated

import typer

from artstvg_cli.cli import saved
from artstvg_cli.cli.terminal import printable, tell, video_progress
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
    reviews: saved.Review = None,
    queries: saved.Query = None,
    threshold: saved.Threshold = None,
) -> None:
    """Make the annotated MP4 from a saved result. No model is loaded."""
    from artstvg_cli.outputs.annotated import write_annotated
    from artstvg_cli.video.stamp import is_ours

    if result_path and result_path.is_dir():
        raise UsageError(f"{result_path}: this is a folder; name one result in it")
    if not result_path:
        result_path, *others = sorted(saved.last_run(), key=lambda p: -p.stat().st_mtime_ns)
        if others:
            tell(f"artstvg: the last search made {len(others) + 1} results; this is {result_path}")
    results, selection = saved.load_selection([result_path], video, reviews, queries, threshold)
    (result,) = map(selection.apply, results.values())
    stem = saved.stem_of(results) + "-full" * full
    with (
        saved.target(output, results, video, stem, ".mp4") as path,
        video_progress("Rendering") as update,
    ):
        written = write_annotated(result, path, full, video, update)
        if not written and selection.rejected and is_ours(path):  # it shows what was rejected since
            path.unlink()
    nothing = "Nothing was found, so there is no video; --full renders one all the same."
    print(printable(f"Video:  {path}") if written else nothing)
