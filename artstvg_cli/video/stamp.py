"""A mark at the end of each MP4 that is written here, so that a later run knows its own files.

It is a `free` box, which players skip. Its checksum covers the file's name and contents, so a file
that the user has renamed or changed is theirs, and is never removed.
"""

import hashlib
import json
import os
import struct
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

_MAGIC = b"artstvg1"  # with the stamp's version
_HEAD = struct.Struct(">I4s")  # the box's size and type
_TAIL = struct.Struct(">I32s8s")  # after the note: its length, the checksum and the magic
_BLOCK_BYTES = 1 << 20


def stamp(path: Path, name: str, note: Any) -> None:
    """`name` is the one that the file will have. `note` is any JSON value."""
    text = json.dumps(note).encode()
    with path.open("a+b") as file:
        file.write(_HEAD.pack(_HEAD.size + len(text) + _TAIL.size, b"free") + text)
        checksum = _checksum(file, file.tell(), name)
        file.write(_TAIL.pack(len(text), checksum, _MAGIC))


def note_in(path: Path) -> Any:
    """Return the stamp's note, or None if there is none. The checksum is not verified."""
    with suppress(OSError, ValueError), path.open("rb") as file:
        length, _ = _tail(file)
        file.seek(-_TAIL.size - length, os.SEEK_END)
        return json.loads(file.read(length))
    return None


def is_cut(path: Path) -> bool:
    """Whether this was cut from other footage. Each such file has a note, if only an empty one."""
    return path.suffix.lower() == ".mp4" and path.is_file() and note_in(path) is not None


def has_stamp(path: Path) -> bool:
    with suppress(OSError, ValueError), path.open("rb") as file:
        return bool(_tail(file))
    return False


def is_ours(path: Path) -> bool:
    with suppress(OSError, ValueError), path.open("rb") as file:
        _, checksum = _tail(file)
        return checksum == _checksum(file, file.tell() - _TAIL.size, path.name)
    return False


def _tail(file: IO[bytes]) -> tuple[int, bytes]:
    file.seek(-_TAIL.size, os.SEEK_END)
    length, checksum, magic = _TAIL.unpack(file.read())
    if magic != _MAGIC:
        raise ValueError("there is no stamp")
    return length, checksum


def _checksum(file: IO[bytes], size_bytes: int, name: str) -> bytes:
    digest = hashlib.sha256(os.fsencode(name))
    file.seek(0)
    for at in range(0, size_bytes, _BLOCK_BYTES):
        digest.update(file.read(min(_BLOCK_BYTES, size_bytes - at)))
    return digest.digest()
