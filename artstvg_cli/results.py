"""What a search returns, and its JSON. docs/output.md describes the format."""

import json
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from artstvg_cli.errors import ArtstvgError
from artstvg_cli.files import read_json, write_text
from artstvg_cli.recorded import later
from artstvg_cli.zones import Polygon

SCHEMA = 1
MAX_POSSIBLE = 5
_MAX_VALUE = 1e10  # seconds or pixels; Unix time is within it
_ROUNDING_S = 1e-3  # of the times in a result
STOPPED = "the search was stopped"  # a `damage` that is no fault of the video


@dataclass(frozen=True)
class TimedBox:
    time: float  # seconds, as a player shows them
    box: tuple[float, ...]  # x1, y1, x2, y2 in pixels of the displayed picture


@dataclass(frozen=True)
class Tube:
    """One appearance of the target: from `start` up to, but not including, `end` seconds."""

    start: float
    end: float
    score: float
    boxes: tuple[TimedBox, ...]
    verified: bool = False  # a second look went into its score
    subject: int | None = None  # equal for those of a query's tubes that look like one thing
    gaps: tuple[tuple[float, float], ...] = ()  # seconds between which it was out of sight
    # A `Result` fills in these two.
    recorded_at: str | None = None  # the time of day at `start`, in ISO 8601
    number: int | None = field(default=None, compare=False)  # see `Result.listed`
    note: str = field(default="", compare=False)  # from a review

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2

    def part(self, start_s: float, end_s: float, boxes: tuple[TimedBox, ...]) -> "Tube":
        gaps = tuple(gap for gap in self.gaps if gap[0] < end_s and start_s < gap[1])
        return replace(self, start=start_s, end=end_s, boxes=boxes, gaps=gaps)

    def is_seen_at(self, time_s: float) -> bool:
        """False within a gap, where its box is only interpolated."""
        return not any(a + _ROUNDING_S < time_s < b - _ROUNDING_S for a, b in self.gaps)

    def seen_near(self, time_s: float) -> float:
        """That time, or if it is within a gap, the gap's nearer end."""
        if self.is_seen_at(time_s):
            return time_s
        return min((end_s for gap in self.gaps for end_s in gap), key=lambda t: abs(t - time_s))

    @cached_property
    def _table(self) -> NDArray[np.float64]:
        """[5, N]: the times, then each edge."""
        return np.array([(timed.time, *timed.box) for timed in self.boxes], float).T.copy()

    def boxes_at(self, times_s: ArrayLike) -> NDArray[np.float64]:
        """Boxes [..., 4] at any times: linear between the known ones, and held beyond them."""
        known_s, *edges = self._table
        return np.stack([np.interp(np.asarray(times_s, float), known_s, e) for e in edges], -1)


@dataclass(frozen=True)
class Timeline:
    """The best score of any box in each `step` seconds from `start`."""

    start: float
    step: float
    scores: tuple[float, ...]


@dataclass(frozen=True)
class QueryResult:
    query: str
    tubes: tuple[Tube, ...]  # best first; empty means "not found"
    best_rejected: Tube | None  # the closest miss, where nothing was found
    timeline: Timeline | None = None
    possible: tuple[Tube, ...] = ()  # under the threshold, but worth a look; best first
    warnings: tuple[str, ...] = ()  # what of the query could not be honoured
    unexamined: int = 0  # candidates that were due a second look, and had none

    @property
    def top(self) -> Tube | None:
        return self.tubes[0] if self.tubes else self.best_rejected

    @property
    def misses(self) -> tuple[Tube, ...]:
        """The possible ones, or else the closest miss."""
        return self.possible or ((self.best_rejected,) if self.best_rejected else ())

    def with_each(self, change: Callable[[Tube], Tube]) -> "QueryResult":
        return replace(
            self,
            tubes=tuple(map(change, self.tubes)),
            best_rejected=self.best_rejected and change(self.best_rejected),
            possible=tuple(map(change, self.possible)),
        )


