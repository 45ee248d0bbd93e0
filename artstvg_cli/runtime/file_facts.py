"""What is slow to learn about a file, such as its checksum, remembered while it is untouched."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from artstvg_cli.core.files import settled_state
from artstvg_cli.runtime.records import Records

CHECKSUM = "sha256"


class FileFacts:
    def __init__(self, folder: Path) -> None:
        self._records = Records(folder)

    def get(self, video: Path, files: Sequence[Path], name: str, learn: Callable[[], Any]) -> Any:
        """Return the fact of this `name` about a video's files. It must be a value of JSON."""
        state, record = settled_state(*files), self._records.get(video)
        if state is None or record.get("state") != state:
            record = {"state": state}
        if name not in record:
            record[name] = learn()
            with suppress(OSError):  # a search needs no cache
                self._records.put(video, record)
        return record[name]

    def last_checksum(self, video: Path) -> str | None:
        """Return the checksum that a video had when it was last read, without looking at it."""
        return self._records.get(video).get(CHECKSUM)

    def paths(self) -> list[Path]:
        return [*self._records.all()]

    def remove(self, videos: Iterable[Path]) -> None:
        self._records.remove(videos)
