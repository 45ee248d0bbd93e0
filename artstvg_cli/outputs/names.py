"""Where results go."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from artstvg_cli.errors import ArtstvgError

DEFAULT_FOLDER = Path("artstvg-out")
_MAX_STEM_BYTES = 200  # file systems allow 255 for the whole name


@contextmanager
def fresh_path(folder: Path, stem: str, suffix: str, *companions: str) -> Iterator[Path]:
    """A name that is free, with each of the `companions` suffixes too, for the block to write.

    It is held by an empty file meanwhile, so that two runs at once cannot both take it.
    """
    stem = stem.encode(errors="replace")[:_MAX_STEM_BYTES].decode(errors="ignore")
    for number in count(1):
        path = folder / f"{stem}{f'-{number}' if number > 1 else ''}{suffix}"
        if any(path.with_suffix(other).exists() for other in companions):
            continue
        try:
            path.touch(exist_ok=False)
            break
        except FileExistsError:
            continue
    try:
        yield path
    finally:
        if path.stat().st_size == 0:
            path.unlink()


def newest_result() -> Path:
    results = list(DEFAULT_FOLDER.glob("*.json"))
    if not results:
        raise ArtstvgError(f"{DEFAULT_FOLDER}: no result here; run `artstvg ground`, or name one")
    return max(results, key=lambda path: path.stat().st_mtime_ns)
