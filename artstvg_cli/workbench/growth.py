"""Telling a file that has grown from other footage that has taken its name.

Both change the file's checksum. But a file that grows keeps its bytes, apart from its header, so
its earlier hits can still be played, and its decisions still hold.
"""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from artstvg_cli.core.files import read_json, write_text
from artstvg_cli.core.snapshot import Change, sample_of
from artstvg_cli.core.validation import MALFORMED, validated
from artstvg_cli.errors import ArtstvgError

_VERSION = 1


@dataclass(frozen=True)
class Growth:
    checksums: tuple[str, ...] = ()  # that the file has had as it grew; the latest is last
    size_bytes: int = 0  # these two are of the file at its latest checksum
    sample: str = ""

    @classmethod
    def load(cls, record: Path) -> "Growth":
        with suppress(ArtstvgError, *MALFORMED):
            if (data := read_json(record))["recording"] == _VERSION:
                return validated(cls, data)
        return cls()

    def save(self, record: Path) -> None:
        write_text(record, json.dumps({"recording": _VERSION, **asdict(self)}))

    def change_in(self, path: Path) -> Change:
        """Compare a file with its latest checksum, by a sample of its bytes."""
        with suppress(OSError):
            size_bytes = path.stat().st_size
            if (
                0 < self.size_bytes <= size_bytes
                and sample_of(path, self.size_bytes) == self.sample
            ):
                return "grown" if size_bytes > self.size_bytes else "none"
        return "replaced"

    def has_grown_into(self, path: Path) -> bool:
        return self.change_in(path) == "grown"

    def followed_by(self, path: Path, checksum: str) -> "Growth":
        """Return the record for the file as it is now."""
        if not path.is_file():  # numbered pictures
            return Growth((checksum,))
        earlier, size_bytes = (
            self.checksums if self.has_grown_into(path) else (),
            path.stat().st_size,
        )
        return Growth((*earlier, checksum), size_bytes, sample_of(path, size_bytes))
