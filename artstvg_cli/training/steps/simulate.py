"""Made-up pieces: a step, and the things that can be taken for one."""

import numpy as np

from artstvg_cli.core.arrays import Array, moving_mean
from artstvg_cli.core.pace import frames_in
from artstvg_cli.steps.motion import STATE_FPS
from artstvg_cli.steps.rule import Rule, States
from artstvg_cli.training.steps.pieces import Piece

# Each pair is a range to draw from. A rise is in whole steps.
_RISE, _WEAK_RISE = (0.65, 1.6), (0.0, 0.45)
_ONE_CUE_WEAK = 0.25  # the share of steps in which the geometry or the crops show little
_LENGTH = 0.6, 1.5  # of the change, as a share of its kind's duration
_MARGIN_S = 0.3, 0.9  # people's labels begin before the change, and end after it
_REST_S = 3.0, 6.0
_GLITCH_S = 0.3, 1.2  # for this long a box holds half of a body, or a crop is misread
_NOISE, _THING_NOISE = (0.01, 0.2), (0.2, 0.7)  # the crops of a thing in the hand are far noisier
_OTHER_PACE = {"sudden": 4.0, "gradual": 0.25}  # a change that takes this much longer is another
_CASES = {
    "step": 0.35, "glitch": 0.15, "one cue": 0.15, "slight": 0.2, "opposite": 0.05,
    "other pace": 0.1,
}  # fmt: skip


def simulated(rule: Rule, rng: np.random.Generator) -> Piece:
    case = rng.choice([*_CASES], p=[*_CASES.values()])
    if case == "other pace" and rule.pace == "any":
        case = "glitch"
    change_s = rule.duration_s * rng.uniform(*_LENGTH)
    if case == "other pace":
        change_s *= _OTHER_PACE[rule.pace]
    start_s = rng.uniform(*_REST_S)
    time_s = np.arange(frames_in(start_s + change_s + rng.uniform(*_REST_S), STATE_FPS)) / STATE_FPS
    shape = np.interp(time_s, [start_s, start_s + change_s], [0, 1])
    rises, cues = rng.uniform(*_RISE, 3), np.flatnonzero(rule.weights)
    if case == "glitch":
        shape = ((time_s >= start_s) & (time_s < start_s + rng.uniform(*_GLITCH_S))).astype(float)
        rises *= rng.random(3) < 0.7
    elif case == "one cue":  # or, if there is only one, a small change in it
        weak = np.delete(cues, rng.integers(len(cues))) if len(cues) > 1 else cues
        rises[weak] = rng.uniform(*_WEAK_RISE) - _WEAK_RISE[1] / 2 * (len(cues) > 1)
    elif case == "slight":  # another step, such as bending where sitting down was asked
        rises = rng.uniform(_WEAK_RISE[1] / 3, _RISE[0], 3)
    elif case == "opposite":
        shape = 1 - shape
    elif len(cues) > 1 and rng.random() < _ONE_CUE_WEAK:
        rises[rng.choice(cues)] = rng.uniform(_WEAK_RISE[1] / 2, _RISE[0])

    def noise() -> Array:
        deviation = rng.uniform(*(_THING_NOISE if rule.weights[2] else _NOISE))
        return moving_mean(rng.normal(0, deviation, len(time_s)), rng.integers(2).item())

    under_way = 4 * shape * (1 - shape)
    exists = np.greater(rule.weights, 0)
    signals = zip((shape, shape, under_way), rises, exists, strict=True)
    geometry, look, match = ((x * rise + noise()) * does for x, rise, does in signals)
    before_s, after_s = rng.uniform(*_MARGIN_S, 2)
    is_step = case == "step" or (case == "opposite" and rule.is_either_way)
    inside = is_step & (time_s >= start_s - before_s) & (time_s < start_s + change_s + after_s)
    return Piece(rule, States(geometry, look, match, np.ones(len(time_s))), inside.astype(float))
