"""Encoded windows on disk, so that a video is encoded once however often it is asked about.

An entry is a chain of chunks, each named after the checksum of the one before. A reader follows it
as far as it is whole, and the encoder goes on from there. That one rule covers a killed run, a
damaged chunk, and a cache cleared in mid-search; and two runs at once can never mix their chunks.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from artstvg_cli.errors import UsageError
from artstvg_cli.files import cache_folder, write_bytes

CAP_VARIABLE = "ARTSTVG_CACHE_GB"
_DEFAULT_CAP_GB = 20
_SUM_BYTES = 32


class Usage(NamedTuple):
    entries: int
    size_bytes: int


class Entry:
    """One `key`'s chunks. `read` them to the end before you `append`."""

    def __init__(self, key: str) -> None:
        self._link = hashlib.sha256(key.encode()).digest()
        self._folder = folder() / self._link.hex()[:32]
        self._cap_bytes = cap_bytes()
        self._room_bytes = 0  # how much may be written before the cache is measured again
        self._is_open = True

    def read(self) -> Iterator[bytes]:
        with suppress(OSError):
            os.utime(self._folder)  # the least recently used go first
        while data := self._next():
            yield data

    def append(self, data: bytes) -> None:
        """A disk that refuses costs only the rest of the entry."""
        if not (self._is_open and self._make_room(len(data) + _SUM_BYTES)):
            self._is_open = False
            return
        checksum = self._checksum(data)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            write_bytes(self._path(), checksum + data)
            self._link = checksum
        except OSError:
            self._is_open = False

    def _next(self) -> bytes | None:
        with suppress(OSError):
            stored = self._path().read_bytes()
            checksum, data = stored[:_SUM_BYTES], stored[_SUM_BYTES:]
            if checksum == self._checksum(data):
                self._link = checksum
                return data
        return None

    def _path(self) -> Path:
        return self._folder / f"{self._link.hex()[:32]}.chunk"

    def _checksum(self, data: bytes) -> bytes:
        return hashlib.sha256(self._link + data).digest()

    def _make_room(self, size_bytes: int) -> bool:
        """Remove the entries used longest ago. Other runs write too, so measure again and again."""
        if self._room_bytes < size_bytes:
            sizes = _sizes()
            free_bytes = self._cap_bytes - sum(sizes.values())
            wanted_bytes = max(size_bytes, self._cap_bytes // 100)
            for other in sizes:
                if free_bytes < wanted_bytes and other != self._folder:
                    shutil.rmtree(other, ignore_errors=True)
                    free_bytes += sizes[other]
            self._room_bytes = min(free_bytes, wanted_bytes)
        self._room_bytes -= size_bytes
        return self._room_bytes >= 0


def folder() -> Path:
    return cache_folder() / "video-features"


def cap_bytes() -> int:
    text = os.environ.get(CAP_VARIABLE) or _DEFAULT_CAP_GB
    try:
        return max(0, round(float(text) * 1e9))
    except (ValueError, OverflowError) as error:
        raise UsageError(f"{CAP_VARIABLE} is {text!r}, not a number of gigabytes") from error


def usage() -> Usage:
    sizes = _sizes()
    return Usage(len(sizes), sum(sizes.values()))


def clear() -> None:
    for entry in _sizes():
        shutil.rmtree(entry)


def _sizes() -> dict[Path, int]:
    """Each entry's bytes, least recently used first."""
    found = []
    for entry in folder().glob("?" * 32):
        with suppress(OSError):  # another run may be removing it
            size_bytes = sum(file.stat().st_size for file in entry.iterdir())
            found.append((entry.stat().st_mtime_ns, entry, size_bytes))
    return {entry: size_bytes for _, entry, size_bytes in sorted(found)}
