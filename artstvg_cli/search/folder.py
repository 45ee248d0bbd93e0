"""Searching many files, with a record of those that are done so that a stopped run resumes."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from artstvg_cli.core.files import DEFAULT_FOLDER
from artstvg_cli.core.results import Result
from artstvg_cli.errors import UnreadableError, UsageError
from artstvg_cli.index.probing import cached_probe
from artstvg_cli.outputs.last_run import RunRecord
from artstvg_cli.outputs.ledger import Ledger, Unsearched
from artstvg_cli.outputs.names import result_stem
from artstvg_cli.runtime.cache import Cache
from artstvg_cli.runtime.distributed import ProcessGroup
from artstvg_cli.search.options import Search
from artstvg_cli.search.result import require_an_answer
from artstvg_cli.video import FileFootage, pictures_at, tracks_of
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
    number: int  # of its file, from 1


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
        run: Callable[[FileFootage, FolderItem], Result],
        processes: ProcessGroup,
        cache: Cache | None,
    ) -> Iterator[tuple[FolderItem, FileResult]]:
        """Yield this process's videos as each is done. `run` searches one.

        `settings` names all that a result depends on, besides the video and the `search`.
        """
        if cache:
            cache.begin_run(self.listing.videos)
        items = self._items(search.read_options.track, processes)
        if not self.output:
            yield from ((item, search_item(item, search, run, None, cache)) for item in items)
            return
        ledger, record = ledger_for(self.output, search, settings), RunRecord(self.output)
        if processes.is_main:
            record.begin()
        processes.all_gather(None)  # so that no other process adds to the record before it is begun
        names = []
        for item in items:
            outcome = search_item(item, search, run, ledger, cache)
            if outcome.saved:
                record.add(outcome.saved.name)
                names.append(outcome.saved.name)
            yield item, outcome
        everyones = processes.all_gather(names)
        if processes.is_main:
            record.finish(chain.from_iterable(everyones))

    def _items(self, track: int | None, processes: ProcessGroup) -> Iterator[FolderItem]:
        for number, path in processes.shard(list(enumerate(self.listing.videos, 1))):
            for each in tracks_of(path) if self._every_track else [track]:
                yield FolderItem(path, each, path.absolute().relative_to(self._root), number)


def ledger_for(output: Path, search: Search, settings: str) -> Ledger:
    return Ledger(output, f"{search.request} {search.span_s} {search.read_options.fps} {settings}")


def search_item(
    item: FolderItem,
    search: Search,
    run: Callable[[FileFootage, FolderItem], Result],
    ledger: Ledger | None,
    cache: Cache | None,
) -> FileResult:
    """Search one video, unless the ledger has its result."""
    path, track, key = item.path, item.track, None
    try:
        # The key is taken before the file is read, so that one that is still growing is redone.
        key = ledger.key(path, track, pictures_at(path)) if ledger else None
        if ledger and key and (done := ledger.find(key)):
            return FileResult(path, done[0], saved=done[1], was_done_before=True)
        info = cached_probe(cache, path, search.span_s, track)
        result = run(FileFootage(info, replace(search.read_options, track=track)), item)
        require_an_answer(result)
        stem = result_stem("-".join(item.name.with_suffix("").parts), track)
        saved = ledger.save(key, result, stem) if ledger and key else None
        return FileResult(path, result, saved=saved)
    except UnreadableError as error:
        if ledger and key:
            reason = str(error).removeprefix(f"{path}: ")
            ledger.fail(key, Unsearched(str(path.absolute()), track, search.request.names, reason))
        return FileResult(path, error=str(error))
