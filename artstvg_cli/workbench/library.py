"""The videos in the folders that are served, and how far each has been indexed."""

import hashlib
import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from artstvg_cli.core.files import require_writable
from artstvg_cli.core.results import Video
from artstvg_cli.core.snapshot import CHANGES, Change
from artstvg_cli.core.text import one_line
from artstvg_cli.core.time_of_day import camera_of
from artstvg_cli.errors import ArtstvgError, UnreadableError
from artstvg_cli.index.probing import cached_checksum, cached_probe
from artstvg_cli.outputs.page.sections import Json, video_json
from artstvg_cli.runtime.cache import Cache
from artstvg_cli.search.folder import common_folder
from artstvg_cli.search.result import describe_video, start_of
from artstvg_cli.video import WHOLE, FileFootage, VideoInfo, pictures_at
from artstvg_cli.video.folders import NoVideoError, list_inputs
from artstvg_cli.workbench.errors import ChangedError, NotFoundError
from artstvg_cli.workbench.growth import Growth

# A file that has changed is indexed from its beginning. So a growing one is taken again only when
# it has been quiet for a while, or has grown by a good share, which keeps the whole cost linear.
_QUIET_S = 2.0, 60.0  # at least and at most
_QUIET_SHARE = 0.1  # of its length
_GROWTH, _MIN_GROWING_S = 1.5, 10.0
_MISSING = {"state": "missing", "error": CHANGES["gone"]}

State = Literal["new", "waiting", "indexing", "indexed", "failed", "missing"]  # new is unread
_Stat = tuple[int, int]  # bytes, and the latest change in nanoseconds


@dataclass(eq=False)
class Item:
    """One video. Only `Library` changes it."""

    id: str
    path: Path  # absolute
    name: Path  # within the folder that holds all the inputs
    camera: str
    growth: Growth
    state: State = "new"
    error: str | None = None
    video: Video | None = None  # once it has been read
    indexed_s: float = 0.0
    visits: Json | None = None  # once it has an overview: its `counts`, and a `revision`
    survey: Literal["none", "alone", "done"] = "none"  # "done" is with the rest of its recording
    taken: _Stat = (0, 0)  # the file as it was when it last became new
    taken_at_s: float = 0.0
    seen: _Stat = (0, 0)  # and at the latest scan
    seen_since_s: float = 0.0
    read: _Stat | None = None  # and when its checksum was last taken
    unread_change: Change = "none"  # what has become of it since then
    lock: threading.Lock = field(default_factory=threading.Lock)  # for reading it

    @property
    def is_missing(self) -> bool:
        return self.state == "missing"

    def change_since(self, checksum: str | None) -> Change:
        """Say what has become of the footage that had this checksum, as far as is known."""
        if self.is_missing:
            return "gone"
        if self.read is None:
            return "replaced" if self.state == "failed" else "none"
        if checksum not in self.growth.checksums or self.unread_change == "replaced":
            return "replaced"
        return self.unread_change if checksum == self.growth.checksums[-1] else "grown"

    def video_json(self, video: Video) -> Json:
        return video_json(video, self.id, str(self.name), self.camera)

    def to_json(self) -> Json:
        known = self.video_json(self.video) if self.video else {}
        state = "waiting" if self.state == "new" else self.state
        names = {"id": self.id, "path": one_line(str(self.name)), "camera": one_line(self.camera)}
        return names | known | {"state": state, "error": self.error, "visits": self.visits}

    def reason(self, error: Exception | str) -> str:
        """Return an error's words, without the file's name."""
        return one_line(str(error).removeprefix(f"{self.path}: "))


