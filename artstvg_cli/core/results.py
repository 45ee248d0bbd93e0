"""What a search returns, and its JSON. docs/output.md describes the format."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import AfterValidator, BeforeValidator

from artstvg_cli.core.files import read_json, write_text
from artstvg_cli.core.plan import Plan
from artstvg_cli.core.time_of_day import later
from artstvg_cli.core.validation import MALFORMED, Number, explain, validated
from artstvg_cli.errors import ArtstvgError

SCHEMA = 1
MAX_POSSIBLE = 5
MAX_RESERVE = 30
_UNDER_THRESHOLD = 0.01  # far enough that rounding to two places does not hide the difference
_ROUNDING_S = 1e-3  # times in a result are rounded to this
# Two kinds of `damage` that are not the video's fault.
STOPPED, QUERY_FAILED = "the search was stopped", "a query failed"

T = TypeVar("T")
# The annotations in this file say how pydantic checks a result that is read from a file.
Items = Annotated[tuple[T, ...], BeforeValidator(lambda items: () if items is None else items)]
Spans = Items[tuple[Number, Number]]  # each is a start and an end, in seconds
Points = tuple[tuple[Number, Number], ...]


def _check_corners(box: tuple[float, ...]) -> tuple[float, ...]:
    if len(box) != 4 or box[2] < box[0] or box[3] < box[1]:
        raise ValueError(f"{list(box[:9])} is not the corners x1, y1, x2, y2")
    return box


@dataclass(frozen=True)
class TimedBox:
    time: Number  # seconds, as a player shows them
    # x1, y1, x2, y2 in pixels of the displayed picture
    box: Annotated[tuple[Number, ...], AfterValidator(_check_corners)]


@dataclass(frozen=True)
class Bystander:
    """Where someone else was, within a tube's box, between two samples."""

    start: Number
    end: Number
    box: Annotated[tuple[Number, ...], AfterValidator(_check_corners)]


@dataclass(frozen=True)
class Other:
    """A further participant that the sentence names, such as the bag that is put down."""

    text: str
    boxes: tuple[TimedBox, ...]


@dataclass(frozen=True)
class Evidence:
    text: str  # one part of the plan, as the models were asked it
    score: Number  # from 0 to 1


@dataclass(frozen=True)
class TimedStep:
    kind: str  # one of `STEP_KINDS`
    text: str  # as typed
    start: Number
    end: Number
    is_whole_stay: bool = False  # for an activity: its own time could not be told


@dataclass(frozen=True)
class Learnt:
    """How decisions on other tubes have moved a tube's score."""

    score_before: Number
    decisions: tuple[str, ...]  # their ids; the tube's evidence ends with a part for each


