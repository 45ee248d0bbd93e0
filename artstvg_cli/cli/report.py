"""`artstvg report`."""

from artstvg_cli.cli import saved
from artstvg_cli.cli.terminal import exit_if_any, printable, video_progress
from artstvg_cli.core.failures import Failures


def report(
    result_paths: saved.Results = None,
    output: saved.Output = None,
    video: saved.Video = None,
    reviews: saved.Review = None,
    only_named_reviews: saved.OnlyNamedReviews = False,
    queries: saved.Query = None,
    threshold: saved.Threshold = None,
) -> None:
    """Make a page to review hits in a browser. Its videos go into a folder beside it."""
    from artstvg_cli.outputs.report.writer import write_report
    from artstvg_cli.outputs.saved import load_saved

    results = load_saved(result_paths, video, reviews, queries, threshold, only_named_reviews)
    failures = Failures()
    count = len(results.originals)
    path = write_report(
        results, output, failures, lambda n: video_progress(f"[{n}/{count}] Cutting")
    )
    print(printable(f"Report: {path}"))
    exit_if_any(failures)
