"""`artstvg render`."""

from pathlib import Path
from typing import Annotated

import typer

from artstvg_cli.cli import saved
from artstvg_cli.cli.terminal import exit_if_any, print_stderr, printable, video_progress
from artstvg_cli.core.failures import Failures
from artstvg_cli.core.files import remove


def render(
    result_path: Annotated[
        Path | None,
        typer.Argument(
            metavar="[RESULT.json|DIR]", help="Default: the last search's newest result."
        ),
    ] = None,
    output: saved.Output = None,
    full: Annotated[
        bool, typer.Option("--full", help="All that was searched, not just the hits.")
    ] = False,
    video: saved.Video = None,
    reviews: saved.Review = None,
    only_named_reviews: saved.OnlyNamedReviews = False,
    queries: saved.Query = None,
    threshold: saved.Threshold = None,
) -> None:
    """Make the annotated MP4 from a saved result. No model is loaded.

    For a folder of results, it has the hits of all cameras in order of time of day.
    """
    from artstvg_cli.outputs.annotated import write_annotated
    from artstvg_cli.outputs.joined import write_joined
    from artstvg_cli.outputs.saved import load_saved, results_of_last_search
    from artstvg_cli.video.stamp import is_ours

    if not result_path:
        result_path, *others = sorted(results_of_last_search(), key=lambda p: -p.stat().st_mtime_ns)
        if others:
            print_stderr(
                f"artstvg: the last search made {len(others) + 1} results; this is {result_path}"
            )
    results = load_saved([result_path], video, reviews, queries, threshold, only_named_reviews)
    failures = Failures()
    stem = f"{results.stem}-full" if full else results.stem
    with (
        results.output_path(output, stem, ".mp4") as path,
        video_progress("Rendering") as update,
    ):
        if result_path.is_dir():
            written = write_joined(results, path, full, failures, update)
        else:
            (result,) = results.chosen.values()
            written = write_annotated(result, path, full, video, update)
        if not (written or failures.failed) and results.selection.rejected and is_ours(path):
            remove(path)  # an earlier render, which shows what has since been rejected
    nothing = "Nothing was found, so there is no video; --full renders one all the same."
    if written or not failures.failed:
        print(printable(f"Video:  {path}") if written else nothing)
    exit_if_any(failures)
