"""What a search asks for, checked before any slow work."""

import math
import re
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from artstvg_cli.core.files import read_text
from artstvg_cli.core.zones import EVERYWHERE, Zones
from artstvg_cli.errors import ArtstvgError, UsageError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from artstvg_cli.core.lesson import Teacher
    from artstvg_cli.core.results import Tube

Quality = Literal["fast", "balanced", "best"]
MAX_QUERY_CHARACTERS = 2000
MAX_QUERIES = 1000
MAX_EXAMPLES = 100
_MAX_FILE_BYTES = 10**7  # more than the most queries of the greatest length need
_CLOCK = re.compile(r"(?:(?:(\d+):(?=[0-5]?\d:))?(\d+):(?=[0-5]?\d(?!\d)))?(\d+\.?\d*|\.\d+)")


class ExampleImage(NamedTuple):
    rgb: "NDArray[np.uint8]"
    box: tuple[float, ...] | None  # corners, as fractions; None for the picture's main subject


@dataclass(frozen=True)
class Example:
    """What `--like` names: one picture, or several frames of an earlier hit."""

    name: str
    sha256: str
    images: tuple[ExampleImage, ...] = field(repr=False, compare=False)


@dataclass(frozen=True)
class ActionExample:
    """What `--like-action` names: a clip, or a stretch of a video."""

    name: str
    sha256: str
    path: Path = field(repr=False, compare=False)
    track: int | None = field(repr=False, compare=False)
    span_s: tuple[float, float] = field(repr=False, compare=False)
    tube: "Tube | None" = field(repr=False, compare=False)  # who does it, if that is known


@dataclass(frozen=True)
class Request:
    queries: tuple[str, ...]  # may be empty if there are examples, which each query then narrows
    threshold: float | None = None  # None means the model's default
    top: int | None = None  # at most this many tubes for a query
    examples: tuple[Example, ...] = ()  # they all show the same target
    zones: Zones = EVERYWHERE
    recorded_at: datetime | None = None  # None means whatever the file says
    is_live: bool = False  # decide each hit as soon as it ends, without waiting for the rest
    actions: tuple[ActionExample, ...] = ()  # they all show the same movement
    teacher: "Teacher | None" = None

    @property
    def names(self) -> tuple[str, ...]:
        """The `query` of each answer."""
        given = {
            "like": [x.name for x in self.examples],
            "moving like": [x.name for x in self.actions],
        }
        parts = (f"{words} {', '.join(names)}" for words, names in given.items() if names)
        if not (like := ", ".join(parts)):
            return self.queries
        return tuple(f"{like}: {query}" for query in self.queries) or (like,)

    def __post_init__(self) -> None:
        if self.queries or not (self.examples or self.actions):
            check_queries(self.queries)
        if (count := len(self.examples) + len(self.actions)) > MAX_EXAMPLES:
            raise UsageError(f"give at most {MAX_EXAMPLES} examples, not {count}")
        check_threshold(self.threshold)
        if self.top is not None and self.top < 1:
            raise UsageError(f"top must be 1 or more, not {self.top}")
        if self.is_live and self.top:
            raise UsageError("--top cannot go with --live, which does not wait for better hits")


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise UsageError(f"the threshold must be from 0 to 1, not {threshold}")


def check_queries(queries: tuple[str, ...] | list[str]) -> None:
    if not 0 < len(queries) <= MAX_QUERIES:
        raise UsageError(
            f"give between 1 and {MAX_QUERIES} queries for a video, not {len(queries)}"
        )
    for query in queries:
        if not any(character.isalnum() for character in query):
            raise UsageError('a query is empty; describe what to find, such as "the red car"')
        if len(query) > MAX_QUERY_CHARACTERS:
            raise UsageError(f"a query is over the limit of {MAX_QUERY_CHARACTERS} characters")
        if "\0" in query or any("\ud800" <= character <= "\udfff" for character in query):
            raise UsageError(f"the query {query!a} is not valid UTF-8")


def read_queries(path: Path) -> list[str]:
    """Read a file with one query on each line. Blank lines are skipped."""
    lines = [line.strip() for line in read_text(path, _MAX_FILE_BYTES).split("\n")]
    for number, line in enumerate(lines, 1):
        try:
            if line:
                check_queries([line])
        except UsageError as error:
            raise UsageError(f"{path}, line {number}: {error}") from error
    if not any(lines):
        raise ArtstvgError(f"{path}: there is no query in this file")
    return list(filter(None, lines))


def span_between(start: str | float | None, end: str | float | None) -> tuple[float, float]:
    """Return the start and the end in seconds. Each may be seconds, mm:ss or hh:mm:ss."""
    start_s = 0.0 if start is None else _seconds(start)
    end_s = math.inf if end is None else _seconds(end)
    if not 0 <= start_s < end_s:
        raise UsageError(
            f"there is no time between the start, {start_s:g} s, and the end, {end_s:g} s"
        )
    return start_s, end_s


def _seconds(time: str | float) -> float:
    if not isinstance(time, str):
        return float(time)
    if not (match := _CLOCK.fullmatch(time.strip())):
        raise UsageError(f"{time!r} is not a time; give seconds or hh:mm:ss, such as 90 or 0:01:30")
    hours, minutes, seconds = (float(part or 0) for part in match.groups())
    return hours * 3600 + minutes * 60 + seconds
