"""What two do together: shake hands, hug, fight, hand something over, or chase each other."""

import re
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from artstvg_cli.core.arrays import Array, moving_max, ramp, true_runs
from artstvg_cli.core.boxes import box_centre, box_size
from artstvg_cli.core.pace import frames_in
from artstvg_cli.core.plan import Plan, Step, Subject
from artstvg_cli.steps.change import Change
from artstvg_cli.steps.company import IN_SIGHT_LENGTHS, TOUCHING_LENGTHS, Reach
from artstvg_cli.steps.kind import (
    CLAUSE_AS_CLAIM,
    CLIP_S,
    Action,
    Carried,
    Claim,
    Kind,
    Looks,
    Placer,
    Span,
    StepPhrases,
    Travel,
)
from artstvg_cli.steps.lasting import Lasting, Movement
from artstvg_cli.steps.motion import STATE_FPS, Motion, smooth
from artstvg_cli.steps.rule import Rule, States
from artstvg_cli.steps.sampling import nearest

_PAUSE_SIZES_PER_S, _PAUSE_S = (0.4, 0.8), 1.0  # it has paused, and it goes on; this near in time
_STRIDE_S = CLIP_S / 2
_MAX_SAMPLE_GAP_S = 0.6  # with fewer frames a blow falls between two, so no clip is watched
_UNWATCHED_LOGIT = -2.0  # that two people stand close is no evidence of what they do
_RARITY_LOGITS = 1.0  # people who meet do these things less often than in the head's training
_HANDING_LOGIT = 2.0  # the thing itself must then be seen to change hands
_RECOIL_LENGTHS = 0.1, 0.4  # how much further one gives way than the other: a little, and clearly
_AHEAD_COSINE = 0.0, 0.5  # between a subject's heading and the way to its partner
_STEADY_HEADING_SIZES_PER_S = 0.1, 0.3

# Each is matched with a step's phrase, and names the action head's classes.
_MUTUAL = {
    r"shaking (\w+ )*hands?|handshak": ("handshake",),
    r"hugging|embracing|cuddling|hugged|embraced": ("hug",),
    r"fighting|brawling|scuffling|attacking|attacked|assaulting": ("kick", "punch", "push"),
}
_BLOWS = {
    r"kicking|kicked": ("kick",),
    r"punching|punched|(throwing|landing) (a )?punch": ("punch",),
    r"pushing|pushed|shoving|shoved": ("push",),
    r"hitting|striking|slapping": ("kick", "punch"),
}
_NO_THINGS = "", "hands", "each other", "one another", "a punch"
_HANDING = r"handing|giving|passing"
_PURSUIT = r"chasing|chased|following|followed|pursuing|pursued|(running|walking) (after|behind)"


@dataclass(frozen=True)
class Meeting(Change):
    """Its cheap sign is that the two are within touch, and pause. The clips say what they do."""

    recoil: int = 0  # who gives way: 1 for the partner, -1 for the subject, and 0 for either

    is_subtle: ClassVar[bool] = True

    def crop_times(self, step: StepPhrases, motion: Motion) -> list[float]:
        return []

    def states(self, step: StepPhrases, motion: Motion, looks: Looks) -> States:
        is_slow = (1 - ramp(motion.speed, _PAUSE_SIZES_PER_S)) * motion.is_there
        pauses = moving_max(is_slow, frames_in(_PAUSE_S, STATE_FPS))
        return States(0 * pauses, 0 * pauses, 0 * pauses, pauses * motion.active * motion.is_there)

    def spans(self, states: States, motion: Motion, place: Placer) -> list[Span]:
        logit = _UNWATCHED_LOGIT if self.action else _HANDING_LOGIT
        edges_s = (motion.time_s[run][[0, -1]] for run in true_runs(states.possible > 0.5))
        return [
            _within(motion, a, b + 1 / STATE_FPS, (a + b) / 2, logit) for a, b in edges_s if b > a
        ]

    def clip_times(self, span: Span, motion: Motion) -> list[float]:
        is_sparse = np.diff(motion.sampled_s).min(initial=np.inf) > _MAX_SAMPLE_GAP_S
        return [] if is_sparse else strides_in(span)

    def watched(self, span: Span, motion: Motion, times_s: Array, logits: Array) -> list[Span]:
        """It lasts for as long as the clips show it. If none does, the best is a near miss."""
        spans = []
        for run in true_runs((logits > 0) | (logits == logits.max())):
            (first_s, last_s), best = times_s[run][[0, -1]], logits[run].argmax()
            peak_s, logit = times_s[run][best], float(logits[run][best])
            span_s = first_s - CLIP_S / 2, last_s + CLIP_S / 2
            seen = _within(motion, *span_s, peak_s, logit - _RARITY_LOGITS)
            spans.append(seen._replace(action=logit))
        return spans

    def checks(
        self, step: StepPhrases, span: Span, states: States, motion: Motion
    ) -> list[Claim | Carried]:
        sampled_s = motion.sampled_s
        peak_s, thing = nearest(sampled_s, span.peak_s), step.wording.thing
        before_s, after_s = nearest(sampled_s, span.start_s), nearest(sampled_s, span.end_s)
        handed = (
            Carried(thing, before_s, (before_s,)),
            Carried(thing, after_s, (after_s,), is_by_partner=True),
        )
        return [Claim(step.wording.claim, peak_s), *(handed if thing else ())]

    def travel(self, span: Span, states: States, motion: Motion) -> Travel | None:
        """Of two people, the one who is struck or pushed gives way."""
        company = motion.company
        if not (self.recoil and company and span.members):
            return None
        times_s = [span.start_s, span.end_s]
        own = motion.stay.boxes_at(times_s)
        other = company.tube_of(span.members[0], *times_s).boxes_at(times_s)  # [2, 4]
        toward = np.sign(box_centre(other - own)[0, 0])
        # Both move toward the partner's side if it is the partner who gives way.
        onward = toward * np.diff(box_centre(own + other)[:, 0])[0] / box_size(own).max()
        text = "giving way" if self.recoil < 0 else "the other giving way"
        return Travel(text, float(ramp(-self.recoil * onward, _RECOIL_LENGTHS)))


