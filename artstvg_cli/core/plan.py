"""What a query asks for. docs/output.md describes its JSON."""

from dataclasses import dataclass
from typing import Literal

CATEGORIES = "person", "animal", "vehicle", "object"
STEP_KINDS = (
    "fall", "sit-down", "stand-up", "lie-down", "bend", "enter", "leave", "start", "stop", "turn",
    "approach", "pick-up", "put-down", "open", "close", "activity",
)  # fmt: skip


@dataclass(frozen=True)
class Subject:
    """Something that should get a box. Its words are singular, and their typos are mended."""

    kind: str  # "police car"
    category: str  # one of `CATEGORIES`
    adjectives: tuple[str, ...] = ()  # "dark", "blue"
    attributes: tuple[str, ...] = ()  # "in a red jacket", "with a beard"
    ranks: tuple[str, ...] = ()  # "left", "tall": which of several like things is meant
    is_mass: bool = False  # it takes no "a", as "smoke" does not
    owner: "Subject | None" = None  # the man, in "the man's hat"


@dataclass(frozen=True)
class Relation:
    phrase: str  # "next to a van", "holding a box"
    thing: str = ""  # "a van"


@dataclass(frozen=True)
class Step:
    kind: str  # one of `STEP_KINDS`
    text: str  # as typed: "picks up the bag"
    phrase: str  # in the fixed form: "picking up a bag"
    thing: str = ""  # "a bag"
    is_brief: bool = False  # it is over in seconds, however long its subject stays
    is_alternative: bool = False  # it may happen in place of the step before it
    partner: Subject | None = None  # to whom it is done. `thing` is then something else, if any


@dataclass(frozen=True)
class Denial:
    """What the subject must not be. The phrase follows its noun, precedes it, or replaces it."""

    phrase: str  # "with a hat", "red", "a cat"
    form: Literal["after", "before", "instead"] = "after"
    # What the subject must not do at any time, as a query that asked for it would be read.
    steps: tuple[Step, ...] = ()


@dataclass(frozen=True)
class Duration:
    """How long a hit must last."""

    text: str  # as typed: "for more than 20 seconds"
    min_seconds: float = 0.0
    max_seconds: float | None = None

    def allows(self, length_s: float) -> bool:
        return self.min_seconds <= length_s <= (self.max_seconds or length_s)


@dataclass(frozen=True)
class Plan:
    query: str
    nouns: tuple[str, ...]  # each subject's head word, as typed; none if no subject is named
    subjects: tuple[Subject, ...]  # any of them will do
    scene: tuple[Relation, ...] = ()
    relations: tuple[Relation, ...] = ()
    steps: tuple[Step, ...] = ()  # in order of time
    travel: str | None = None  # "moving", "still", "left" or "right"
    denies: bool = False
    denials: tuple[Denial, ...] = ()
    asks: Literal["count", "longest"] | None = None
    counts_times: bool = False  # whether it asks "how many times"
    warnings: tuple[str, ...] = ()
    duration: Duration | None = None
    companions: tuple[Subject, ...] = ()  # who takes every step with the subject; one for each
