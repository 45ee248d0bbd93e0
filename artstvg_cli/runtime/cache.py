"""The feature cache on disk, so that a video is encoded once however often it is searched.

A video's entry is a chain of chunks, each named after the checksum of the one before. A reader
follows the chain as far as it is intact, and the encoder goes on from there. That one rule covers a
killed run, a damaged chunk, and a cache that is cleared during a search. It also keeps two runs at
once from mixing their chunks.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from artstvg_cli.core.files import cache_folder, make_private, write_bytes
from artstvg_cli.errors import UsageError

CAP_VARIABLE = "ARTSTVG_CACHE_GB"
_DEFAULT_CAP_GB = 20
_CHECKSUM_BYTES = 32
_NAME_LETTERS = 32
_STORE_PREFIX = "notes-"


class Usage(NamedTuple):
    videos: int
    size_bytes: int


class Cache:
    """The cache's folder and its size limit. What was used longest ago is removed first."""

    def __init__(self) -> None:
        self.folder = cache_folder() / "video-features"
        self._room_bytes = 0  # how much may be written before the folder is measured again

    @cached_property
    def cap_bytes(self) -> int:
        text = os.environ.get(CAP_VARIABLE) or _DEFAULT_CAP_GB
        try:
            return max(0, round(float(text) * 1e9))
        except (ValueError, OverflowError) as error:
            raise UsageError(f"{CAP_VARIABLE} is {text!r}, not a number of gigabytes") from error

    def entry(self, key: str) -> "Entry":
        link = _digest(key)
        return Entry(_Folder(self, link.hex(), ".chunk"), link)

    def store(self, key: str) -> "KeyValueStore":
        return KeyValueStore(_Folder(self, _STORE_PREFIX + _digest(key).hex(), ".note"))

    def usage(self) -> Usage:
        sizes = self._sizes()
        videos = sum(not folder.name.startswith(_STORE_PREFIX) for folder in sizes)
        return Usage(videos, sum(sizes.values()))

    def clear(self) -> None:
        for folder in self._sizes():
            shutil.rmtree(folder)

    def reserve(self, size_bytes: int, keep: Path) -> bool:
        """Make room by removing old folders other than `keep`. Returns whether there is room.

        Other runs write too, so the cache is measured again after each hundredth of its cap.
        """
        if self._room_bytes < size_bytes:
            sizes = self._sizes()
            free_bytes = self.cap_bytes - sum(sizes.values())
            wanted_bytes = max(size_bytes, self.cap_bytes // 100)
            for other in sizes:
                if free_bytes < wanted_bytes and other != keep:
                    shutil.rmtree(other, ignore_errors=True)
                    free_bytes += sizes[other]
            self._room_bytes = min(free_bytes, wanted_bytes)
        self._room_bytes -= size_bytes
        return self._room_bytes >= 0

    def _sizes(self) -> dict[Path, int]:
        """Return each folder's size in bytes, least recently used first."""
        found = []
        for folder in self.folder.glob("?" * _NAME_LETTERS):
            with suppress(OSError):  # another run may be removing it
                size_bytes = sum(file.stat().st_size for file in folder.iterdir())
                found.append((folder.stat().st_mtime_ns, folder, size_bytes))
        return {folder: size_bytes for _, folder, size_bytes in sorted(found)}


class Entry:
    """One video's chain of chunks. `read` it to the end before you `append`."""

    def __init__(self, folder: "_Folder", first_link: bytes) -> None:
        self._folder, self._link = folder, first_link
        self._is_writable = True

    def read(self) -> Iterator[bytes]:
        while stored := self._folder.read(self._link):
            self._link, data = stored
            yield data

    def append(self, data: bytes) -> None:
        """After a write has failed, as on a full disk, later chunks are dropped without error."""
        checksum = self._folder.write(self._link, data) if self._is_writable else None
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
        self._cache, self._path, self._suffix = cache, cache.folder / name[:_NAME_LETTERS], suffix
        with suppress(OSError):
            make_private(cache.folder)
            os.utime(self._path)  # marks it as recently used

    def read(self, link: bytes) -> tuple[bytes, bytes] | None:
        """Return the checksum and the data, or None if the file is missing or damaged."""
        with suppress(OSError):
            stored = self._file(link).read_bytes()
            checksum, data = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if checksum == hashlib.sha256(link + data).digest():
                return checksum, data
        return None

    def write(self, link: bytes, data: bytes) -> bytes | None:
        """Return the checksum, or None if the cap or the disk left no room."""
        checksum = hashlib.sha256(link + data).digest()
        with suppress(OSError):
            if self._cache.reserve(len(data) + _CHECKSUM_BYTES, keep=self._path):
                make_private(self._cache.folder)  # the user may delete the cache at any time
                self._path.mkdir(0o700, exist_ok=True)
                write_bytes(self._file(link), checksum + data, 0o600)
                return checksum
        return None

    def _file(self, link: bytes) -> Path:
        return self._path / (link.hex()[:_NAME_LETTERS] + self._suffix)


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()