@dataclass(frozen=True)
class Tube:
    """One appearance of the target: from `start` up to, but not including, `end` seconds."""

    start: Number
    end: Number
    score: Number
    boxes: tuple[TimedBox, ...]
    verified: bool = False  # whether a verifier's verdict went into the score
    subject: int | None = None  # equal for the tubes of a recording that show the same thing
    gaps: Spans = ()  # when the target was out of sight
    # A `Result` fills in these two.
    recorded_at: str | None = None  # the time of day at `start`, in ISO 8601
    number: int | None = field(default=None, compare=False)  # see `Result.listed`
    note: str = field(default="", compare=False)  # from a review
    evidence: Items[Evidence] = ()
    steps: Items[TimedStep] = ()  # in order of time
    missing: Items[str] = ()  # the steps that were not seen, as typed; a hit has none
    kind: str | None = None  # what the detector takes it for, such as "person" or "truck"
    bystanders: Items[Bystander] = ()
    others: Items[Other] = ()
    # What verification made its score from. See `Measurements`.
    measured: dict[str, Number] = field(default_factory=dict, hash=False)
    traits: dict[str, str] = field(default_factory=dict, compare=False, repr=False)  # `traits.py`
    learnt: Learnt | None = None
    verdict: Literal["keep", "reject"] | None = None  # of a review that its search was given
    # In a recording of several files:
    continued: bool = False  # it goes on from a tube of the file before
    counted_earlier: bool = False  # so does what it adds to a count: the event, or its subject
    # Where a review has made it longer, the span that was found. It has no box outside that.
    found_s: tuple[float, float] | None = field(default=None, compare=False)

    def is_hit(self, threshold: float) -> bool:
        if self.verdict:
            return self.verdict == "keep"
        return self.score >= threshold and not self.missing

    def is_together_with(self, other: "Tube") -> bool:
        """Whether both are in sight for over half of the shorter one."""
        shared_s = min(self.end, other.end) - max(self.start, other.start)
        return 2 * shared_s > min(self.end - self.start, other.end - other.start)

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2

    def part(self, start_s: float, end_s: float, boxes: tuple[TimedBox, ...]) -> "Tube":
        gaps = tuple(gap for gap in self.gaps if gap[0] < end_s and start_s < gap[1])
        steps = tuple(
            replace(step, start=max(step.start, start_s), end=min(step.end, end_s))
            for step in self.steps
            if step.start < end_s and start_s < step.end
        )
        bystanders = tuple(x for x in self.bystanders if x.start < end_s and start_s < x.end)
        part = replace(self, start=start_s, end=end_s, boxes=boxes)
        return replace(part, gaps=gaps, steps=steps, bystanders=bystanders)

    def of_other(self, other: Other) -> "Tube":
        return Tube(self.start, self.end, self.score, other.boxes, bystanders=self.bystanders)

    def shifted(self, by_s: float) -> "Tube":
        """Return it on another clock."""

        def moved(span: Any) -> Any:
            return replace(span, start=round(span.start + by_s, 3), end=round(span.end + by_s, 3))

        def later_boxes(boxes: Iterable[TimedBox]) -> tuple[TimedBox, ...]:
            return tuple(TimedBox(round(x.time + by_s, 3), x.box) for x in boxes)

        tube: Tube = replace(
            moved(self),
            boxes=later_boxes(self.boxes),
            others=tuple(Other(x.text, later_boxes(x.boxes)) for x in self.others),
            gaps=tuple((round(a + by_s, 3), round(b + by_s, 3)) for a, b in self.gaps),
            steps=tuple(map(moved, self.steps)),
            bystanders=tuple(map(moved, self.bystanders)),
        )
        return tube

    def between(self, start_s: float, end_s: float) -> "Tube":
        """Return it from one time to another. If it has no box there, the nearest is held."""
        start_s, end_s = round(start_s, 3), round(end_s, 3)
        held = TimedBox(start_s, tuple(self.boxes_at(start_s).round(1).tolist()))
        first, stop = self._table[0].searchsorted([start_s, end_s])
        return self.part(start_s, end_s, self.boxes[first:stop] or (held,))

    @property
    def boxed_s(self) -> tuple[float, float]:
        """The part of its span that its boxes are for. It may be empty."""
        start_s, end_s = self.found_s or (self.start, self.end)
        return max(start_s, self.start), min(end_s, self.end)

    def is_seen_at(self, time_s: float) -> bool:
        """Return False within a gap, or where a review has added time. No box is known there."""
        if self.found_s and not self.found_s[0] <= time_s + _ROUNDING_S < self.found_s[1]:
            return False
        return not any(a + _ROUNDING_S < time_s < b - _ROUNDING_S for a, b in self.gaps)

    @property
    def middle_seen(self) -> float:
        """The middle of the part that has boxes, or the nearest moment that shows the target."""
        return self.seen_near(sum(self.boxed_s) / 2)

    def seen_near(self, time_s: float) -> float:
        """Return the nearest time at which the target is seen, or else its middle."""
        ends_s = (end_s for gap in self.gaps for end_s in gap)
        near_s = time_s, *ends_s, self.boxed_s[0], self.boxed_s[1] - 2 * _ROUNDING_S
        seen_s = (t for t in near_s if self.start <= t < self.end and self.is_seen_at(t))
        return min(seen_s, key=lambda t: abs(t - time_s), default=self.middle)

    @cached_property
    def _table(self) -> NDArray[np.float64]:
        """[5, N]: a row of times, and then a row for each edge of the box."""
        return np.array([(timed.time, *timed.box) for timed in self.boxes], float).T.copy()

    def boxes_at(self, times_s: ArrayLike) -> NDArray[np.float64]:
        """Return boxes [..., 4]: interpolated between the known ones, and held beyond them."""
        known_s, *edges = self._table
        return np.stack([np.interp(np.asarray(times_s, float), known_s, e) for e in edges], -1)


