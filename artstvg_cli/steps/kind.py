"""The protocol that every kind of step follows, and the values that pass through it.

A kind says how a step is worded for the frozen models, which crops of a stay it needs, and how
those and the stay's motion give a logit for each moment. The kinds are in `families/`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

import numpy as np

from artstvg_cli.core.arrays import Array
from artstvg_cli.core.plan import Step
from artstvg_cli.index.config import Framing
from artstvg_cli.steps.company import Reach
from artstvg_cli.steps.motion import Motion
from artstvg_cli.steps.rule import Rule, States

State = tuple[str, ...]  # several wordings of one state
Placer = Callable[[States, Rule], Array]  # gives the logits [T] that place a change in time
LOGITS_PER_COSINE = 100.0  # about what the appearance model was trained with
CLIP_S = 2.5  # the length of a clip that the video model sees
ClipView = Literal["body", "group"]


class Action(NamedTuple):
    """What the video model should see of a step."""

    names: tuple[str, ...]  # any of these classes of the action head will do
    view: ClipView = "body"
    # In place of the classes: from the directions [T, D] of one span's clips to their logits [T].
    likeness: Callable[[Array], Array] | None = None


class Wording(NamedTuple):
    """In a kind's own, `{who}` is "a person", `{thing}` "a door", `{noun}` "door", and `{doing}`
    the step's clause. In a query's step they are filled in.
    """

    before: tuple[State, ...] = ()  # for the appearance model: any of these may hold before,
    after: tuple[State, ...] = ()  # and any of these after
    claim: str = ""  # for the verifier: what holds on one side of a change, and not on the other
    thing: str = ""  # for the detector: what is picked up or put down


CLAUSE_AS_CLAIM = Wording(claim="{who} {doing}")


class Looks(NamedTuple):
    """The cosines of N crops of a stay to a step's phrases."""

    time_s: Array  # [N] rising
    clause: Array  # [N]
    baseline: Array  # [N]
    states: Array  # [N, S] those before, and then those after

    def along(self, motion: Motion, values: Array) -> Array:
        """From a value for each crop to one for each of the motion's frames."""
        if not len(values):
            return np.zeros(len(motion.time_s))
        return np.interp(motion.time_s, self.time_s, values)


class Span(NamedTuple):
    start_s: float
    end_s: float
    peak_s: float  # when the change is at its height; the middle of an activity
    logit: float
    action: float | None = None  # the action head's logit, if a clip of it was watched
    members: tuple[int, ...] = ()  # the visits that take part in it, besides the subject
    motion: str = ""  # its trait of that name, if a clip of it was watched


class Claim(NamedTuple):
    """What the verifier should see. It leans to yes, so it is also asked where it should not."""

    text: str
    time_s: float
    contrast_s: float | None = None  # when it should not hold


class Carried(NamedTuple):
    """A thing that the detector should see at rest on one side of a step, and held on the other."""

    text: str
    time_s: float  # when it is taken, or let go
    held_s: tuple[float, ...]  # when it should be in hand, the nearest to `time_s` first
    rest_s: tuple[float, ...] = ()  # likewise, at rest
    is_steady: bool = False  # whether the camera is still meanwhile
    is_by_partner: bool = False  # whether the hands are the partner's, and not the subject's

    @property
    def times_s(self) -> tuple[float, ...]:
        """The times of the frames in which it is looked for."""
        return *self.held_s, *self.rest_s


class Travel(NamedTuple):
    """How a subject moves in a step that needs some movement, or none."""

    text: str  # what was needed: "moving left"
    wrong: float | None  # from 0 to 1: how clearly it moves otherwise; None if that is not known


class Kind(Protocol):
    @property
    def wording(self) -> Wording: ...

    @property
    def framing(self) -> Framing:
        """How its crops are cut."""

    @property
    def is_lasting(self) -> bool:
        """Whether it is no change, but lasts while its clause and its movement fit."""

    @property
    def is_subtle(self) -> bool:
        """Whether it is often too small to see, so that a long sentence may do without it."""

    @property
    def has_goal(self) -> bool:
        """Whether it needs `Motion.beside`, for the thing that its step names."""

    @property
    def action(self) -> Action | None:
        """It is None if clips of it would tell nothing."""

    @property
    def reach(self) -> Reach | None:
        """It is None unless the step itself needs a partner."""

    def crop_times(self, step: "StepPhrases", motion: Motion) -> list[float]:
        """Choose the samples whose crops it needs."""

    def part_shown(self, box: Array) -> Array:
        """From the subject's box [4] to the part of it that those crops are cut around."""

    def states(self, step: "StepPhrases", motion: Motion, looks: Looks) -> States: ...

    def spans(self, states: States, motion: Motion, place: Placer) -> list[Span]:
        """Return where it may happen, in order of time, each with its logit."""

    def clip_times(self, span: Span, motion: Motion) -> list[float]:
        """Choose the middles of the clips that would show its `action`."""

    def watched(self, span: Span, motion: Motion, times_s: Array, logits: Array) -> list[Span]:
        """Return what becomes of a span, given the action head's logit for each of its clips."""

    def checks(
        self, step: "StepPhrases", span: Span, states: States, motion: Motion
    ) -> Sequence[Claim | Carried]:
        """Say what verification should see of it, and in which samples."""

    def travel(self, span: Span, states: States, motion: Motion) -> Travel | None: ...


@dataclass(frozen=True)
class StepPhrases:
    """One step of a query, in our own words."""

    # As it was typed; None for what holds of a subject with no step: "parked", "holding a box".
    step: Step | None = field(compare=False)
    kind: Kind
    clause: str  # "a man opening a door"
    baseline: str = ""  # "a man": the clause's match is measured against this
    wording: Wording = field(default_factory=Wording)
    may_be_missed: bool = False  # it is hard to see, and its long sentence can do without it
    reach: Reach | None = None  # if the query's further participants take part in it

    @property
    def prompts(self) -> tuple[str, ...]:
        """All that the appearance model has to embed."""
        states = (x for state in (*self.wording.before, *self.wording.after) for x in state)
        return self.clause, self.baseline, *states