class Library:
    def __init__(self, inputs: Sequence[Path], output: Path, records: Path, cache: Cache) -> None:
        """`records` is a folder for what is known of each file's earlier contents."""
        self._inputs, self._output, self._records = inputs, output, records
        self._root, self._cache = common_folder(inputs), cache
        named = (file for path in inputs for file in pictures_at(path) or [path])
        self._allowed = {path.resolve() for path in named}
        self.items: dict[
            str, Item
        ] = {}  # it is replaced and not changed, so any thread can read it
        self.folder_errors: list[str] = []
        self.revision, self._lock, self._scanning = 0, threading.Lock(), threading.Lock()
        require_writable(records)

    def get(self, key: str) -> Item:
        if key not in self.items:
            raise NotFoundError("there is no such video in the folders that are served")
        return self.items[key]

    @property
    def present(self) -> list[Item]:
        return [item for item in self.items.values() if not item.is_missing]

    def without_renamed(self) -> list[Item]:
        """Return the items, except the missing ones whose footage is here under another name."""
        here = {item.video.sha256 for item in self.present if item.video}
        return [
            x
            for x in self.items.values()
            if not (x.is_missing and x.video and x.video.sha256 in here)
        ]

    def expect(self, video: Video) -> Item | None:
        """Return a result's video. One that is no longer in these folders is missing."""
        path = Path(video.path)
        key, inputs = _id_of(path), (given.absolute() for given in self._inputs)
        with self._scanning:
            if key not in self.items and any(map(path.is_relative_to, inputs)):
                item = self._item_for(key, path)
                self.items = self.items | {key: item}
                self.update(item, video=video, **_MISSING)
        return self.items.get(key)

    def at(self, path: Path) -> Item:
        return self.get(_id_of(path))

    def update(self, item: Item, **changes: Any) -> None:
        with self._lock:
            vars(item).update(changes)
            self.revision += 1

    def scan(self) -> None:
        """Notice the files that have come, gone or changed. One that has gone may come back."""
        with self._scanning:
            items, errors = {}, list[str]()
            for path in self._list(errors):
                key = _id_of(path)
                items[key] = item = self.items.get(key) or self._item_for(key, path)
                self._notice_change(item)
            for key, item in self.items.items():
                if key not in items and item.video:
                    items[key] = item
                    if not item.is_missing:
                        self.update(item, **_MISSING)
            with self._lock:
                self.revision += items != self.items or errors != self.folder_errors
                self.items, self.folder_errors = items, errors

    def settle(self, item: Item) -> None:
        """Make `change_since` exact. Only a file that has grown is spared its checksum."""
        if item.seen != item.read and item.unread_change != "grown":
            with suppress(UnreadableError):
                self.read(item)

    def read(self, item: Item) -> FileFootage:
        """Return a video as it is now, with its checksum. Raises UnreadableError if it is bad."""
        with item.lock:
            if item.is_missing:
                raise UnreadableError(f"{item.path}: {item.error}")
            try:
                stat, footage = _stat(item.path), FileFootage(self._probe(item))
                checksum = cached_checksum(self._cache, footage)
                if item.growth.checksums[-1:] != (checksum,):
                    item.growth = item.growth.followed_by(item.path, checksum)
                    with suppress(OSError):  # the video is sound, though the output's disk is not
                        item.growth.save(self._records / item.id)
                item.read, item.unread_change = stat, "none"
            except (UnreadableError, OSError) as error:
                reason = error.strerror if isinstance(error, OSError) else item.reason(error)
                if not item.is_missing:
                    self.update(item, state="failed", error=reason)
                raise UnreadableError(f"{item.path}: {reason}") from error
            if item.state == "new" or not item.video:
                self.update(item, state="waiting", error=None, video=_described(footage))
        return footage

    def source(self, item: Item, checksum: str | None) -> VideoInfo:
        """Return the file to play or cut, provided that it still holds the footage of a result."""
        has_grown = item.growth.has_grown_into(item.path)
        info = self._probe(item) if has_grown else self.read(item).info
        if checksum not in item.growth.checksums:
            raise ChangedError(f"{item.name}: the file has changed since it was searched")
        return info

    def _probe(self, item: Item) -> VideoInfo:
        for file in pictures_at(item.path) or [item.path]:
            real = file.resolve()
            if self._allowed.isdisjoint([real, *real.parents]):
                raise UnreadableError(
                    f"{item.path}: a link leads it outside the folders that are served; "
                    "to include it, name the folder that it leads to as well"
                )
        return cached_probe(self._cache, item.path, WHOLE, None)

    def _list(self, errors: list[str]) -> list[Path]:
        paths = []
        for path in self._inputs:
            try:
                listing = list_inputs([path], self._output)
                paths += [
                    x.absolute() for x in listing.videos if os.path.lexists(x) or pictures_at(x)
                ]
                errors += listing.errors.values()
            except NoVideoError:  # some may come
                pass
            except ArtstvgError as error:
                errors.append(str(error))
        return paths

    def _item_for(self, key: str, path: Path) -> Item:
        name, stat, now_s = path.relative_to(self._root), _stat(path), time.monotonic()
        camera = camera_of(str(name))
        camera = self._root.resolve().name if camera == "." else camera
        item = Item(key, path, name, camera, Growth.load(self._records / key))
        return replace(item, taken=stat, taken_at_s=now_s, seen=stat, seen_since_s=now_s)

    def _notice_change(self, item: Item) -> None:
        stat, now_s = _stat(item.path), time.monotonic()
        if stat != item.seen:
            item.seen, item.seen_since_s = stat, now_s
        is_unread = item.read not in (None, stat)
        item.unread_change = item.growth.change_in(item.path) if is_unread else "none"
        length_s = item.video.duration if item.video and item.unread_change != "replaced" else 0
        is_quiet = now_s - item.seen_since_s >= sorted([*_QUIET_S, _QUIET_SHARE * length_s])[1]
        has_grown = stat[0] >= _GROWTH * item.taken[0] and now_s - item.taken_at_s >= _MIN_GROWING_S
        if item.is_missing or (stat != item.taken and (is_quiet or has_grown)):
            self.update(
                item,
                state="new",
                error=None,
                indexed_s=0.0,
                taken=stat,
                taken_at_s=now_s,
                visits=item.visits if item.unread_change == "grown" else None,
                survey="none",
            )


def _id_of(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]


def _stat(path: Path) -> _Stat:
    try:
        facts = [file.stat() for file in pictures_at(path) or [path]]
    except OSError:  # reading it will say why
        return 0, 0
    return sum(x.st_size for x in facts), max(max(x.st_mtime_ns, x.st_ctime_ns) for x in facts)


def _described(footage: FileFootage) -> Video:
    """Its length is the header's, until it has been indexed."""
    return describe_video(footage, start_of(footage), footage.header_duration_s or 0.0)
