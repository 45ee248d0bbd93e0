"""What is slow to learn about a file, such as its checksum, remembered while it is untouched."""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from artstvg_cli.core.files import normal_path, settled_state
from artstvg_cli.runtime.table import Table

CHECKSUM = "sha256"


class FileFacts:
    def __init__(self, table: Table) -> None:
        self._table = table

    def get(self, video: Path, files: Sequence[Path], name: str, learn: Callable[[], Any]) -> Any:
        """Return the fact of this `name` about a video's files. It must be a value of JSON."""
        state, record = settled_state(*files), self._record(video)
        if state is None or record.get("state") != state:
            record = {"state": state}
        if name not in record:
            record[name] = learn()
            self._table.put(_name(video), [json.dumps(record).encode()])
        return record[name]

    def last_checksum(self, video: Path) -> str | None:
        """Return the checksum that a video had when it was last read, without looking at it."""
        return self._record(video).get(CHECKSUM)

    def paths(self) -> list[Path]:
        return [Path(json.loads(name)) for name in self._table.names()]

    def remove(self, videos: Iterable[Path]) -> None:
        self._table.remove([*map(_name, videos)])

    def _record(self, video: Path) -> dict[str, Any]:
        parts = [*self._table.get(_name(video))]
        return dict(json.loads(parts[0])) if parts else {}


def _name(video: Path) -> str:
    """As JSON, since a path need not be valid UTF-8."""
    return json.dumps(str(normal_path(video)))