def _check_tube(tube: Tube) -> Tube:
    if tube.end <= tube.start:
        raise ValueError(f"the span from {tube.start} to {tube.end} does not end after it starts")
    return replace(tube, boxes=tuple(sorted(tube.boxes, key=lambda timed: (timed.time, timed.box))))


CheckedTube = Annotated[Tube, AfterValidator(_check_tube)]


@dataclass(frozen=True)
class Timeline:
    """The best score of any box in each `step` seconds from `start`."""

    start: Number
    step: Number
    scores: tuple[Number, ...]


@dataclass(frozen=True)
class Count:
    """The answer to "how many"."""

    count: int
    possible: int = 0  # how many more there may be
    kinds: dict[str, int] = field(default_factory=dict, hash=False)  # of those that are counted


@dataclass(frozen=True)
class Longest:
    """The answer to "who longest"."""

    subject: int
    seconds: Number


@dataclass(frozen=True)
class Thresholds:
    found: Number  # a final score from which a tube is a hit
    possible: Number  # and from which a miss is worth checking
    needs_verifier: bool = False  # whether only a verified tube can be a hit

    @property
    def cap(self) -> float:
        """The most that a miss may score, so that no later filter by score can make it a hit."""
        return max(0.0, round(self.found - _UNDER_THRESHOLD, 4))

    def is_hit(self, tube: Tube) -> bool:
        return tube.is_hit(self.found) and (bool(tube.verdict) or self.allow(tube))

    def allow(self, tube: Tube) -> bool:
        """Whether it is a hit if its score is high enough."""
        was_hit = (tube.learnt.score_before if tube.learnt else tube.score) >= self.found
        return not tube.missing and (tube.verified or was_hit or not self.needs_verifier)


