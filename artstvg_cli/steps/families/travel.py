"""Travel: starting, stopping and turning, and the activities in which a subject goes somewhere."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from artstvg_cli.core.arrays import Array, moving_mean, ramp
from artstvg_cli.core.pace import frames_in
from artstvg_cli.core.plan import Plan, Step, Subject
from artstvg_cli.steps.change import POSTURE_RISE, Change, chance_of_after, seen_either_side
from artstvg_cli.steps.families import presence, together
from artstvg_cli.steps.kind import Kind, Looks, StepPhrases, Wording
from artstvg_cli.steps.lasting import Lasting, Movement
from artstvg_cli.steps.motion import SMOOTHING_S, STATE_FPS, Motion, carried_over, smooth
from artstvg_cli.steps.rule import Rule, States

_MOVING_RISE = 0.6  # what a start does to `Motion.moving`
# Each pair is where a state begins to hold, and where it clearly does.
_SIDEWAYS_SIZES_PER_S = 0.02, 0.12
_GROWING_PER_S = 0.0, 0.06
_LEAVING_PER_S = -0.02, -0.1  # of nearness to the thing that it should approach
_TURNING_SIZES_PER_S = 0.1, 0.3  # a slower box has no heading
_RUNNING_SIZES_PER_S = 1.0, 3.0
_STAYING_SIZES_PER_S = 0.6, 0.2  # someone who stands may sway, or take a step
_MIN_STANDING_S = 3.0  # less is a pause in a walk
_SHARE_OF_FASTEST = 0.4, 0.8
_UNSURE = 0.45  # just too little for a span of its own, and too much to rule the subject out

_FRONT = "{who} facing the camera", "{who} seen from the front"
_BACK = "{who} facing away from the camera", "{who} seen from behind"
_STAYING_VERBS = {"standing", "waiting", "queuing"}
_RUNNING_VERBS = {"running", "jogging", "sprinting", "galloping"}
_TRAVELLING_VERBS = _RUNNING_VERBS | {
    "walking", "strolling", "marching", "rushing", "hurrying", "wandering", "pacing", "limping",
    "crawling", "crossing", "chasing", "following", "passing", "riding", "cycling", "driving",
    "skating", "skateboarding", "skiing", "surfing", "swimming", "flying", "trotting", "racing",
    "speeding", "sailing",
}  # fmt: skip


@dataclass(frozen=True)
class Start(Change):
    def crop_times(self, step: StepPhrases, motion: Motion) -> list[float]:
        return []

    def states(self, step: StepPhrases, motion: Motion, looks: Looks) -> States:
        is_measured = motion.speed_is_clear()
        state = carried_over(motion.moving, is_measured) / _MOVING_RISE
        possible = seen_either_side(motion) * motion.is_known * is_measured.any()
        return States(-state if self.is_backwards else state, 0 * state, 0 * state, possible)


@dataclass(frozen=True)
class Turn(Change):
    is_subtle: ClassVar[bool] = True

    def crop_times(self, step: StepPhrases, motion: Motion) -> list[float]:
        return self.times_around(motion.is_active, motion)

    def states(self, step: StepPhrases, motion: Motion, looks: Looks) -> States:
        look = chance_of_after(step, motion, looks) / POSTURE_RISE
        return States(_heading(motion), look, 0 * look, seen_either_side(motion))


def _heading(motion: Motion) -> Array:
    """In right angles, counted on from the stay's start."""
    speed = np.linalg.norm(motion.velocity, axis=1)
    is_under_way = speed > _TURNING_SIZES_PER_S[0]
    if is_under_way.sum() < 2:
        return np.zeros(len(speed))
    x, y = motion.velocity[is_under_way].T
    sureness = ramp((moving_mean(speed, 2) * motion.is_steady)[is_under_way], _TURNING_SIZES_PER_S)
    turned = np.cumsum(np.diff(angle := np.unwrap(np.arctan2(y, x)), prepend=angle[0]) * sureness)
    return np.asarray(np.interp(motion.time_s, motion.time_s[is_under_way], turned / (np.pi / 2)))


def _travelling(motion: Motion) -> Array:
    """A runner may be on a treadmill, or be followed by the camera, but is no photograph."""
    return np.maximum(smooth(motion.moving), _UNSURE * motion.active)


