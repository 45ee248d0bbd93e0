"""Encoded windows on disk, so that a video is encoded once however often it is asked about.

An entry is a chain of chunks, each named after the checksum of the one before. A reader follows it
as far as it is whole, and the encoder goes on from there. That one rule covers a killed run, a
damaged chunk, and a cache cleared in mid-search; and two runs at once can never mix their chunks.
"""

import hashlib
import os
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from artstvg_cli.errors import UsageError
from artstvg_cli.files import cache_folder, private_folder, write_bytes

CAP_VARIABLE = "ARTSTVG_CACHE_GB"
_DEFAULT_CAP_GB = 20
_SUM_BYTES = _NAME_LETTERS = 32
_FOLDER = "video-features"
_SHELF = "notes-"
# By folder and cap: how much this process may write before it measures the cache again.
_room_bytes: Counter[tuple[Path, int]] = Counter()


class Usage(NamedTuple):
    entries: int
    size_bytes: int


class Entry:
    """One `key`'s chunks. `read` them to the end before you `append`."""

    def __init__(self, key: str) -> None:
        self._link = _digest(key)
        self._folder = _Folder(self._link.hex()[:_NAME_LETTERS], ".chunk")
        self._is_open = True

    def read(self) -> Iterator[bytes]:
        while stored := self._folder.read(self._link):
            self._link, data = stored
            yield data

    def append(self, data: bytes) -> None:
        """A disk that refuses costs only the rest of the entry."""
        checksum = self._folder.write(self._link, data) if self._is_open else None
        self._link, self._is_open = checksum or self._link, bool(checksum)


class Shelf:
    """Small values by name. They count toward the cap, and leave the cache together."""

    def __init__(self, key: str) -> None:
        name = _SHELF + _digest(key).hex()
        self._folder = _Folder(name[:_NAME_LETTERS], ".note")

    def get(self, name: str) -> bytes | None:
        stored = self._folder.read(_digest(name))
        return stored[1] if stored else None

    def put(self, name: str, data: bytes) -> None:
        self._folder.write(_digest(name), data)


class _Folder:
    """Each file is named after a link, and begins with the checksum of that and of its data."""

    def __init__(self, name: str, suffix: str) -> None:
        self._path, self._suffix, self._cap_bytes = folder() / name, suffix, cap_bytes()
        with suppress(OSError):
            private_folder(_FOLDER)
            os.utime(self._path)  # the least recently used go first

    def read(self, link: bytes) -> tuple[bytes, bytes] | None:
        """The checksum and the data."""
        with suppress(OSError):
            stored = self._file(link).read_bytes()
            checksum, data = stored[:_SUM_BYTES], stored[_SUM_BYTES:]
            if checksum == hashlib.sha256(link + data).digest():
                return checksum, data
        return None

    def write(self, link: bytes, data: bytes) -> bytes | None:
        """Returns the checksum, unless the cap or the disk refused."""
        checksum = hashlib.sha256(link + data).digest()
        with suppress(OSError):
            if self._make_room(len(data) + _SUM_BYTES):
                private_folder(_FOLDER)  # again, since the cache may be deleted at any time
                self._path.mkdir(0o700, exist_ok=True)
                write_bytes(self._file(link), checksum + data, 0o600)
                return checksum
        return None

    def _file(self, link: bytes) -> Path:
        return self._path / (link.hex()[:_NAME_LETTERS] + self._suffix)

    def _make_room(self, size_bytes: int) -> bool:
        """Remove the entries used longest ago. Other runs write too, so measure again and again."""
        cache = self._path.parent, self._cap_bytes
        if _room_bytes[cache] < size_bytes:
            sizes = _sizes()
            free_bytes = self._cap_bytes - sum(sizes.values())
            wanted_bytes = max(size_bytes, self._cap_bytes // 100)
            for other in sizes:
                if free_bytes < wanted_bytes and other != self._path:
                    shutil.rmtree(other, ignore_errors=True)
                    free_bytes += sizes[other]
            _room_bytes[cache] = min(free_bytes, wanted_bytes)
        _room_bytes[cache] -= size_bytes
        return _room_bytes[cache] >= 0


def folder() -> Path:
    return cache_folder() / _FOLDER


def cap_bytes() -> int:
    text = os.environ.get(CAP_VARIABLE) or _DEFAULT_CAP_GB
    try:
        return max(0, round(float(text) * 1e9))
    except (ValueError, OverflowError) as error:
        raise UsageError(f"{CAP_VARIABLE} is {text!r}, not a number of gigabytes") from error


def usage() -> Usage:
    sizes = _sizes()
    return Usage(sum(not entry.name.startswith(_SHELF) for entry in sizes), sum(sizes.values()))


def clear() -> None:
    for entry in _sizes():
        shutil.rmtree(entry)


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def _sizes() -> dict[Path, int]:
    """Each entry's bytes, least recently used first."""
    found = []
    for entry in folder().glob("?" * _NAME_LETTERS):
        with suppress(OSError):  # another run may be removing it
            size_bytes = sum(file.stat().st_size for file in entry.iterdir())
            found.append((entry.stat().st_mtime_ns, entry, size_bytes))
    return {entry: size_bytes for _, entry, size_bytes in sorted(found)}
