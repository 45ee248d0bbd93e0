"""A search's options as a program gives them, checked before any slow work."""

import os
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypedDict

from artstvg_cli.core.arrays import Picture
from artstvg_cli.core.request import Request, span_between
from artstvg_cli.core.time_of_day import parse_time
from artstvg_cli.core.zones import Zones, ZoneSpec
from artstvg_cli.outputs.examples import read_action, read_example
from artstvg_cli.outputs.review.merging import Review, read_reviews
from artstvg_cli.video import Footage, IterableFootage, ReadOptions, Span, open_footage, parse_fps

TimedPictures = Iterable[tuple[float, Picture]]  # seconds, and an RGB picture [height, width, 3]


class SearchOptions(TypedDict, total=False):
    """Each means what the option of that name means to `artstvg ground`."""

    start: float | str | None
    end: float | str | None
    threshold: float | None
    top: int | None
    track: int | None
    fps: float | str | None
    tls: Literal["verify", "insecure"] | None
    like: str | Path | Sequence[str | Path]
    like_action: str | Path | Sequence[str | Path]
    review: str | Path | Sequence[str | Path]
    zones: Sequence[ZoneSpec]
    ignore: Sequence[ZoneSpec]
    recorded_at: datetime | str | None


class Search(NamedTuple):
    """What to find, and how to read each video."""

    request: Request
    span_s: Span
    read_options: ReadOptions
    reviews: Sequence[Review] = ()  # see `Session.taught`

    @classmethod
    def parse(cls, queries: str | Sequence[str], options: SearchOptions) -> "Search":
        if unknown := options.keys() - SearchOptions.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        request = Request(
            tuple(_as_list(queries)),
            options.get("threshold"),
            options.get("top"),
            tuple(map(read_example, _as_list(options.get("like")))),
            Zones.parse(_as_list(options.get("zones")), _as_list(options.get("ignore"))),
            parse_time(options.get("recorded_at")),
            actions=tuple(map(read_action, _as_list(options.get("like_action")))),
        )
        fps = parse_fps(options.get("fps"))
        read_options = ReadOptions(options.get("track"), fps, options.get("tls"))
        span_s = span_between(options.get("start"), options.get("end"))
        return cls(request, span_s, read_options, read_reviews(_as_list(options.get("review"))))

    def open(self, video: str | Path | TimedPictures) -> Footage:
        if isinstance(video, str | os.PathLike):
            return open_footage(os.fspath(video), self.span_s, self.read_options)
        return IterableFootage(video, self.span_s, self.read_options)


def _as_list(given: Any) -> list[Any]:
    """A lone text or path stands for a list of one."""
    if isinstance(given, str | os.PathLike):
        return [given]
    return [] if given is None else list(given)
