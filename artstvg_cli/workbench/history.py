"""What a search asks, and the file that remembers past searches."""

import hashlib
import json
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path

from filelock import FileLock

from artstvg_cli.core.files import read_json, write_text
from artstvg_cli.core.validation import MALFORMED, explain, validated
from artstvg_cli.errors import ArtstvgError

_VERSION = 1


@dataclass(frozen=True)
class Asked:
    query: str = ""
    zones: tuple[str, ...] = ()  # as `--zone` takes them
    camera: str | None = None  # None means all of them
    like: str | None = None  # as `--like` takes it, within the output folder
    like_action: str | None = None  # likewise

    @property
    def id(self) -> str:
        """The same question has the same id, so asking again adds nothing to the history."""
        # An id names files, so it must stay the same for a question of an earlier release.
        fields = {k: v for k, v in asdict(self).items() if v or k != "like_action"}
        return hashlib.sha256(json.dumps(fields).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class PastSearch:
    asked: Asked
    at: str  # when it was last asked, in ISO 8601


class History:
    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, FileLock(path.with_suffix(".lock"))
        self.searches = self._read()  # by id, the latest first

    def add(self, asked: Asked) -> None:
        latest = PastSearch(asked, datetime.now().astimezone().isoformat(timespec="seconds"))
        with self._lock:  # another server may have the same folder
            earlier = {key: x for key, x in self._read().items() if key != asked.id}
            self.searches = {asked.id: latest} | earlier
            searches = [*map(asdict, self.searches.values())]
            write_text(
                self._path, json.dumps({"history": _VERSION, "searches": searches}, indent=1)
            )

    def _read(self) -> dict[str, PastSearch]:
        if not self._path.exists():
            return {}
        try:
            if (data := read_json(self._path))["history"] != _VERSION:
                raise ValueError(
                    f"it is version {data['history']!r}; this release reads {_VERSION}"
                )
            return {x.asked.id: x for x in validated(list[PastSearch], data["searches"])}
        except MALFORMED as error:
            raise ArtstvgError(f"{self._path}: not a list of searches: {explain(error)}") from error
