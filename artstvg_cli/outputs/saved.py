"""Loading saved results, and choosing among their hits, for `render`, `report` and `export`."""

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from artstvg_cli.core.files import DEFAULT_FOLDER, require_writable
from artstvg_cli.core.results import Result
from artstvg_cli.core.text import counted
from artstvg_cli.errors import ArtstvgError, UsageError
from artstvg_cli.outputs.excerpt import source_of, without_checksum
from artstvg_cli.outputs.last_run import RunRecord
from artstvg_cli.outputs.ledger import Unsearched, unsearched_in
from artstvg_cli.outputs.names import fresh_path, results_in
from artstvg_cli.outputs.repeats import without_repeats
from artstvg_cli.outputs.review.files import is_empty, read_review
from artstvg_cli.outputs.review.identity import folded, footage_id, hit_id
from artstvg_cli.outputs.review.selection import Selection
from artstvg_cli.video import VideoInfo

_NAMED_QUERIES = 8  # at most, in a message
_log = logging.getLogger("artstvg")


@dataclass
class SavedResults:
    originals: dict[Path, Result]  # as they were saved, but with each hit only once
    selection: Selection
    moved: Path | None  # where the source video is now, if the user said so
    unsearched: Sequence[Unsearched] = ()  # the videos that gave no result
    unchecked: Collection[str] = ()  # the paths of sources that are known to be the same recording

    def source(self, result: Result) -> VideoInfo:
        is_known = result.video.path in self.unchecked
        return source_of(without_checksum(result) if is_known else result, self.moved)

    @cached_property
    def chosen(self) -> dict[Path, Result]:
        """The same results, with only the hits that the selection leaves."""
        return {path: self.selection.apply(result) for path, result in self.originals.items()}

    @property
    def stem(self) -> str:
        """The name, without a suffix, of an output that holds them all."""
        return next(iter(self.originals)).stem if len(self.originals) == 1 else "hits"

    @contextmanager
    def output_path(self, output: Path | None, stem: str, suffix: str) -> Iterator[Path]:
        """Yield the file that `output` names, which may be replaced.

        Otherwise yield a free name in the folder that it names, or beside the results.
        """
        if output and not output.is_dir():
            videos = (Path(result.video.path) for result in self.originals.values())
            inputs = *self.originals, *videos, self.moved
            if output.exists() and any(p and p.exists() and p.samefile(output) for p in inputs):
                raise ArtstvgError(
                    f"{output}: this is the result or its source video; give another name"
                )
            require_writable(output.parent)
            yield output
            return
        folder = output or next(iter(self.originals)).parent
        require_writable(folder)
        with fresh_path(folder, stem, suffix) as path:
            yield path


def load_saved(
    given: Sequence[Path] | None,
    moved: Path | None,
    reviews: Sequence[Path] | None,
    queries: Sequence[str] | None,
    threshold: float | None,
    is_joined: bool = True,
) -> SavedResults:
    """Load the results and folders that are `given`, or else those of the last search.

    Unless they are to be joined into one output, the results that were named keep all their hits.
    """
    named, reviews = given or (), reviews or ()
    loaded = _load_results(named, moved)
    read = [(path, read_review(path)) for path in reviews]
    selection = Selection.of(read, loaded.values(), queries or (), threshold)
    _require_selection_applies(selection, loaded, ", ".join(map(str, reviews)))
    latest_first = sorted(loaded, key=lambda path: path.stat().st_mtime_ns, reverse=True)
    kept = without_repeats({p: loaded[p] for p in latest_first}, selection.decisions, set(named))
    if not is_joined:
        kept |= {path: loaded[path] for path in named if path in loaded}
    results = {path: kept[path] for path in loaded if path in kept}
    if repeated := _count_hits(loaded) - _count_hits(results):
        _log.warning("%s left out, as the same search was made again", counted(repeated, "hit"))
    _warn_of_selection(selection, results, is_reviewed=bool(reviews))
    folders = [path for path in named if path.is_dir()] if named else [DEFAULT_FOLDER]
    return SavedResults(results, selection, moved, _unsearched(folders, results, selection))


def _unsearched(
    folders: Sequence[Path], results: dict[Path, Result], selection: Selection
) -> list[Unsearched]:
    """Return the videos that could not be searched for these results' queries."""
    asked = {folded(a.query) for result in results.values() for a in result.results}
    return [
        one._replace(queries=[q for q in one.queries if folded(q) in asked and selection.takes(q)])
        for folder in folders
        for one in unsearched_in(folder)
    ]


def results_of_last_search() -> list[Path]:
    run = RunRecord(DEFAULT_FOLDER).last_run()
    if not run.is_finished:
        so_far = counted(len(run.results), "result")
        _log.warning("the last search has not finished, and has only %s so far", so_far)
    return run.results


def _load_results(given: Sequence[Path], moved: Path | None) -> dict[Path, Result]:
    sources = given or results_of_last_search()
    paths = [path for x in sources for path in (results_in(x) if x.is_dir() else [x])]
    if moved and len(paths) > 1:
        raise UsageError("--video goes with one result")
    results = {path: Result.load(path) for path in paths}
    for path in _out_of_date(results).difference(given):
        _log.warning("%s is left out: its video has changed, and was searched again since", path)
        del results[path]
    for path, result in results.items():
        if result.status == "partial":
            _log.warning("%s: a partial result; %s", path, result.shortfall)
    return results


def _out_of_date(results: dict[Path, Result]) -> set[Path]:
    """Return the results whose video had other contents when it was last searched."""
    by_age = sorted(results, key=lambda path: path.stat().st_mtime_ns)
    latest = {results[path].video.path: results[path].video.sha256 for path in by_age}
    return {path for path, r in results.items() if r.video.sha256 != latest[r.video.path]}


def _count_hits(results: dict[Path, Result]) -> int:
    return sum(len(result.hits) for result in results.values())


def _require_selection_applies(
    selection: Selection, results: dict[Path, Result], reviews: str
) -> None:
    """Refuse a query or a review that fits none of the results."""
    asked = {folded(a.query): a.query for result in results.values() for a in result.results}
    if unknown := [query for query in selection.queries if folded(query) not in asked]:
        some = ", ".join(f'"{query}"' for query in islice(asked.values(), _NAMED_QUERIES))
        raise UsageError(f'no result has the query "{unknown[0]}"; they have {some}')
    if decided := {key for key, decision in selection.review.items() if not is_empty(decision)}:
        footage = {footage_id(result.video) for result in results.values()}
        places = filter(None, (decision.get("place") for decision in selection.review.values()))
        if not any(footage.intersection(place["footage"]) for place in places):
            raise ArtstvgError(f"{reviews}: this review is of other results")
        if others := decided - {decision["id"] for decision in selection.decisions.values()}:
            _log.warning(
                "%s: %s on hits of other results", reviews, counted(len(others), "decision")
            )


def _warn_of_selection(
    selection: Selection, results: dict[Path, Result], is_reviewed: bool
) -> None:
    if is_reviewed:
        ids = (
            hit_id(r, hit) for r in results.values() for hit in r.hits if selection.takes(hit.query)
        )
        if undecided := sum(not selection.decisions.get(key, {}).get("verdict") for key in ids):
            _log.warning("%s neither kept nor rejected, and left in", counted(undecided, "hit"))
    misses = (t for result in results.values() for a in result.results for t in a.misses)
    if selection.threshold is not None and any(t.score >= selection.threshold for t in misses):
        _log.warning("a result holds only its closest misses; `ground --threshold` may find more")
