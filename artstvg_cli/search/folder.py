"""Searching many files, with a record of those that are done so that a stopped run resumes."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from artstvg_cli.core.files import DEFAULT_FOLDER
from artstvg_cli.core.results import Result
from artstvg_cli.errors import UnreadableError, UsageError
from artstvg_cli.index.consecutive import recordings
from artstvg_cli.index.probing import cached_probe
from artstvg_cli.outputs.last_run import RunRecord
from artstvg_cli.outputs.ledger import Key, Ledger, Unsearched, recording_digest
from artstvg_cli.outputs.names import result_stem
from artstvg_cli.runtime.cache import Cache
from artstvg_cli.runtime.distributed import ProcessGroup
from artstvg_cli.search.options import Search
from artstvg_cli.search.order import likeliest_first
from artstvg_cli.search.result import require_an_answer
from artstvg_cli.video import WHOLE, FileFootage, pictures_at, tracks_of
from artstvg_cli.video.folders import list_inputs


@dataclass(frozen=True)
class FileResult:
    """What became of one video of a folder. It has either a `result` or an `error`."""

    path: Path
    result: Result | None = None
    error: str | None = None  # why the video could not be searched
    saved: Path | None = None  # where its result is, if there is an output folder
    was_done_before: bool = False  # whether that result comes from an earlier run


class FolderItem(NamedTuple):
    """One video track to search."""

    path: Path
    track: int | None
    name: Path  # its path within the folder that holds all the inputs
    number: int  # of its file in the order of the search, from 1


# Searches one recording, and returns a result for each of its files.
Run = Callable[[Sequence[FileFootage], Sequence[FolderItem]], list[Result]]


class Indexed(NamedTuple):
    """What only a model with an index can do. Without one, each file is searched alone, in turn."""

    add: Callable[[FileFootage], object]  # caches a file's tracks
    evidence: Callable[[Sequence[FileFootage]], float | None]  # see `likeliest_first`


def require_apart(inputs: Sequence[Path], output: Path | None) -> None:
    for path in inputs:
        if output and output.resolve() == path.resolve():
            raise UsageError(f"{path}: a rerun would search its own MP4s; give -o another folder")


def common_folder(inputs: Sequence[Path]) -> Path:
    folders = (path if path.is_dir() else path.parent for path in inputs)
    return Path(os.path.commonpath([folder.absolute() for folder in folders]))


class Folder:
    """The videos in some files and folders. Results are saved in `output`, if one is given."""

    def __init__(
        self, inputs: Sequence[Path], output: Path | None, every_track: bool = False
    ) -> None:
        if not inputs:
            raise UsageError("give at least one folder or video")
        require_apart(inputs, output)
        self.listing, self.output = list_inputs(inputs, output or DEFAULT_FOLDER), output
        self._every_track = every_track
        self._root = common_folder(inputs)

    def search(
        self,
        search: Search,
        settings: str,
        run: Run,
        processes: ProcessGroup,
        cache: Cache | None,
        index: Indexed | None,
    ) -> Iterator[tuple[FolderItem, FileResult]]:
        """Yield this process's videos as each recording is done.

        `settings` names all that a result depends on, besides the videos and the `search`.
        """
        if cache:
            cache.begin_run(self.listing.videos)
        ledger = ledger_for(self.output, search, settings) if self.output else None
        groups: Iterable[list[FolderItem]] = self._recordings(search, cache, joins=bool(index))
        if processes.size > 1:
            groups = [*groups]
            # One camera's recording is one search, but every process can help to index it.
            shared = [
                x for group in groups if len(group) > 1 and not _done(group, ledger) for x in group
            ]
            for item in processes.shard(shared) if index and cache else ():
                with suppress(UnreadableError):  # the search itself will name it
                    _ = index and index.add(_open(item, search, cache))
            groups = processes.shard(groups)
        if index and cache and any(map(cache.files.last_checksum, self.listing.videos)):
            groups = likeliest_first(groups, partial(_evidence, search, index, ledger, cache))
            groups = _renumbered(groups) if processes.size == 1 else groups
        record, names = self.output and RunRecord(self.output), []
        if record and processes.is_main:
            record.begin()
        processes.all_gather(None)  # so that no other process adds to the record before it is begun
        for items in groups:
            outcomes = search_recording(items, search, run, ledger, cache)
            for item, outcome in zip(items, outcomes, strict=True):
                if record and outcome.saved:
                    record.add(outcome.saved.name)
                    names.append(outcome.saved.name)
                yield item, outcome
        everyones = processes.all_gather(names)
        if record and processes.is_main:
            record.finish(chain.from_iterable(everyones))

    def _recordings(
        self, search: Search, cache: Cache | None, joins: bool
    ) -> Iterator[list[FolderItem]]:
        paths, track = self.listing.videos, search.read_options.track
        numbers = {path: number for number, path in enumerate(paths, 1)}
        # Parts of files do not follow one another.
        joins = joins and search.span_s == WHOLE
        for group in recordings(paths, track, cache) if joins else ([x] for x in paths):
            tracks = {path: tracks_of(path) if self._every_track else [track] for path in group}
            for each in dict.fromkeys(chain(*tracks.values())):
                yield [
                    FolderItem(path, each, path.absolute().relative_to(self._root), numbers[path])
                    for path in group
                    if each in tracks[path]
                ]


def ledger_for(output: Path, search: Search, settings: str) -> Ledger:
    return Ledger(output, f"{search.request} {search.span_s} {search.read_options.fps} {settings}")


def search_recording(
    items: Sequence[FolderItem],
    search: Search,
    run: Run,
    ledger: Ledger | None,
    cache: Cache | None,
) -> list[FileResult]:
    """Search one recording, unless the ledger has all of its results."""
    keys = None
    try:
        # The keys are taken before the files are read, so that one that is still growing is redone.
        keys = _keys(items, ledger) if ledger else None
        if done := _done(items, ledger):
            return done
        results = [*map(require_an_answer, run([_open(x, search, cache) for x in items], items))]
    except UnreadableError as error:
        if len(items) > 1:  # what lies on each side of a bad file is a recording of its own
            bad = next(
                (n for n, x in enumerate(items) if f"{x.path}: " in str(error)), len(items) // 2
            )
            parts = filter(None, (items[:bad], items[bad : bad + 1], items[bad + 1 :]))
            return [x for part in parts for x in search_recording(part, search, run, ledger, cache)]
        (path, track, *_), reason = items[0], str(error).removeprefix(f"{items[0].path}: ")
        if ledger and keys:
            ledger.fail(
                keys[0], Unsearched(str(path.absolute()), track, search.request.names, reason)
            )
        return [FileResult(path, error=str(error))]
    outcomes, neighbours = [], recording_digest(results)
    for number, (item, result) in enumerate(zip(items, results, strict=True)):
        stem = result_stem("-".join(item.name.with_suffix("").parts), item.track)
        saved = ledger.save(keys[number], result, stem, neighbours) if ledger and keys else None
        outcomes.append(FileResult(item.path, result, saved=saved))
    return outcomes


def _evidence(
    search: Search, index: Indexed, ledger: Ledger | None, cache: Cache, items: Sequence[FolderItem]
) -> float | None:
    """Neither reads a file that was never indexed, nor loads a model for one that is done."""
    if ledger and all(ledger.has_entry(x.path, x.track) for x in items):
        return math.inf
    if all(cache.files.last_checksum(x.path) for x in items):
        with suppress(UnreadableError):  # the search itself will name it
            return index.evidence([_open(x, search, cache) for x in items])
    return None


def _renumbered(groups: Iterable[list[FolderItem]]) -> Iterator[list[FolderItem]]:
    numbers: dict[Path, int] = {}
    for items in groups:
        yield [x._replace(number=numbers.setdefault(x.path, len(numbers) + 1)) for x in items]


def _open(item: FolderItem, search: Search, cache: Cache | None) -> FileFootage:
    info = cached_probe(cache, item.path, search.span_s, item.track)
    return FileFootage(info, replace(search.read_options, track=item.track))


def _keys(items: Sequence[FolderItem], ledger: Ledger) -> list[Key]:
    return [ledger.key(x.path, x.track, pictures_at(x.path)) for x in items]


def _done(items: Sequence[FolderItem], ledger: Ledger | None) -> list[FileResult]:
    """Return a recording's saved results, if all of them still hold."""
    if not ledger:
        return []
    found = [*filter(None, map(ledger.find, keys := _keys(items, ledger)))]
    neighbours = recording_digest([result for result, _ in found])
    if len(found) < len(items) or any(ledger.neighbours(key) != neighbours for key in keys):
        return []
    pairs = zip(items, found, strict=True)
    return [FileResult(x.path, result, None, saved, True) for x, (result, saved) in pairs]
