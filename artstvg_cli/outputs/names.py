"""Where results go, and what they are called."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count, takewhile
from pathlib import Path

from artstvg_cli.errors import ArtstvgError

DEFAULT_FOLDER = Path("artstvg-out")
_MAX_STEM_BYTES = 200  # file systems allow 255 for the whole name


@contextmanager
def fresh_path(folder: Path, stem: str, suffix: str, *companions: str) -> Iterator[Path]:
    """A name that is free, with each of the `companions` suffixes too, for the block to write.

    It is held by an empty file meanwhile, so that two runs at once cannot both take it.
    """
    stem = shortened(stem, _MAX_STEM_BYTES).lstrip(".") or "video"  # or it would be hidden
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


def shortened(text: str, max_bytes: int) -> str:
    return re.sub(r"[\ud800-\udfff]", "_", text).encode()[:max_bytes].decode(errors="ignore")


def result_stem(stem: str, track: int | None) -> str:
    """Without the `%d` of numbered pictures."""
    return (re.sub(r"[-_ ]*%\d*d", "", stem) or "pictures") + f"-track{track}" * bool(track)


def results_in(folder: Path) -> list[Path]:
    """An empty file is only a name that a run was holding."""
    paths = sorted(p for p in folder.glob("[!.]*.json") if p.stat().st_size)
    if not paths:
        raise ArtstvgError(f"{folder}: no result here; run `artstvg ground`, or name one")
    return paths


def one_line(text: str) -> str:
    """With no line break, control code or broken character."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", " ", text)


def slug(query: str) -> str:
    """A query as part of a file's name: its letters and digits, of any script."""
    kept = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in query)
    return "-".join(kept.split())[:40]


def short_names(paths: Iterable[str]) -> dict[str, str]:
    """Names for a page that is sent on: each path without the folders that all of them share.

    Paths that share none keep their own folder, and as many more as it takes to tell them apart.
    """
    parts = {path: Path(path).relative_to(Path(path).anchor).parts for path in paths}
    levels = zip(*(own[:-1] for own in parts.values()), strict=False)
    if shared := len(list(takewhile(lambda names: len(set(names)) == 1, levels))):
        return {path: str(Path(*own[shared:])) for path, own in parts.items()}
    different = len(set(parts.values()))
    depth = next(n for n in count(2) if len({own[-n:] for own in parts.values()}) == different)
    return {path: str(Path(*own[-depth:])) for path, own in parts.items()}