def _running(motion: Motion) -> Array:
    """Someone who walks and then runs is running only in the faster part."""
    speed = smooth(motion.speed)
    fastest = speed[motion.is_there].max(initial=0)
    if fastest < _RUNNING_SIZES_PER_S[0] or not motion.is_steady[motion.is_there].all():
        return _travelling(motion)
    is_fast = ramp(speed / min(fastest, _RUNNING_SIZES_PER_S[1]), _SHARE_OF_FASTEST)
    return _travelling(motion) * np.maximum(is_fast, _UNSURE)


def _staying_put(motion: Motion) -> Array:
    return ramp(smooth(np.linalg.norm(motion.velocity, axis=1)), _STAYING_SIZES_PER_S)


def _toward(motion: Motion) -> Array:
    nearing_per_s = np.diff(smooth(motion.beside), prepend=motion.beside[0]) * STATE_FPS
    return _travelling(motion) * (1 - ramp(smooth(nearing_per_s), _LEAVING_PER_S))


def _growing(motion: Motion, sign: int) -> Array:
    """A camera that goes along with its subject hides the growth, so only the opposite is a no."""
    growth = sign * smooth(motion.growth)
    unsure = _UNSURE * motion.active * (1 - ramp(-growth, _GROWING_PER_S))
    return np.maximum(ramp(growth, _GROWING_PER_S) * smooth(motion.moving), unsure)


def _away(motion: Motion) -> Array:
    present = presence.in_view(motion, doorway=np.zeros(len(motion.time_s)))
    later = np.arange(len(present)) + frames_in(SMOOTHING_S, STATE_FPS)
    leaving = present - present[later.clip(max=len(present) - 1)]
    return np.asarray(np.maximum(_growing(motion, -1), leaving))


def _sideways(motion: Motion, sign: int) -> Array:
    return ramp(sign * smooth(motion.velocity[:, 0]), _SIDEWAYS_SIZES_PER_S)


# By the values of `Plan.travel`.
MOVEMENTS = {
    "moving": Movement("moving", lambda motion: motion.moving),
    "still": Movement("staying still", lambda motion: 1 - motion.moving, is_travel=False),
    "left": Movement("moving left", partial(_sideways, sign=-1)),
    "right": Movement("moving right", partial(_sideways, sign=1)),
}
_TRAVELLING, _RUNNING = Movement("moving", _travelling), Movement("moving", _running)
STAYING_PUT = Movement(
    "staying in one place", _staying_put, is_travel=False, least_s=_MIN_STANDING_S
)
_TOWARD = Movement("moving toward it", _toward)
_NEARER = Movement("coming closer", partial(_growing, sign=1))
_AWAY = Movement("moving away", _away)

KINDS: dict[str, Start | Turn] = {
    "start": Start(Rule(duration_s=1.5)),
    "stop": Start(Rule(duration_s=1.5), is_backwards=True),
    "turn": Turn(
        Rule((0.7, 0.7, 0), duration_s=1.5, is_either_way=True), Wording((_FRONT,), (_BACK,))
    ),
}


def kind_of(step: Step, who: Subject, plan: Plan) -> Kind | None:
    if presence.kind_of(step, who, plan) or together.kind_of(step, who, plan):
        return None
    if step.kind in KINDS:
        return KINDS[step.kind]
    movement = _movement(step, who, plan)
    return Lasting(movement, has_goal=movement is _TOWARD) if movement else None


def _movement(step: Step, who: Subject, plan: Plan) -> Movement | None:
    """Return how the subject must move, if the step's words say that it goes somewhere."""
    verb, *rest = step.phrase.split()
    own = None
    if step.kind == "approach":
        own = _TOWARD if step.thing else _NEARER
    elif step.kind == "leave" and {"away", "off"} & {*rest}:
        own = _AWAY
    elif step.kind not in ("activity", "enter", "leave"):
        return None
    is_sideways = plan.travel in ("left", "right")
    if own and not is_sideways:
        return own
    if verb in _RUNNING_VERBS and not is_sideways and who.category != "vehicle":
        return _RUNNING
    if plan.travel and (len(plan.steps) == 1 or verb in _TRAVELLING_VERBS):
        return MOVEMENTS[plan.travel]
    if verb in _TRAVELLING_VERBS:
        return MOVEMENTS["moving"] if who.category == "vehicle" else _TRAVELLING
    is_only_verb = not any(word in _TRAVELLING_VERBS for word in rest)
    return STAYING_PUT if verb in _STAYING_VERBS and is_only_verb and not own else own