class Hit(NamedTuple):
    query_number: int
    query: str
    tube: Tube


@dataclass(frozen=True)
class Video:
    path: str
    width: int
    height: int
    duration: float  # seconds; in a partial result, as far as the file could be read
    sha256: str | None = None  # of the file; None for a stream
    track: int | None = None  # which of its video tracks, from 1, if it has several
    recorded_at: str | None = None  # the time of day at 0 s, in ISO 8601
    recorded_at_from: str | None = None  # "given", "name" or "creation_time"


@dataclass(frozen=True)
class Examined:
    start: float
    end: float
    seconds: float  # less than the span, if damage left gaps in it


@dataclass(frozen=True)
class Result:
    """The answers to some queries on one video."""

    video: Video
    status: Literal["complete", "partial"]
    results: tuple[QueryResult, ...]
    damage: str | None = None  # why the result is partial
    examined: Examined | None = None
    warnings: tuple[str, ...] = ()  # what of the video was not looked at, or is in doubt
    gaps: tuple[tuple[float, float], ...] = ()  # seconds from and to which a camera was away
    zones: tuple[Polygon, ...] = ()
    ignored: tuple[Polygon, ...] = ()
    thinned: tuple[tuple[float, float], ...] = ()  # seconds in which `--live` sampled less

    def __post_init__(self) -> None:
        """Numbers its tubes, unless they bring numbers, and gives each its time of day."""
        tubes, began = [hit.tube for hit in self.listed], self.video.recorded_at
        is_numbered = all(tube.number for tube in tubes)
        numbers = {id(t): t.number if is_numbered else n for n, t in enumerate(tubes, 1)}

        def stamped(tube: Tube) -> Tube:
            # `best_rejected` may be a copy of the first possible one.
            own = numbers.get(id(tube)) or next((numbers[id(t)] for t in tubes if t == tube), None)
            return replace(tube, number=own, recorded_at=began and later(began, tube.start))

        object.__setattr__(self, "results", tuple(a.with_each(stamped) for a in self.results))

    @property
    def listed(self) -> list[Hit]:
        """In the order of their numbers: each query's hits, best first, then each one's misses."""
        answers = list(enumerate(self.results))
        found = [Hit(n, a.query, tube) for n, a in answers for tube in a.tubes]
        return found + [Hit(n, a.query, tube) for n, a in answers for tube in a.misses]

    @property
    def examined_s(self) -> tuple[float, float]:
        return (
            (self.examined.start, self.examined.end) if self.examined else (0, self.video.duration)
        )

    @property
    def hits(self) -> list[Hit]:
        """Every query's tubes, in order of time."""
        hits = (Hit(n, a.query, tube) for n, a in enumerate(self.results) for tube in a.tubes)
        return sorted(hits, key=lambda hit: hit.tube.start)

    @property
    def shortfall(self) -> str:
        """For a partial result: why, and how much was searched all the same."""
        start_s, end_s = self.examined_s
        examined_s = self.examined.seconds if self.examined else end_s - start_s
        cause = STOPPED if self.damage == STOPPED else f"the video is damaged ({self.damage})"
        return f"{cause}; {examined_s:.1f} s were examined, up to {end_s:.1f} s"

    def to_json(self) -> str:
        found = len(self.hits)
        numbers = [
            {"number": t.number, "query": query, "start": t.start, "end": t.end, "found": n < found}
            for n, (_, query, t) in enumerate(self.listed)
        ]
        return json.dumps({"schema": SCHEMA, **as_saved(self), "numbers": numbers})

    def save(self, path: str | Path) -> None:
        write_text(Path(path), self.to_json() + "\n")

    @classmethod
    def load(cls, path: str | Path) -> "Result":
        data = read_json(Path(path))
        try:
            if data["schema"] != SCHEMA:
                raise ValueError(
                    f"it has schema {data['schema']!r}, and this release reads {SCHEMA}"
                )
            if data["status"] not in ("complete", "partial"):
                raise ValueError(f"{data['status']!r} is not a status")
            video, examined = data["video"], data.get("examined")
            size = int(video["width"]), int(video["height"])
            track = int(video["track"]) if video.get("track") else None
            duration_s = number(video["duration"])
            began = video.get("recorded_at"), video.get("recorded_at_from")
            return cls(
                Video(str(video["path"]), *size, duration_s, video.get("sha256"), track, *began),
                data["status"],
                tuple(parse_answer(item["query"], item) for item in data["results"]),
                data.get("damage"),
                Examined(*(number(examined[f.name]) for f in fields(Examined)))
                if examined
                else None,
                tuple(map(str, data.get("warnings") or ())),
                _spans(data.get("gaps")),
                _polygons(data.get("zones")),
                _polygons(data.get("ignored")),
                _spans(data.get("thinned")),
            )
        except MALFORMED as error:
            raise ArtstvgError(f"{path}: not an artstvg result: {explain(error)}") from error


