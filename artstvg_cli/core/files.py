"""Reading files, and writing them so that an interrupted run leaves the whole file or nothing."""

import hashlib
import json
import os
import tempfile
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from artstvg_cli.errors import ArtstvgError

T = TypeVar("T")

DEFAULT_FOLDER = Path("artstvg-out")  # for results
LEDGER_FOLDER = ".finished"  # inside a folder of results: which videos have been searched
SERVE_FOLDER = ".serve"  # and what `artstvg serve` remembers
_COARSEST_CLOCK_NS = 2 * 10**9  # FAT keeps a file's date only to two seconds
_STATE_BLOCKS, _STATE_BLOCK_BYTES = 32, 4096
_PATIENCE_S, _RETRY_S = 3.0, 0.02
MAX_TEXT_BYTES = 2 * 10**9
TOO_DEEP = "its brackets are nested too deeply"


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "artstvg")
    return Path(os.environ.get("ARTSTVG_CACHE_DIR") or default)


def private_folder(name: str) -> Path:
    """Make a folder inside the cache folder, and return it."""
    return make_private(cache_folder() / name)


def make_private(folder: Path) -> Path:
    """Make a folder that only its owner can open, since the cache reveals what footage shows.

    A parent that exists keeps its permissions: the user may keep other things there.
    """
    folder.parent.mkdir(0o700, parents=True, exist_ok=True)
    folder.mkdir(0o700, exist_ok=True)
    if folder.stat().st_mode & 0o077:
        with suppress(PermissionError):  # some file systems have no modes
            folder.chmod(0o700)
    return folder


def normal_path(path: Path) -> Path:
    """Make a path absolute and free of `..`, without following its links."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def require_writable(folder: Path) -> None:
    """Create `folder` and prove that it takes a file, before any slow work depends on it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise ArtstvgError(f"{folder}: cannot write to this folder ({error.strerror})") from error


def require_new(path: Path) -> None:
    """Refuse to replace a file that took long to make, or that could be one of the inputs."""
    if path.exists():
        raise ArtstvgError(f"{path}: already exists; remove it, or give another name")


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block finishes, and vanishes if not."""
    scratch = path.with_name(f"{_scratch_prefix(path)}{uuid.uuid4().hex}.part")
    try:
        yield scratch
        patiently(lambda: scratch.replace(path))
    except OSError as error:
        if error.errno and error.filename in (None, str(scratch)):  # a failed write names no file
            error.filename = str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)


def patiently(action: Callable[[], T]) -> T:
    """Try again for a while if a file is in use.

    Windows refuses to replace or remove a file that a reader has open, and to open one that is
    being replaced.
    """
    deadline_s = time.monotonic() + _PATIENCE_S
    while time.monotonic() < deadline_s:
        with suppress(PermissionError):
            return action()
        time.sleep(_RETRY_S)
    return action()


def remove(path: Path) -> None:
    patiently(lambda: path.unlink(missing_ok=True))


def remove_leftovers(path: Path) -> None:
    """Remove the scratch files that killed runs left while they wrote `path`."""
    for scratch in path.parent.glob(f"{_scratch_prefix(path)}*.part"):
        scratch.unlink(missing_ok=True)


def _scratch_prefix(path: Path) -> str:
    return f".{zlib.crc32(os.fsencode(path.name)):08x}-"


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    with _reading(path, max_bytes):
        return path.read_text(encoding="utf-8-sig")


def read_json(path: Path) -> Any:
    with _reading(path, MAX_TEXT_BYTES):
        return json.loads(patiently(path.read_bytes))


@contextmanager
def _reading(path: Path, max_bytes: int) -> Iterator[None]:
    try:
        if path.stat().st_size > max_bytes:
            raise ArtstvgError(f"{path}: over the limit of {max_bytes // 10**6:,} MB for its kind")
        yield
    except OSError as error:
        raise ArtstvgError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ArtstvgError(f"{path}, line {line}: not UTF-8 text; save it as UTF-8") from error
    except json.JSONDecodeError as error:
        raise ArtstvgError(f"{path}, line {error.lineno}: not JSON ({error.msg})") from error
    except RecursionError as error:
        raise ArtstvgError(f"{path}: {TOO_DEEP}") from error
    except ValueError as error:  # Python reads no integer of over 4,300 digits
        raise ArtstvgError(f"{path}: a number in it is too long") from error
    except MemoryError as error:
        raise ArtstvgError(f"{path}: there is not enough memory to read it") from error


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: Path, data: bytes, mode: int = 0o666) -> None:
    with atomic_path(path) as scratch:
        scratch.touch(mode)
        scratch.write_bytes(data)


def sha256(path: Path, *more: Path) -> str:
    """Return a file's checksum. For several files, it is the checksum of their checksums."""
    if more:
        return hashlib.sha256(" ".join(map(sha256, (path, *more))).encode()).hexdigest()
    return _sha256(path, *_state(path))


def settled_state(*paths: Path) -> str | None:
    """Return a fingerprint that changes whenever the files do, without reading them whole.

    Returns None if a file is so new that another change might leave its date the same.
    """
    with suppress(OSError):
        states = [(path.resolve(), *_state(path)) for path in paths]
        if max(max(state[-2:]) for state in states) < time.time_ns() - _COARSEST_CLOCK_NS:
            return ascii(states)
    return None


def _state(path: Path) -> tuple[int, int, int, int, int]:
    """Sample blocks too, because on Windows or a memory card new data can keep every date."""
    facts, sampled = path.stat(), 0
    with path.open("rb") as file:
        for block in range(_STATE_BLOCKS):
            file.seek(max(0, facts.st_size - _STATE_BLOCK_BYTES) * block // (_STATE_BLOCKS - 1))
            sampled = zlib.crc32(file.read(_STATE_BLOCK_BYTES), sampled)
    return sampled, facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns


@lru_cache(maxsize=8)
def _sha256(path: Path, *state: int) -> str:
    """`state` is only part of the memo's key, so that an unchanged file is read just once."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
