"""What the kinds that are changes share: where to take crops, and the spans around their peaks.

No picture shows "falls": one shows standing, and a later one lying. So such a kind names the states
before and after, in words for the appearance model, and a state of the box that changes with them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Array, moving_max, moving_mean, ramp, softmax
from artstvg_cli.core.pace import frames_in
from artstvg_cli.index.config import Framing
from artstvg_cli.steps.company import Reach
from artstvg_cli.steps.kind import (
    LOGITS_PER_COSINE,
    Action,
    Carried,
    Claim,
    Looks,
    Placer,
    Span,
    StepPhrases,
    Travel,
    Wording,
)
from artstvg_cli.steps.motion import STATE_FPS, Motion
from artstvg_cli.steps.rule import NOTHING_LOGIT, Rule, States, rule_logits, side_means
from artstvg_cli.steps.sampling import BODY, nearest

POSTURE_RISE = 0.55  # what one whole step does to the chance of a posture
_CROPS_PER_DURATION = 3
_SETTLING_S = 0.5  # a state is asked about this long before or after its change
_SIDE_S = 2.0  # on each side of a change, the subject must be clear within this long,
_MIN_SEEN_S = 0.3  # and for this long
_MIN_PEAK_LOGIT = -3.0  # a lower peak is not even a near miss
_EDGE_SHARE = 0.6  # a span ends where its logit has fallen to this share of its peak's height
_HELD_SHARE = 0.5  # a posture is held until it is this far back toward what it was
_RELEASE_S = 0.5
_PAUSE_SIZES_PER_S = 0.1, 0.3  # it has clearly paused, and it clearly goes on


@dataclass(frozen=True)
class Change:
    """A family's kinds of change add `crop_times` and `states` to this."""

    rule: Rule
    wording: Wording = field(default_factory=Wording)
    is_backwards: bool = False  # it undoes another kind, as leaving undoes entering
    action: Action | None = None
    reach: Reach | None = None

    framing: ClassVar[Framing] = BODY
    is_lasting: ClassVar[bool] = False
    is_subtle: ClassVar[bool] = False
    has_goal: ClassVar[bool] = False

    def part_shown(self, box: Array) -> Array:
        return box

    def spans(self, states: States, motion: Motion, place: Placer) -> list[Span]:
        return change_spans(motion.time_s, place(states, self.rule), states, self.rule)

    def clip_times(self, span: Span, motion: Motion) -> list[float]:
        return [span.peak_s]

    def watched(self, span: Span, motion: Motion, times_s: Array, logits: Array) -> list[Span]:
        return [span._replace(action=float(logits.max()))]

    def checks(
        self, step: StepPhrases, span: Span, states: States, motion: Motion
    ) -> Sequence[Claim | Carried]:
        claim = step.wording.claim
        return [Claim(claim, *self.settled_times_s(span, motion))] if claim else []

    def usable_s(self, motion: Motion) -> Array:
        """Return the times of the samples that can show its states."""
        return motion.clear_s

    def settled_times_s(self, span: Span, motion: Motion) -> tuple[float, float]:
        """Return the times of two usable samples: just after the change, and just before it.

        They are swapped if it `is_backwards`, so the first always shows the state that is claimed.
        """
        clear_s = self.usable_s(motion)

        def settled_s(its_side_s: Array, time_s: float) -> float:
            return nearest(its_side_s if len(its_side_s) else motion.sampled_s, time_s)

        before_s = settled_s(clear_s[clear_s < span.peak_s], span.start_s - _SETTLING_S)
        after_s = settled_s(clear_s[clear_s > span.peak_s], span.end_s + _SETTLING_S)
        return (before_s, after_s) if self.is_backwards else (after_s, before_s)

    def travel(self, span: Span, states: States, motion: Motion) -> Travel | None:
        return None

    def times_around(
        self, could_be: NDArray[np.bool_], motion: Motion, apart_s: float | None = None
    ) -> list[float]:
        """Choose samples in the frames [T] where it could be happening, and beside them."""
        sampled_s = self.usable_s(motion)
        is_near = moving_max(could_be.astype(float), self.rule.frames)
        stride = frames_in(apart_s or self.rule.duration_s / _CROPS_PER_DURATION, motion.fps)
        is_due = np.floor(sampled_s * motion.fps + 0.01) % stride == 0
        return [*sampled_s[is_due & (np.interp(sampled_s, motion.time_s, is_near) > 0)].tolist()]


def seen_either_side(motion: Motion) -> Array:
    """[T] from 0 to 1: whether the subject is there, and is clear just before and just after."""
    frames = frames_in(_SIDE_S, STATE_FPS)
    before, after = side_means(motion.is_clear.astype(float), frames, "constant")
    least_s = np.minimum(before, after) * frames / STATE_FPS
    return ramp(least_s, (0, _MIN_SEEN_S)) * motion.is_there


