"""Checking that the files of a downloaded model are intact, without the network.

The hub's cache links each file to a blob that is named after its checksum.
"""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError, safe_open

from artstvg_cli.core.files import settled_state, sha256, write_text

_SHA1_LETTERS, _SHA256_LETTERS = 40, 64


def derived_folder(name: str) -> Path:
    """Return a folder in the hub's cache for what is derived from its models."""
    from huggingface_hub.constants import HF_ASSETS_CACHE

    return Path(HF_ASSETS_CACHE, "artstvg", name)


def damaged_files(snapshot: Path) -> list[Path]:
    return [path for path in snapshot.glob("*") if path.is_file() and not _is_intact(path)]


def discard(path: Path) -> None:
    """Remove a file and its blob. If the blob stayed, the hub would only link to it again."""
    blob = path.parent / path.readlink() if path.is_symlink() else path
    for each in path.resolve(), blob, path:  # a blob may be a link too, into a shared store
        each.unlink(missing_ok=True)


def _is_intact(path: Path) -> bool:
    checksum = path.readlink().name if path.is_symlink() else ""
    if len(checksum) == _SHA256_LETTERS:
        return _has_sha256(path, checksum)
    if len(checksum) == _SHA1_LETTERS:  # as git names a small file
        data = path.read_bytes()
        return hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest() == checksum
    return _parses(path)


def _has_sha256(path: Path, checksum: str) -> bool:
    """Gigabytes take seconds to read, so a file that passed is not read again until it changes."""
    record, state = derived_folder("checked") / checksum, settled_state(path)
    with suppress(OSError):
        if record.read_text() == state:
            return True
    if sha256(path) != checksum:
        return False
    with suppress(OSError):
        record.parent.mkdir(parents=True, exist_ok=True)
        write_text(record, state or "")
    return True


def _parses(path: Path) -> bool:
    """The only check possible where the cache has no links, as is usual on Windows."""
    try:
        if path.suffix == ".json":
            json.loads(path.read_bytes())
        elif path.suffix == ".safetensors":
            with safe_open(path, "numpy"):
                pass
    except (ValueError, SafetensorError):
        return False
    return path.stat().st_size > 0