@dataclass(frozen=True)
class QueryResult:
    query: str
    tubes: tuple[CheckedTube, ...]  # best first; empty means "not found", unless it failed
    best_rejected: CheckedTube | None = None  # the closest miss, where nothing was found
    timeline: Timeline | None = None
    possible: Items[CheckedTube] = ()  # under the threshold, but worth checking; best first
    warnings: Items[str] = ()  # which parts of the query could not be honoured
    unexamined: int = 0  # how many candidates should have been verified, and were not
    plan: Plan | None = None  # how the query was read
    answer: Count | Longest | None = None  # if the query asks for one
    error: str | None = None  # why its search failed; its tubes are then only those found before
    # These two let a review rank the tubes anew.
    reserve: Items[CheckedTube] = ()  # further misses, which are not shown; best first
    thresholds: Thresholds | None = None

    @property
    def top(self) -> Tube | None:
        return self.tubes[0] if self.tubes else self.best_rejected

    @property
    def misses(self) -> tuple[Tube, ...]:
        """The possible tubes, or else the closest miss."""
        return self.possible or ((self.best_rejected,) if self.best_rejected else ())

    @property
    def candidates(self) -> tuple[Tube, ...]:
        return *self.tubes, *self.misses, *self.reserve

    def map_tubes(self, change: Callable[[Tube], Tube]) -> "QueryResult":
        return replace(
            self,
            tubes=tuple(map(change, self.tubes)),
            best_rejected=self.best_rejected and change(self.best_rejected),
            possible=tuple(map(change, self.possible)),
            reserve=tuple(map(change, self.reserve)),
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
    duration: Number  # seconds; in a partial result, as far as the file could be read
    sha256: str | None = None  # of the file; None for a stream
    track: int | None = None  # which of its video tracks, from 1, if it has several
    recorded_at: str | None = None  # the time of day at 0 s, in ISO 8601
    recorded_at_from: str | None = None  # "given", "name" or "creation_time"
    recording: str | None = None  # if it was searched with its neighbours: the first one's `sha256`


@dataclass(frozen=True)
class Examined:
    start: Number
    end: Number
    seconds: Number  # less than the span, if damage left gaps in it


@dataclass(frozen=True)
class Result:
    """The answers to some queries on one video."""

    video: Video
    status: Literal["complete", "partial"]
    results: tuple[QueryResult, ...]
    damage: str | None = None  # why the result is partial
    examined: Examined | None = None
    warnings: Items[str] = ()  # which parts of the video were not searched, or are in doubt
    gaps: Spans = ()  # when a camera was disconnected
    zones: Items[Points] = ()
    ignored: Items[Points] = ()
    thinned: Spans = ()  # when `--live` sampled less, to keep up

    def __post_init__(self) -> None:
        """Number the tubes, unless they have numbers, and give each its time of day."""
        tubes, began = [hit.tube for hit in self.numbered], self.video.recorded_at
        is_numbered = all(tube.number for tube in tubes)
        numbers = {id(t): t.number if is_numbered else n for n, t in enumerate(tubes, 1)}

        def stamped(tube: Tube) -> Tube:
            # `best_rejected` may be a copy of the first possible one.
            equals = (numbers[id(other)] for other in tubes if other == tube)
            number = numbers.get(id(tube)) or next(equals, None)
            return replace(tube, number=number, recorded_at=began and later(began, tube.start))

        object.__setattr__(self, "results", tuple(a.map_tubes(stamped) for a in self.results))

    @property
    def listed(self) -> list[Hit]:
        """All tubes in the order of their numbers: each query's hits, then each one's misses."""
        answers = list(enumerate(self.results))
        found = [Hit(n, a.query, tube) for n, a in answers for tube in a.tubes]
        return found + [Hit(n, a.query, tube) for n, a in answers for tube in a.misses]

    @property
    def numbered(self) -> list[Hit]:
        """Those, and then each query's reserve."""
        answers = enumerate(self.results)
        return self.listed + [Hit(n, a.query, tube) for n, a in answers for tube in a.reserve]

    def renumbered(self) -> "Result":
        """Return it with the numbers that it will have when it is saved and loaded."""
        blank = (x.map_tubes(lambda tube: replace(tube, number=None)) for x in self.results)
        return replace(self, results=tuple(blank))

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
    def failures(self) -> list[str]:
        """A line for each query whose search failed."""
        return [f'the search for "{a.query}" failed ({a.error})' for a in self.results if a.error]

    @property
    def has_only_failures(self) -> bool:
        return bool(self.failures) and all(a.error and not a.tubes for a in self.results)

    @property
    def shortfall(self) -> str:
        """Say why the result is partial, and how much was searched."""
        if self.damage == QUERY_FAILED:
            return "; ".join(self.failures)
        start_s, end_s = self.examined_s
        examined_s = self.examined.seconds if self.examined else end_s - start_s
        cause = STOPPED if self.damage == STOPPED else f"the video is damaged ({self.damage})"
        examined = f"{examined_s:.1f} s were examined, up to {end_s:.1f} s"
        return "; ".join([cause, examined, *self.failures])

    def shortfall_of(self, answer: QueryResult) -> str:
        """Say what one answer lacks, if anything. Another query's failure takes nothing from it."""
        return replace(self, results=(answer,)).shortfall if self.status == "partial" else ""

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
            return validated(cls, data)
        except MALFORMED as error:
            raise ArtstvgError(f"{path}: not an artstvg result: {explain(error)}") from error


def as_saved(value: Result | QueryResult | Tube) -> dict[str, Any]:
    """Convert to JSON values, without tubes' numbers and what a review has added.

    The numbers are saved apart, so that a query's answer does not depend on the other queries.
    """
    unsaved = "number", "note", "found_s"
    return asdict(value, dict_factory=lambda pairs: {k: v for k, v in pairs if k not in unsaved})


def make_tube(start: Any, end: Any, rows: Iterable[Sequence[Any]]) -> Tube:
    """Check a labelled event and make a tube of it. Each row is [time, x1, y1, x2, y2]."""
    boxes = [{"time": time_s, "box": box} for time_s, *box in rows]
    return validated(CheckedTube, {"start": start, "end": end, "score": 1, "boxes": boxes})
