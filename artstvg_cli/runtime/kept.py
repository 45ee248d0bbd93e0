"""Which entries of the cache `artstvg index` was told to keep."""

from collections.abc import Iterable
from pathlib import Path

from artstvg_cli.runtime.records import Record, Records


class Kept:
    def __init__(self, folder: Path) -> None:
        self._records = Records(folder)

    def all(self) -> dict[Path, list[str]]:
        """Return the names of each video's entries."""
        return {video: _entries(record) for video, record in self._records.all().items()}

    def entries_of(self, video: Path) -> list[str]:
        return _entries(self._records.get(video))

    def put(self, video: Path, entries: Iterable[str]) -> None:
        self._records.put(video, {"entries": sorted(entries)})

    def remove(self, videos: Iterable[Path]) -> None:
        self._records.remove(videos)


def _entries(record: Record) -> list[str]:
    return [*map(str, record.get("entries", ()))]