def as_saved(value: Result | QueryResult | Tube) -> dict[str, Any]:
    """A tube's number is saved apart, since a query's answer must not depend on other queries."""
    unsaved = "number", "note"
    return asdict(value, dict_factory=lambda pairs: {k: v for k, v in pairs if k not in unsaved})


def _spans(data: Any) -> tuple[tuple[float, float], ...]:
    return tuple((number(start), number(end)) for start, end in data or ())


def _polygons(data: Any) -> tuple[Polygon, ...]:
    return tuple(tuple((number(x), number(y)) for x, y in points) for points in data or ())


MALFORMED = (KeyError, TypeError, ValueError, AttributeError, OverflowError)


def explain(error: Exception) -> str:
    """One of the MALFORMED errors, in a user's words."""
    if isinstance(error, KeyError):
        return f"the field {error} is missing"
    return (
        str(error) if isinstance(error, ValueError | ArtstvgError) else "a field has the wrong type"
    )


def number(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise ValueError(f"{value!r} is not a number")
    if abs(value) > _MAX_VALUE:
        raise ValueError(f"{value:g} is too large for a time or a place")
    return float(value)


def make_tube(start: Any, end: Any, score: Any, rows: list[Any]) -> Tube:
    """A checked tube from JSON values; each row is [time, x1, y1, x2, y2]."""
    if number(end) <= number(start):
        raise ValueError(f"the span from {start} to {end} does not end after it starts")
    table = sorted(tuple(map(number, row)) for row in rows)
    for row in table:
        if len(row) != 5 or row[3] < row[1] or row[4] < row[2]:
            raise ValueError(f"{list(row)} is not a time and the corners x1, y1, x2, y2")
    boxes = tuple(TimedBox(row[0], row[1:]) for row in table)
    return Tube(number(start), number(end), number(score), boxes)


def parse_answer(query: Any, data: Any) -> QueryResult:
    def tube(item: Any) -> Tube:
        rows = [[timed["time"], *timed["box"]] for timed in item["boxes"]]
        made = make_tube(item["start"], item["end"], item["score"], rows)
        subject = int(number(item["subject"])) if item.get("subject") is not None else None
        verified, gaps = item.get("verified") is True, _spans(item.get("gaps"))
        return replace(made, verified=verified, subject=subject, gaps=gaps)

    def timeline(item: Any) -> Timeline:
        return Timeline(
            number(item["start"]), number(item["step"]), tuple(map(number, item["scores"]))
        )

    rejected, scores = data.get("best_rejected"), data.get("timeline")
    return QueryResult(
        str(query),
        tuple(map(tube, data["tubes"])),
        tube(rejected) if rejected else None,
        timeline(scores) if scores else None,
        tuple(map(tube, data.get("possible") or ())),
        tuple(map(str, data.get("warnings") or ())),
        int(number(data.get("unexamined") or 0)),
    )
