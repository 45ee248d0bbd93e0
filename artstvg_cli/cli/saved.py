"""The arguments of the commands that start from saved results."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from artstvg_cli.cli.terminal import tell
from artstvg_cli.errors import ArtstvgError, UsageError
from artstvg_cli.files import require_writable
from artstvg_cli.outputs.names import fresh_path, newest_result, results_in

if TYPE_CHECKING:
    from artstvg_cli.results import Result

Results = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[RESULT.json|DIR]...", help="Default: the newest in ./artstvg-out."),
]
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Default: a free name beside the result."),
]
Video = Annotated[
    Path | None, typer.Option("--video", metavar="FILE", help="The source video, if it has moved.")
]


def load_results(given: list[Path] | None, moved: Path | None) -> dict[Path, "Result"]:
    from artstvg_cli.results import Result

    paths = [p for x in given or [newest_result()] for p in (results_in(x) if x.is_dir() else [x])]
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
