"""A small file of JSON for each video, so that any process on any machine can read or add one."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from artstvg_cli.core.files import make_private, normal_path, remove, write_bytes

Record = dict[str, Any]


class Records:
    """A record that is damaged counts as empty."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def all(self) -> dict[Path, Record]:
        records = filter(None, map(_read, self._folder.glob("*.json")))
        return {Path(x["video"]): x for x in sorted(records, key=lambda x: x["video"])}

    def get(self, video: Path) -> Record:
        return _read(self._file(video))

    def put(self, video: Path, record: Record) -> None:
        make_private(self._folder.parent)
        make_private(self._folder)
        text = json.dumps(record | {"video": str(normal_path(video))})
        write_bytes(self._file(video), text.encode(), 0o600)

    def remove(self, videos: Iterable[Path]) -> None:
        for video in videos:
            remove(self._file(video))

    def _file(self, video: Path) -> Path:
        name = hashlib.sha256(os.fsencode(normal_path(video))).hexdigest()[:32]
        return self._folder / f"{name}.json"


def _read(path: Path) -> Record:
    with suppress(OSError, ValueError, KeyError, TypeError):
        if isinstance((record := json.loads(path.read_bytes()))["video"], str):
            return dict(record)
    return {}
