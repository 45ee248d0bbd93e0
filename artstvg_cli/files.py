"""Writing files so that an interrupted run leaves either the whole file or nothing."""

import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from artstvg_cli.errors import ArtstvgError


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
