"""Where results go, and what they are called."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count, takewhile
from pathlib import Path

from artstvg_cli.core.text import one_line
from artstvg_cli.errors import ArtstvgError

_MAX_STEM_BYTES = 200  # file systems allow 255 for the whole name


@contextmanager
def fresh_path(folder: Path, stem: str, suffix: str, *companions: str) -> Iterator[Path]:
    """Yield a path that is free, also with each of the `companions` as its suffix.

    An empty file reserves it meanwhile, so that two runs at once cannot both take it.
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
    """Drop the `%d` of a pattern for numbered pictures, and add the track."""
    stem = re.sub(r"[-_ ]*%\d*d", "", stem) or "pictures"
    return f"{stem}-track{track}" if track else stem


def results_in(folder: Path) -> list[Path]:
    """List a folder's results. An empty file is only a name that a run had reserved."""
    paths = sorted(p for p in folder.glob("[!.]*.json") if p.stat().st_size)
    if not paths:
        raise ArtstvgError(f"{folder}: no result here; run `artstvg ground`, or name one")
    return paths


def slug(query: str) -> str:
    """A query as part of a file's name: its letters and digits, of any script."""
    kept = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in query)
    return "-".join(kept.split())[:40]


def names_to_send(paths: Iterable[str]) -> dict[str, str]:
    """As `short_names`, but a stream or a relative path keeps its name."""
    paths = [*paths]
    return {x: x for x in paths} | short_names(x for x in paths if Path(x).is_absolute())


def without_folders(message: str, video: str) -> str:
    """Remove the folders that ffmpeg's and transformers' errors name."""
    if Path(video).is_absolute():
        message = message.replace(video, Path(video).name)
    return one_line(re.sub(r"(?<![^\s:'\"(])/(?:[^/\s]+/)+", "", message))


def short_names(paths: Iterable[str]) -> dict[str, str]:
    """Shorten paths for a page that is sent on, by dropping the folders that they all share.

    Paths that share none keep their own folder, and as many more as it takes to tell them apart.
    """
    parts = {path: Path(path).relative_to(Path(path).anchor).parts for path in paths}
    levels = zip(*(names_in_path[:-1] for names_in_path in parts.values()), strict=False)
    if shared := len(list(takewhile(lambda names: len(set(names)) == 1, levels))):
        return {path: str(Path(*names_in_path[shared:])) for path, names_in_path in parts.items()}
    different = len(set(parts.values()))
    depth = next(
        n
        for n in count(2)
        if len({names_in_path[-n:] for names_in_path in parts.values()}) == different
    )
    return {path: str(Path(*names_in_path[-depth:])) for path, names_in_path in parts.items()}
