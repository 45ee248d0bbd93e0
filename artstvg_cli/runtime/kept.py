"""Which entries of the cache `artstvg index` was told to keep.

Each video has a small file of its own, so any process on any machine can add to the list.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from artstvg_cli.core.files import make_private, normal_path, write_bytes


class Kept:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def all(self) -> dict[Path, list[str]]:
        """Return the names of each video's entries."""
        return dict(sorted(filter(None, map(_read, self._folder.glob("*.json")))))

    def entries_of(self, video: Path) -> list[str]:
        stored = _read(self._file(video))
        return stored[1] if stored else []

    def put(self, video: Path, entries: Iterable[str]) -> None:
        make_private(self._folder)
        record = {"video": str(normal_path(video)), "entries": sorted(entries)}
        write_bytes(self._file(video), json.dumps(record).encode(), 0o600)

    def remove(self, videos: Iterable[Path]) -> None:
        for video in videos:
            self._file(video).unlink(missing_ok=True)

    def _file(self, video: Path) -> Path:
        name = hashlib.sha256(os.fsencode(normal_path(video))).hexdigest()[:32]
        return self._folder / f"{name}.json"


def _read(path: Path) -> tuple[Path, list[str]] | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads(path.read_bytes())
        return Path(record["video"]), [*map(str, record["entries"])]
    return None
