"""What the kinds that last share: they go on while their clause and their movement fit.

The subject and the place are there all along, and make up most of a crop's match with the clause.
So the match with the subject alone is subtracted. What is left rises during the activity.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from typing import ClassVar, NamedTuple

import numpy as np

from artstvg_cli.core.arrays import Array, moving_max, moving_mean, true_runs
from artstvg_cli.core.pace import frames_in
from artstvg_cli.core.results import Tube
from artstvg_cli.index.config import Framing
from artstvg_cli.steps.company import Reach
from artstvg_cli.steps.kind import (
    CLAUSE_AS_CLAIM,
    Action,
    Claim,
    Looks,
    Placer,
    Span,
    StepPhrases,
    Travel,
    Wording,
)
from artstvg_cli.steps.motion import STATE_FPS, Motion
from artstvg_cli.steps.rule import LOGITS_PER_STEP, NOTHING_LOGIT, States
from artstvg_cli.steps.sampling import BODY, crop_times, nearest

_MIN_STAY_S = 5.5  # a shorter stay is taken whole
_STRETCH_S = 40.0  # a shorter stay gets as many crops as one of this long
_USUAL_QUANTILE = 0.25
_LEVEL = 0.5  # of the way from the usual up to the peak
# In cosine: a smaller rise is noise. A query that names a brief action is sure to have one.
_MIN_RISE = 0.05
_MIN_BRIEF_RISE = 0.02
_MIN_ACTIVITY_S = 2.8  # about the shortest span that people mark for an activity
_MAX_PAUSE_S = 1.5  # an activity goes on through a shorter pause, or up to a stay's nearby end
_MOVEMENT_QUANTILE = 0.75  # a subject that moves may also pause
_MOVEMENT_STATE = 0.1, 0.45  # it clearly does not move as was asked, and it may well


class Movement(NamedTuple):
    text: str  # for a hit's evidence
    state: Callable[[Motion], Array]  # [T] from 0 to 1
    is_travel: bool = True  # whether it says where the subject goes, which no one picture shows
    least_s: float = 0.0  # a shorter stretch of it does not count


@dataclass(frozen=True)
class Lasting:
    movement: Movement | None = None  # what the box must do meanwhile
    has_goal: bool = False
    reach: Reach | None = None
    wording: Wording = CLAUSE_AS_CLAIM

    action: ClassVar[Action | None] = None
    crops_per_s: ClassVar[float] = 0.5  # at most
    framing: ClassVar[Framing] = BODY
    is_lasting: ClassVar[bool] = True
    is_subtle: ClassVar[bool] = True

    def crop_times(self, step: StepPhrases, motion: Motion) -> list[float]:
        stay = motion.stay
        is_short = stay.end - stay.start < _MIN_STAY_S
        if step.clause == step.baseline or (is_short and not step.wording.claim):
            return []
        busy_s = motion.is_there.sum() / STATE_FPS
        limit = round(self.crops_per_s * _STRETCH_S) * math.ceil(busy_s / _STRETCH_S or 1)
        times_s = crop_times(stay, limit, motion.fps)
        # A crop is like the last one if nothing has moved since.
        moved = np.interp(times_s, motion.time_s, np.cumsum(motion.is_active))
        is_new = np.diff(moved, prepend=-1) > 0
        return [*compress(times_s, is_new | np.append(is_new[1:], True))]

    def part_shown(self, box: Array) -> Array:
        return box

    def doing(self, step: StepPhrases, looks: Looks) -> Array:
        """[N] from 0 to 1: whether each crop shows it."""
        return activity_state(looks.clause, looks.baseline, bool(step.step and step.step.is_brief))

    def states(self, step: StepPhrases, motion: Motion, looks: Looks) -> States:
        look, geometry = np.ones((2, len(motion.time_s)))
        if len(looks.time_s):
            look = looks.along(motion, self.doing(step, looks))
        if self.movement:
            geometry = self.movement.state(motion)
        if (is_rough := motion.is_there & motion.is_known & ~motion.is_steady).any():
            # A moving camera leaves speeds good enough to say whether, but not when.
            geometry[is_rough] = np.quantile(geometry[is_rough], _MOVEMENT_QUANTILE)
        geometry = np.where(motion.is_known, geometry, 1)
        match = looks.along(motion, looks.clause - looks.baseline)
        return States(geometry, look, match, motion.is_there.astype(float))

    def spans(self, states: States, motion: Motion, place: Placer) -> list[Span]:
        evidence = np.minimum(states.look, moving_mean(states.geometry, 2)) * states.possible
        if self.movement and self.movement.least_s:
            radius = frames_in(self.movement.least_s / 2, STATE_FPS)
            evidence = moving_max(-moving_max(-evidence, radius), radius)  # drops narrow peaks
        logits = NOTHING_LOGIT + LOGITS_PER_STEP * evidence
        return activity_spans(motion.time_s, logits, motion.stay)

    def clip_times(self, span: Span, motion: Motion) -> list[float]:
        return []

    def watched(self, span: Span, motion: Motion, times_s: Array, logits: Array) -> list[Span]:
        return [span]

    def checks(self, step: StepPhrases, span: Span, states: States, motion: Motion) -> list[Claim]:
        if not step.wording.claim:
            return []
        at = motion.frames_of(span.start_s, span.end_s)
        best_s = motion.time_s[at][states.match[at].argmax()]
        return [Claim(step.wording.claim, nearest(motion.sampled_s, best_s))]

    def travel(self, span: Span, states: States, motion: Motion) -> Travel | None:
        if not self.movement:
            return None
        at = motion.frames_of(span.start_s, span.end_s)
        if not (is_known := motion.is_known[at] & motion.is_there[at]).any():
            return Travel(self.movement.text, None)
        state = np.quantile(states.geometry[at][is_known], _MOVEMENT_QUANTILE)
        return Travel(self.movement.text, float(np.interp(state, _MOVEMENT_STATE, (1, 0))))


def movement_of(step: StepPhrases) -> Movement | None:
    return step.kind.movement if isinstance(step.kind, Lasting) else None


def with_neighbours(values: Array) -> Array:
    """Smooth a value for each crop [N], so that one odd crop makes no activity."""
    return np.convolve(np.pad(values, 1, "edge"), np.array([1, 2, 1]) / 4, "valid")


def activity_state(clause: Array, baseline: Array, is_brief: bool) -> Array:
    """From the cosines [N] of a stay's crops to a state [N], which is 1 in the activity.

    If the match never rises clearly, the subject does it all along, or else not at all.
    """
    lead, all_along = clause - baseline, np.ones(len(clause))
    smooth = with_neighbours(lead)
    usual = np.quantile(smooth, _USUAL_QUANTILE)
    state = (smooth - usual) / max(smooth.max() - usual, 1e-6)
    is_in = state > _LEVEL
    if is_in.all() or not is_in.any():
        return all_along
    # Where the subject is merely hidden or blurred, both matches fall together.
    risen, clearer = (x[is_in].mean() - x[~is_in].mean() for x in (lead, baseline))
    is_clear = risen - max(0, clearer) >= (_MIN_BRIEF_RISE if is_brief else _MIN_RISE)
    return np.asarray(state) if is_clear else all_along


def activity_spans(time_s: Array, logits: Array, stay: Tube) -> list[Span]:
    """Return the spans in which the logit is above zero, or else the whole stay."""
    edges_s = np.concatenate([[stay.start], (time_s[1:] + time_s[:-1]) / 2, [stay.end]])
    joined: list[list[float]] = []
    for run in true_runs(logits > 0):
        start_s, end_s = edges_s[run.start], edges_s[run.stop]
        pad_s = max(0, _MIN_ACTIVITY_S - (end_s - start_s)) / 2
        if joined and start_s - pad_s - joined[-1][1] < _MAX_PAUSE_S:
            joined[-1][1] = end_s + pad_s
        else:
            joined.append([start_s - pad_s, end_s + pad_s])
    spans = []
    for start_s, end_s in joined or [[stay.start, stay.end]]:
        start_s = stay.start if start_s < stay.start + _MAX_PAUSE_S else start_s
        end_s = stay.end if end_s > stay.end - _MAX_PAUSE_S else end_s
        spans.append(Span(start_s, end_s, (start_s + end_s) / 2, -NOTHING_LOGIT))
    return spans