def strides_in(span: Span) -> list[float]:
    """Return the middles of the clips that cover a span.

    They lie on one grid, so that both participants' stays, and all queries, ask for the same clips.
    """
    first_s, last_s = span.start_s + _STRIDE_S / 2, span.end_s - _STRIDE_S / 2
    first, last = (
        round(x / _STRIDE_S) for x in (min(first_s, span.peak_s), max(last_s, span.peak_s))
    )
    return [number * _STRIDE_S for number in range(first, last + 1)]


def _within(motion: Motion, start_s: float, end_s: float, peak_s: float, logit: float) -> Span:
    start_s, end_s, peak_s = np.clip([start_s, end_s, peak_s], motion.stay.start, motion.stay.end)
    return Span(start_s, end_s, peak_s, logit)


def _pursuing(motion: Motion, sign: int) -> Array:
    """Whoever chases moves toward the other, and whoever is chased moves away."""
    if not motion.company:
        return np.zeros(len(motion.time_s))
    toward = motion.of_sightings(motion.company.toward(Reach(IN_SIGHT_LENGTHS)))
    speed = np.linalg.norm(motion.velocity, axis=1)
    cosine = sign * (toward * motion.velocity).sum(1) / (speed + 1e-9)
    return smooth(ramp(cosine, _AHEAD_COSINE) * ramp(speed, _STEADY_HEADING_SIZES_PER_S))


KINDS: dict[str, Change] = {}


def kind_of(step: Step, who: Subject, plan: Plan) -> Kind | None:
    if step.kind != "activity":
        return None

    def says(pattern: str) -> bool:
        return bool(re.search(rf"(^|^being | and )({pattern})", step.phrase))

    sign = -1 if step.phrase.startswith("being ") else 1
    if step.partner and says(_PURSUIT):
        text = "moving toward the other" if sign > 0 else "moving away from the other"
        return Lasting(Movement(text, partial(_pursuing, sign=sign)), reach=Reach(IN_SIGHT_LENGTHS))
    everyone = who, *plan.companions, step.partner or who
    if any(one.category != "person" for one in everyone):
        return None
    if step.partner and step.thing and says(_HANDING):
        return Meeting(
            Rule(), CLAUSE_AS_CLAIM._replace(thing="{thing}"), reach=Reach(TOUCHING_LENGTHS)
        )
    # "Pushing a pram" and "hugging a pillow" are done to a thing. "Fighting in a car park" is not.
    has_thing = step.thing not in _NO_THINGS and f"ing {step.thing}" in step.phrase
    is_named = bool(step.partner or plan.companions or sign < 0)
    may_be_blow = is_named or step.thing in _NO_THINGS  # and not "pushing through the crowd"
    for pattern, names in () if has_thing else (_MUTUAL | _BLOWS).items():
        if says(pattern) and (pattern in _MUTUAL or may_be_blow):
            return Meeting(
                Rule(),
                CLAUSE_AS_CLAIM,
                action=Action(names, "group"),
                reach=Reach(TOUCHING_LENGTHS, pattern in _BLOWS and not is_named),
                recoil=sign * (pattern in _BLOWS and not plan.companions),
            )
    return None
