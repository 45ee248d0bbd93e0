"""Frames' bytes in a temporary file with no name, so that memory stays flat and nothing is left."""

import errno
import os
import tempfile
import weakref
from functools import cached_property
from typing import IO


class Spool:
    def __init__(self) -> None:
        self.size_bytes = 0
        self._places: dict[float, tuple[int, int]] = {}  # by time: where each is, and its size

    def __contains__(self, time_s: float) -> bool:
        return time_s in self._places

    def put(self, time_s: float, data: bytes) -> None:
        """After an OSError, all that was put before can still be had."""
        at = self._file.seek(self.size_bytes)
        if self._file.write(data) < len(data):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self._places[time_s], self.size_bytes = (at, len(data)), at + len(data)

    def get(self, time_s: float) -> bytearray:
        at, size_bytes = self._places[time_s]
        self._file.seek(at)
        return bytearray(self._file.read(size_bytes))

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (it lasts as long as the spool)
        weakref.finalize(self, file.close)
        return file
