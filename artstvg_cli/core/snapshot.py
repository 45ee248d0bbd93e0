"""Noticing that a file has grown, or that other contents have taken its name."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

Change = Literal["none", "grown", "replaced", "gone"]
CHANGES: dict[Change, str] = {  # in the words that go with a result
    "grown": "the file has grown since it was searched",
    "replaced": "the file has changed since it was searched",
    "gone": "the file is no longer there",
}

_BLOCKS, _BLOCK_BYTES = 16, 4096


class Snapshot(NamedTuple):
    """A file as it was at one moment."""

    inode: int
    size_bytes: int
    modified_ns: int
    sample: str

    @classmethod
    def of(cls, path: Path) -> "Snapshot":
        facts = path.stat()
        return cls(facts.st_ino, facts.st_size, facts.st_mtime_ns, sample_of(path, facts.st_size))

    def change_in(self, path: Path) -> Change:
        """An untouched file costs only one `stat`. One that was written to in place has "grown"."""
        with suppress(OSError):
            facts = path.stat()
            if (facts.st_ino, facts.st_size, facts.st_mtime_ns) == self[:3]:
                return "none"
            is_same_file = facts.st_ino == self.inode and facts.st_size == self.size_bytes
            may_go_on = is_same_file or facts.st_size > self.size_bytes
            is_kept = may_go_on and sample_of(path, self.size_bytes) == self.sample
            return "grown" if is_kept else "replaced"
        return "gone"


def sample_of(path: Path, size_bytes: int) -> str:
    """Digest blocks from the middle half of the first `size_bytes`.

    A recording that grows keeps those, though its header and its index may be written anew.
    """
    digest, stop = hashlib.sha256(), size_bytes * 3 // 4
    with path.open("rb") as file:
        for block in range(_BLOCKS):
            at = file.seek(size_bytes // 4 + size_bytes * block // (2 * _BLOCKS))
            digest.update(file.read(max(0, min(_BLOCK_BYTES, stop - at))))
    return digest.hexdigest()
