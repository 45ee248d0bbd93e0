"""Opening what a user names: a file, a pipe or a URL."""

import os
import re
from contextlib import suppress
from pathlib import Path

from artstvg_cli.core.urls import parse_url
from artstvg_cli.errors import UnreadableError, UsageError
from artstvg_cli.video.footage import DEFAULT_OPTIONS, FileFootage, Footage
from artstvg_cli.video.info import WHOLE, ReadOptions, Span
from artstvg_cli.video.live import StreamFootage
from artstvg_cli.video.probe import probe
from artstvg_cli.video.stream import SCHEMES


def is_stream(name: str) -> bool:
    exists = os.path.lexists(name)
    return name == "-" or (Path(name).is_fifo() if exists else parse_url(name) is not None)


def open_footage(
    source: str | Path, span_s: Span = WHOLE, options: ReadOptions = DEFAULT_OPTIONS
) -> Footage:
    """A file's name, `-` for stdin, or a URL."""
    name = str(source)
    if name == "-" and os.isatty(0):
        raise UsageError("- reads a video from a pipe, and nothing is piped in")
    if not os.path.lexists(name):
        if url := parse_url(name):
            if "@" in url.rest and not url.host:
                raise UsageError(
                    f"{url.public}: it is not clear where this URL's login ends; write an @ that "
                    "comes after the host as %40, and a / ? or # in a password as %2F %3F or %23"
                )
            if url.scheme not in SCHEMES or not url.host:
                schemes = ", ".join(SCHEMES)
                raise UsageError(f"{url.public}: a URL needs a host, after one of {schemes}")
            return StreamFootage(url, span_s, options)
        if re.search(":.*@|(?:pass|pwd)[a-z]*=", name, re.IGNORECASE):
            raise UsageError("there is no such file; a URL begins with rtsp:// or the like")
    if is_stream(name):
        return StreamFootage(name, span_s, options)
    return FileFootage(probe(Path(name), span_s, options.track), options)


def tracks_of(path: Path) -> list[int | None]:
    """Return the numbers of a file's video tracks, or [None] if it has only one."""
    with suppress(UnreadableError):  # opening it will say what is wrong
        if (tracks := probe(path).tracks) > 1:
            return [*range(1, tracks + 1)]
    return [None]
