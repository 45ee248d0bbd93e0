"""Telling a recording that has grown from other footage that has taken its name.

Both change the file's checksum. But a file that grows keeps its bytes, apart from its header, so
its earlier hits can still be played, and its decisions still hold.
"""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from artstvg_cli.core.files import read_json, write_text
from artstvg_cli.core.validation import MALFORMED, validated
from artstvg_cli.errors import ArtstvgError

_VERSION = 1
_BLOCKS, _BLOCK_BYTES = 16, 4096


@dataclass(frozen=True)
class Recording:
    checksums: tuple[str, ...] = ()  # that the file has had as it grew; the latest is last
    size_bytes: int = 0  # these two are of the file at its latest checksum
    sample: str = ""

    @classmethod
    def load(cls, record: Path) -> "Recording":
        with suppress(ArtstvgError, *MALFORMED):
            if (data := read_json(record))["recording"] == _VERSION:
                return validated(cls, data)
        return cls()

    def save(self, record: Path) -> None:
        write_text(record, json.dumps({"recording": _VERSION, **asdict(self)}))

    def has_grown_into(self, path: Path) -> bool:
        is_longer = path.is_file() and 0 < self.size_bytes < path.stat().st_size
        return is_longer and _sample(path, self.size_bytes) == self.sample

    def followed_by(self, path: Path, checksum: str) -> "Recording":
        """Return the record for the file as it is now."""
        if not path.is_file():  # numbered pictures
            return Recording((checksum,))
        earlier, size_bytes = (
            self.checksums if self.has_grown_into(path) else (),
            path.stat().st_size,
        )
        return Recording((*earlier, checksum), size_bytes, _sample(path, size_bytes))


def _sample(path: Path, size_bytes: int) -> str:
    """Digest blocks from the middle half of the first `size_bytes`. Its ends may be rewritten."""
    digest, stop = hashlib.sha256(), size_bytes * 3 // 4
    with path.open("rb") as file:
        for block in range(_BLOCKS):
            at = file.seek(size_bytes // 4 + size_bytes * block // (2 * _BLOCKS))
            digest.update(file.read(max(0, min(_BLOCK_BYTES, stop - at))))
    return digest.hexdigest()
