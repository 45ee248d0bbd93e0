"""The feature cache on disk, so that a video is encoded once however often it is searched.

A video's entry is a chain of chunks, each named after the checksum of the one before. A reader
follows the chain as far as it is intact, and the encoder goes on from there. That one rule covers a
killed run, a damaged chunk, and a cache that is cleared during a search. It also keeps two runs at
once from mixing their chunks.

Each entry or store is a folder. If it is about a video, its name begins with the start of that
video's checksum, which is called its `content` here.
"""

import hashlib
import os
import shutil
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from artstvg_cli.core.files import (
    cache_folder,
    make_private,
    normal_path,
    remove,
    sha256,
    write_bytes,
)
from artstvg_cli.errors import UsageError
from artstvg_cli.runtime.file_facts import FileFacts
from artstvg_cli.runtime.kept import Kept
from artstvg_cli.runtime.table import Table

CAP_VARIABLE = "ARTSTVG_CACHE_GB"
_DEFAULT_CAP_GB = 20
_CHECKSUM_BYTES = 32
_NAME_LETTERS, _CONTENT_LETTERS = 32, 16
_STORE_MARK = "notes-"


class Usage(NamedTuple):
    videos: int
    size_bytes: int


class Cache:
    """The cache's folder and its size limit. What was used longest ago is removed first.

    Two things are never removed to make room: what is `kept`, which does not count toward the
    limit, and what the present run has used or will use.
    """

    def __init__(self) -> None:
        self.folder = cache_folder() / "video-features"
        self.kept, self.files = Kept(self.folder / "kept"), FileFacts(self.folder / "files")
        self.visits = Table(self.folder / "visits.sqlite")  # by the name of their entry
        self._room_bytes = 0  # how much may be written before the folder is measured again
        self._run_began_ns = time.time_ns()

    @cached_property
    def cap_bytes(self) -> int:
        text = os.environ.get(CAP_VARIABLE) or _DEFAULT_CAP_GB
        try:
            return max(0, round(float(text) * 1e9))
        except (ValueError, OverflowError) as error:
            raise UsageError(f"{CAP_VARIABLE} is {text!r}, not a number of gigabytes") from error

    def entry(self, key: str, content: str = "") -> "Entry":
        link = _digest(key)
        return Entry(_Folder(self, content[:_CONTENT_LETTERS] + link.hex(), ".chunk"), link)

    def store(self, key: str, content: str = "") -> "KeyValueStore":
        name = content[:_CONTENT_LETTERS] + _STORE_MARK + _digest(key).hex()
        return KeyValueStore(_Folder(self, name, ".note"))

    def begin_run(self, videos: Iterable[Path] = ()) -> None:
        """Mark what is cached of these videos as used, so that the first cannot evict the last."""
        self._run_began_ns = time.time_ns()
        for folder in self._folders_of(self._contents_of(videos)):
            _touch(folder)

    def keep(self, video: Path, entry: "Entry") -> None:
        """Exempt an entry from the limit. What was kept of the video's earlier content is not."""
        content = entry.name[:_CONTENT_LETTERS]
        others = (name for name in self.kept.entries_of(video) if name.startswith(content))
        self.kept.put(video, {entry.name, *others})

    def usage(self) -> Usage:
        return _usage(self._folders())

    def kept_bytes(self) -> tuple[dict[Path, int], int]:
        """Return the size of each kept video's index, and of all. Copies of a video share one."""
        kept = self.kept.all()
        sizes = {name: _size_bytes(self.folder / name) for x in kept.values() for name in x}
        by_video = {video: sum(sizes[name] for name in names) for video, names in kept.items()}
        return by_video, sum(sizes.values())

    def clear(self) -> Usage:
        """Remove everything, and return how much that was."""
        usage = self.usage()
        for path in self.folder.glob("*"):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
        return usage

    def clear_videos(self, root: Path) -> Usage | None:
        """Remove the videos at or under `root`, even if they are gone. None if none is known.

        What a copy elsewhere keeps stays.
        """
        kept = self.kept.all()
        videos = [video for video in {*kept, *self.files.paths()} if _is_at_or_under(video, root)]
        names = [name for video in videos for name in kept.pop(video, ())]
        contents = self._contents_of(videos) | {name[:_CONTENT_LETTERS] for name in names}
        if root.is_file() and not contents:  # it may have been searched under another name
            contents = {sha256(root)[:_CONTENT_LETTERS]}
        still_kept = {name for names in kept.values() for name in names}
        folders = [x for x in self._folders_of(contents) if x.name not in still_kept]
        if not (videos or folders):
            return None
        usage = _usage(folders)
        for folder in folders:
            shutil.rmtree(folder)
        self.kept.remove(videos)
        self.files.remove(videos)
        self.visits.remove([folder.name for folder in folders])
        # The tables that release 0.2.0 made have rows of these videos too.
        for other in self.folder.glob("*-*.sqlite*"):
            remove(other)
        return usage

    def reserve(self, size_bytes: int) -> bool:
        """Make room by removing old folders. Returns whether there is room.

        Other runs write too, so the cache is measured again after each hundredth of its cap.
        """
        if self._room_bytes < size_bytes:
            kept = {name for names in self.kept.all().values() for name in names}
            limited = (folder for folder in self._folders() if folder.name not in kept)
            found = sorted((_used_at_ns(x), x, _size_bytes(x)) for x in limited)
            free_bytes = self.cap_bytes - sum(size for _, _, size in found)
            wanted_bytes = max(size_bytes, self.cap_bytes // 100)
            for used_at_ns, folder, size in found:
                if free_bytes < wanted_bytes and used_at_ns < self._run_began_ns:
                    shutil.rmtree(folder, ignore_errors=True)
                    free_bytes += size
            self._room_bytes = min(free_bytes, wanted_bytes)
            if gone := {*self.visits.names()} - {folder.name for folder in self._folders()}:
                self.visits.remove(gone)
        self._room_bytes -= size_bytes
        return self._room_bytes >= 0

    def _folders(self) -> list[Path]:
        return [*self.folder.glob("?" * _NAME_LETTERS)]

    def _folders_of(self, contents: Collection[str]) -> list[Path]:
        folders = self._folders() if contents else []
        return [folder for folder in folders if folder.name[:_CONTENT_LETTERS] in contents]

    def _contents_of(self, videos: Iterable[Path]) -> set[str]:
        return {x[:_CONTENT_LETTERS] for x in map(self.files.last_checksum, videos) if x}


class Entry:
    """One video's chain of chunks. `read` it to the end before you `append`."""

    def __init__(self, folder: "_Folder", first_link: bytes) -> None:
        self._folder, self._link, self.name = folder, first_link, folder.path.name
        self._is_writable = True

    def read(self) -> Iterator[bytes]:
        while stored := self._folder.read(self._link):
            self._link, data = stored
            yield data

    def append(self, data: bytes, is_kept: bool = False) -> None:
        """After a write has failed, as on a full disk, later chunks are dropped without error."""
        checksum = self._folder.write(self._link, data, is_kept) if self._is_writable else None
        self._link, self._is_writable = checksum or self._link, bool(checksum)


class KeyValueStore:
    """Small values by name. They count toward the cap, and are removed together."""

    def __init__(self, folder: "_Folder") -> None:
        self._folder = folder

    def get(self, name: str) -> bytes | None:
        stored = self._folder.read(_digest(name))
        return stored[1] if stored else None

    def put(self, name: str, data: bytes) -> None:
        self._folder.write(_digest(name), data)


class _Folder:
    """Each file is named after a link, and begins with the checksum of that link and its data."""

    def __init__(self, cache: Cache, name: str, suffix: str) -> None:
        self._cache, self.path, self._suffix = cache, cache.folder / name[:_NAME_LETTERS], suffix
        with suppress(OSError):
            make_private(cache.folder)
        _touch(self.path)

    def read(self, link: bytes) -> tuple[bytes, bytes] | None:
        """Return the checksum and the data, or None if the file is missing or damaged."""
        with suppress(OSError):
            stored = self._file(link).read_bytes()
            checksum, data = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if checksum == hashlib.sha256(link + data).digest():
                return checksum, data
        return None

    def write(self, link: bytes, data: bytes, is_kept: bool = False) -> bytes | None:
        """Return the checksum, or None if the cap or the disk left no room."""
        checksum = hashlib.sha256(link + data).digest()
        with suppress(OSError):
            if is_kept or self._cache.reserve(len(data) + _CHECKSUM_BYTES):
                make_private(self._cache.folder)  # the user may delete the cache at any time
                self.path.mkdir(0o700, exist_ok=True)
                write_bytes(self._file(link), checksum + data, 0o600)
                _touch(self.path)
                return checksum
        return None

    def _file(self, link: bytes) -> Path:
        return self.path / (link.hex()[:_NAME_LETTERS] + self._suffix)


def _is_at_or_under(video: Path, root: Path) -> bool:
    """Paths are compared as they were named, and also with their links followed."""
    is_named = video.is_relative_to(normal_path(root))
    return is_named or video.resolve().is_relative_to(root.resolve())


def _touch(folder: Path) -> None:
    """Mark a folder as used now, by our clock: a file system's own may be coarse, or another's."""
    with suppress(OSError):
        os.utime(folder, ns=(time.time_ns(),) * 2)


def _used_at_ns(folder: Path) -> int:
    with suppress(OSError):  # another run may be removing it
        return folder.stat().st_mtime_ns
    return 0


def _size_bytes(folder: Path) -> int:
    with suppress(OSError):
        return sum(file.stat().st_size for file in folder.iterdir())
    return 0


def _usage(folders: Collection[Path]) -> Usage:
    videos = sum(_STORE_MARK not in folder.name for folder in folders)
    return Usage(videos, sum(map(_size_bytes, folders)))


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()
