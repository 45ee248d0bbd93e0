"""Making visits from tracks depends on no query, and is slow in a crowd. So its results are cached.

Each is kept under the checksum of all that it was made from. It cannot go stale, and it still
serves when more files have joined the recording.
"""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

from artstvg_cli.runtime.cache import KeyValueStore

VERSION = 2  # raise this whenever mending, the numbering of subjects or their bystanders change
Arrays = dict[str, NDArray[Any]]


class Memo:
    """With no store, it keeps nothing."""

    def __init__(self, store: KeyValueStore | None) -> None:
        self._store, self._checksum = store, hashlib.sha256()

    def depend_on(self, *values: object) -> None:
        """Add to what the next results are made from. All that was added before still counts."""
        for value in map(np.asarray, values if self._store else ()):
            self._checksum.update(f"{value.dtype}{value.shape}".encode())
            self._checksum.update(value.tobytes())

    def get(self) -> Arrays | None:
        data = self._store.get(self._checksum.hexdigest()) if self._store else None
        return load(data) if data else None

    def put(self, results: Arrays) -> Arrays:
        if self._store:
            arrays = {name: np.ascontiguousarray(x) for name, x in results.items()}
            self._store.put(self._checksum.hexdigest(), save(arrays))
        return results
