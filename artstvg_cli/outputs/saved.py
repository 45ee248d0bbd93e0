"""Loading saved results, and choosing among their hits, for `render`, `report` and `export`."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

from artstvg_cli.core.files import DEFAULT_FOLDER, require_writable
from artstvg_cli.core.results import Result
from artstvg_cli.core.snapshot import Change
from artstvg_cli.core.text import counted
from artstvg_cli.errors import ArtstvgError, UnreadableError, UsageError
from artstvg_cli.outputs.excerpt import source_of
from artstvg_cli.outputs.last_run import RunRecord
from artstvg_cli.outputs.ledger import Unsearched, unsearched_in
from artstvg_cli.outputs.names import fresh_path, results_in
from artstvg_cli.outputs.repeats import without_repeats
from artstvg_cli.outputs.review.files import is_empty, read_review
from artstvg_cli.outputs.review.finding import reviews_of
from artstvg_cli.outputs.review.identity import folded, footage_id, hit_id
from artstvg_cli.outputs.review.matching import decisions_by_hit, with_places
from artstvg_cli.outputs.review.merging import Review, merged, read_reviews
from artstvg_cli.outputs.review.selection import Selection
from artstvg_cli.outputs.review.teaching import lessons_in, taught
from artstvg_cli.outputs.sources import source_changes, with_renames_followed
from artstvg_cli.video import VideoInfo

_NAMED_QUERIES = 8  # at most, in a message
_log = logging.getLogger("artstvg")


@dataclass
class SavedResults:
    originals: dict[Path, Result]  # as they were saved, but with each hit only once
    selection: Selection
    moved: Path | None  # where the source video is now, if the user said so
    unsearched: Sequence[Unsearched] = ()  # the videos that gave no result
    # The server knows these of its videos. A source is by its path, and may have grown.
    known_sources: Mapping[str, VideoInfo | UnreadableError] = field(default_factory=dict)
    known_changes: Mapping[Path, Change] | None = None

    def source(self, result: Result) -> VideoInfo:
        if isinstance(known := self.known_sources.get(result.video.path), UnreadableError):
            raise known
        return source_of(result, self.moved, known)

    @property
    def changes(self) -> Mapping[Path, Change]:
        """What has become of each result's video since it was searched."""
        if self.known_changes is not None:
            return self.known_changes
        return {} if self.moved else source_changes(self.originals)

    @cached_property
    def has_verdicts(self) -> bool:
        """Whether any of the hits that are taken has been kept or rejected."""
        return any(
            self.selection.decisions.get(hit_id(result, hit), {}).get("verdict")
            for result in self.originals.values()
            for hit in result.listed
            if self.selection.takes(hit.query)
        )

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
    only_named_reviews: bool = False,
    is_joined: bool = True,
) -> SavedResults:
    """Load the results and folders that are `given`, or else those of the last search.

    Unless they are to be joined into one output, the results that were named keep all their hits.
    """
    named, reviews = given or (), reviews or ()
    loaded = _load_results(named, moved)
    served = {} if only_named_reviews else _reviews_beside(loaded)
    read, known = read_reviews(reviews), {path.resolve() for path in reviews}
    read += [Review(x, read_review(x), False) for real, x in served.items() if real not in known]
    # A decision without a place knows only its hit's id, which depends on the video's name.
    read = [x._replace(decisions=with_places(x.decisions, loaded.values())) for x in read]
    loaded = _up_to_date(with_renames_followed(loaded), named)
    selection = Selection.of(read, loaded.values(), queries or (), threshold)
    # The server's page ranks by what its decisions teach, and an export holds what that page shows.
    teaching = merged(x for x in read if x.path.resolve() in served)
    lessons = lessons_in(decisions_by_hit(teaching, loaded.values()), loaded.values())
    loaded = {path: taught(result, lessons, selection.decisions) for path, result in loaded.items()}
    _require_queries_apply(selection, loaded)
    for review in read:
        _account_for(review, loaded)
    latest_first = sorted(loaded, key=lambda path: path.stat().st_mtime_ns, reverse=True)
    kept = without_repeats({p: loaded[p] for p in latest_first}, selection.decisions, set(named))
    if not is_joined:
        kept |= {path: loaded[path] for path in named if path in loaded}
    results = {path: kept[path] for path in loaded if path in kept}
    if repeated := _count_hits(loaded) - _count_hits(results):
        _log.warning("%s left out, as the same search was made again", counted(repeated, "hit"))
    _warn_of_selection(selection, results, is_reviewed=bool(reviews or selection.decisions))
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
    return {path: Result.load(path) for path in paths}


def _reviews_beside(results: Iterable[Path]) -> dict[Path, Path]:
    """Return the server's reviews of these results' folders, by their real paths."""
    folders = dict.fromkeys(path.parent for path in results)
    return {path.resolve(): path for folder in folders for path in reviews_of(folder)}


def _up_to_date(results: dict[Path, Result], given: Sequence[Path]) -> dict[Path, Result]:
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


def _require_queries_apply(selection: Selection, results: dict[Path, Result]) -> None:
    asked = {folded(a.query): a.query for result in results.values() for a in result.results}
    if unknown := [query for query in selection.queries if folded(query) not in asked]:
        some = ", ".join(f'"{query}"' for query in islice(asked.values(), _NAMED_QUERIES))
        raise UsageError(f'no result has the query "{unknown[0]}"; they have {some}')


def _account_for(review: Review, results: dict[Path, Result]) -> None:
    """Say that a review is used, if it was not named. Refuse a named one that fits no result."""
    decided = {key for key, decision in review.decisions.items() if not is_empty(decision)}
    used = {x["id"] for x in decisions_by_hit(review.decisions, results.values()).values()}
    if not review.is_named:
        if used:
            _log.warning("using %s in %s", counted(len(used), "decision"), review.path)
        return
    footage = {footage_id(result.video) for result in results.values()}
    places = filter(None, (decision.get("place") for decision in review.decisions.values()))
    if decided and not any(footage.intersection(place["footage"]) for place in places):
        raise ArtstvgError(f"{review.path}: this review is of other results")
    if others := len(decided - used):
        _log.warning("%s: %s on hits of other results", review.path, counted(others, "decision"))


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