def pauses_within(motion: Motion, reach_s: float) -> Array:
    """[T] from 0 to 1: whether the subject is at rest this near in time, or the camera moves."""
    is_hurrying = ramp(motion.speed, _PAUSE_SIZES_PER_S) * motion.is_steady
    return moving_max((1 - is_hurrying) * motion.is_there, frames_in(reach_s, STATE_FPS))


def chance_of_after(step: StepPhrases, motion: Motion, looks: Looks) -> Array:
    """[T]: the chance that the crops show one of the states after, and none of those before."""
    chances = softmax(LOGITS_PER_COSINE * looks.states)  # [N, S]
    return looks.along(motion, chances[:, len(step.wording.before) :].sum(1))


def change_spans(time_s: Array, logits: Array, states: States, rule: Rule) -> list[Span]:
    """Return a span around each peak that is not the shoulder of a higher one, in order of time.

    `logits` place the spans. How sure each is comes from the rule, which has fewer false alarms.
    """
    by_rule = rule_logits(states, rule)
    spans, is_taken, frame = [], np.zeros(len(logits), bool), np.arange(len(logits))
    higher = list[int]()  # the peaks of those spans
    padded = np.pad(logits, 1, constant_values=-np.inf)
    peaks = frame[(logits > _MIN_PEAK_LOGIT) & (logits >= padded[2:]) & (logits > padded[:-2])]
    for peak in peaks[np.argsort(-logits[peaks], kind="stable")].tolist():
        level = NOTHING_LOGIT + _EDGE_SHARE * (logits[peak] - NOTHING_LOGIT)
        first, last = (_edge(logits, peak, level, step, is_taken) for step in (-1, 1))
        if first is None or last is None or any(_is_same(peak, x, logits, rule) for x in higher):
            continue
        higher.append(peak)
        logit = by_rule[int(first) : int(last) + 2].max()
        if rule.is_held:
            next_taken = int(last) + int(np.append(is_taken[int(last) :], True).argmax())
            last = min(_released(states, rule, first, last), max(last, next_taken - 1))
        is_taken[int(first) : int(last) + 2] = True
        start_s, end_s = np.interp([first, last], frame, time_s)
        spans.append(Span(start_s, end_s, time_s[peak], logit))
    return _widened(sorted(spans), rule, time_s[0], time_s[-1] + 1 / STATE_FPS)


def _is_same(peak: int, other: int, logits: Array, rule: Rule) -> bool:
    """Whether two peaks are phases of one change: it cannot be done again until it is undone."""
    first, last = sorted((peak, other))
    is_near = (last - first) / STATE_FPS < rule.duration_s + sum(rule.margin_s)
    return is_near and not rule.is_either_way and bool(logits[first:last].min() >= NOTHING_LOGIT)


def _widened(spans: list[Span], rule: Rule, first_s: float, last_s: float) -> list[Span]:
    """Give each span its rule's duration and margins, as far as its neighbours leave room."""
    limits_s = [first_s, *((a.end_s + b.start_s) / 2 for a, b in pairwise(spans)), last_s]
    widened = []
    for span, (earliest_s, latest_s) in zip(spans, pairwise(limits_s), strict=False):
        pad_s = max(0, rule.duration_s - (span.end_s - span.start_s)) / 2
        start_s = max(earliest_s, span.start_s - pad_s - rule.margin_s[0])
        end_s = min(latest_s, span.end_s + pad_s + rule.margin_s[1])
        widened.append(span._replace(start_s=start_s, end_s=end_s))
    return widened


def _edge(logits: Array, peak: int, level: float, step: int, is_taken: Array) -> float | None:
    """Return where the logits cross this level, or None if they reach another span first."""
    at = peak
    while not is_taken[at]:
        if not 0 <= at + step < len(logits):
            return at
        if logits[at + step] < level:
            return float(at + step * (logits[at] - level) / (logits[at] - logits[at + step]))
        at += step
    return None


def _released(states: States, rule: Rule, first: float, last: float) -> float:
    """Return the frame at which the state after is given up."""
    posture = moving_mean(rule.weights[0] * states.geometry + rule.weights[1] * states.look, 1)
    before, after = posture[int(first)], posture[int(first) : int(last) + 2].max()
    at, level = int(last), after - _HELD_SHARE * (after - before)
    while at + 1 < len(posture) and posture[at + 1] > level and states.possible[at + 1]:
        at += 1
    return min(at + frames_in(_RELEASE_S, STATE_FPS), len(posture) - 1)
