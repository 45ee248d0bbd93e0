"""The arguments of the commands that start from saved results."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from artstvg_cli.cli.options import file_or_folder
from artstvg_cli.cli.terminal import tell
from artstvg_cli.errors import ArtstvgError, UsageError
from artstvg_cli.files import require_writable
from artstvg_cli.outputs.clock import counted
from artstvg_cli.outputs.names import DEFAULT_FOLDER, fresh_path, results_in

if TYPE_CHECKING:
    from artstvg_cli.outputs.review import Selection
    from artstvg_cli.results import Result

_NAMED_QUERIES = 8

Results = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[RESULT.json|DIR]...", help="Default: the last run in ./artstvg-out."),
]
Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE|DIR/",
        parser=file_or_folder,
        help="Default: a free name beside the result.",
    ),
]
Video = Annotated[
    Path | None, typer.Option("--video", metavar="FILE", help="The source video, if it has moved.")
]

Review = Annotated[
    list[Path] | None,
    typer.Option("--review", metavar="FILE", help="Decisions saved from the report; repeatable."),
]
Query = Annotated[
    list[str] | None, typer.Option("--query", metavar="TEXT", help="Only this query; repeatable.")
]
Threshold = Annotated[
    float | None, typer.Option(metavar="0..1", help="Only hits that score this much.")
]


def load_selection(
    given: list[Path] | None,
    moved: Path | None,
    reviews: list[Path] | None,
    queries: list[str] | None,
    threshold: float | None,
    is_joined: bool = True,
) -> tuple[dict[Path, "Result"], "Selection"]:
    """The results with each hit once, and what the options choose of them.

    Unless the results are to be joined into one output, those that were named stay whole.
    """
    from artstvg_cli.outputs.repeats import without_repeats
    from artstvg_cli.outputs.review import Selection, read_reviews

    saved, named = _load_results(given, moved), given or []
    selection = Selection(read_reviews(reviews or ()), tuple(queries or ()), threshold)
    _check_applies(selection, saved, ", ".join(map(str, reviews or ())))
    latest_first = sorted(saved, key=lambda path: path.stat().st_mtime_ns, reverse=True)
    kept = without_repeats({p: saved[p] for p in latest_first}, selection.decisions, set(named))
    kept |= {} if is_joined else {path: saved[path] for path in named if path in saved}
    results = {path: kept[path] for path in saved if path in kept}
    if repeated := sum(len(r.hits) for r in saved.values()) - sum(
        len(r.hits) for r in kept.values()
    ):
        tell(f"artstvg: {counted(repeated, 'hit')} left out, as the same search was made again")
    _tell_what_stays(selection, results, bool(reviews))
    return results, selection


def last_run() -> list[Path]:
    from artstvg_cli.archive import RunRecord

    run = RunRecord(DEFAULT_FOLDER).last_run()
    if not run.is_finished:
        so_far = counted(len(run.results), "result")
        tell(f"artstvg: the last search has not finished, and has only {so_far} so far")
    return run.results


def _check_applies(selection: "Selection", results: dict[Path, "Result"], reviews: str) -> None:
    """It says what of the options has nothing to act on."""
    from artstvg_cli.outputs.review import folded, hit_id

    asked = {folded(a.query): a.query for result in results.values() for a in result.results}
    if unknown := [query for query in selection.queries if folded(query) not in asked]:
        some = ", ".join(f'"{query}"' for query in islice(asked.values(), _NAMED_QUERIES))
        raise UsageError(f'no result has the query "{unknown[0]}"; they have {some}')
    if decided := selection.decisions.keys():
        known = {hit_id(result, hit) for result in results.values() for hit in result.listed}
        if not decided & known:
            raise ArtstvgError(f"{reviews}: this review is of other results")
        if others := decided - known:
            tell(f"artstvg: {reviews}: {counted(len(others), 'decision')} on hits of other results")


def _tell_what_stays(
    selection: "Selection", results: dict[Path, "Result"], is_reviewed: bool
) -> None:
    from artstvg_cli.outputs.review import hit_id

    if is_reviewed:
        hits = (
            hit_id(r, hit) for r in results.values() for hit in r.hits if selection.takes(hit.query)
        )
        if left := sum(not selection.decisions.get(key, {}).get("verdict") for key in hits):
            tell(f"artstvg: {counted(left, 'hit')} neither kept nor rejected, and left in")
    misses = (t for result in results.values() for a in result.results for t in a.misses)
    if selection.threshold is not None and any(t.score >= selection.threshold for t in misses):
        tell("artstvg: a result holds only its closest misses; `ground --threshold` may find more")


def _load_results(given: list[Path] | None, moved: Path | None) -> dict[Path, "Result"]:
    from artstvg_cli.results import Result

    paths = [p for x in given or last_run() for p in (results_in(x) if x.is_dir() else [x])]
    if moved and len(paths) > 1:
        raise UsageError("--video goes with one result")
    results = {path: Result.load(path) for path in paths}
    for path in _out_of_date(results).difference(given or ()):
        tell(f"artstvg: {path} is left out: its video has changed, and was searched again since")
        del results[path]
    for path, result in results.items():
        if result.status == "partial":
            tell(f"artstvg: {path}: a partial result; {result.shortfall}")
    return results


def _out_of_date(results: dict[Path, "Result"]) -> set[Path]:
    by_age = sorted(results, key=lambda path: path.stat().st_mtime_ns)
    latest = {results[path].video.path: results[path].video.sha256 for path in by_age}
    return {path for path, r in results.items() if r.video.sha256 != latest[r.video.path]}


@contextmanager
def target(
    output: Path | None, results: dict[Path, "Result"], moved: Path | None, stem: str, suffix: str
) -> Iterator[Path]:
    """The file named, which may be replaced; else a free name in that folder, or by the results."""
    if output and not output.is_dir():
        sources = *results, *(Path(result.video.path) for result in results.values()), moved
        if output.exists() and any(p and p.exists() and p.samefile(output) for p in sources):
            raise ArtstvgError(
                f"{output}: this is the result or its source video; give another name"
            )
        require_writable(output.parent)
        yield output
        return
    folder = output or next(iter(results)).parent
    require_writable(folder)
    with fresh_path(folder, stem, suffix) as path:
        yield path


def stem_of(results: dict[Path, "Result"]) -> str:
    return next(iter(results)).stem if len(results) == 1 else "hits"
