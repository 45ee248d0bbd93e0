"""Reading files, and writing them so that an interrupted run leaves the whole file or nothing."""

import hashlib
import json
import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from artstvg_cli.errors import ArtstvgError


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "artstvg")
    return Path(os.environ.get("ARTSTVG_CACHE_DIR") or default)


def require_writable(folder: Path) -> None:
    """Create `folder` and prove that it takes a file, before any slow work depends on it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise ArtstvgError(f"{folder}: cannot write to this folder ({error.strerror})") from error


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block finishes, and vanishes if not."""
    scratch = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ArtstvgError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise ArtstvgError(f"{path}: not UTF-8 text; save it as UTF-8") from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise ArtstvgError(f"{path}, line {error.lineno}: not JSON ({error.msg})") from error


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
