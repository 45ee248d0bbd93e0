"""Tracks of minutes, from pieces of seconds with rests between them."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from artstvg_cli.core.pace import frames_in
from artstvg_cli.steps.families import CHANGES
from artstvg_cli.steps.motion import STATE_FPS
from artstvg_cli.steps.rule import Rule, States
from artstvg_cli.training.steps.pieces import Piece, replays
from artstvg_cli.training.steps.simulate import simulated

TRACK_S = 60.0, 300.0
_REST_S = 1.0, 8.0
_SPEED = 0.7, 1.4  # at which a real piece is played
_REAL_SHARE = 0.7  # of a track's pieces, if its kind has at least this many real ones:
_ENOUGH_PIECES = 20
_REST_NOISE = 0.02
_NEGLIGIBLE_RISE = 0.2


class Composer:
    def __init__(self, pieces: Sequence[Piece], seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._real = defaultdict[Rule, list[Piece]](list)
        for replay in (replay for piece in pieces for replay in replays(piece)):
            self._real[replay.rule].append(replay)
        self._rules = [kind.rule for kind in CHANGES.values()]

    def track(self, frames: int) -> Piece:
        rule = self._rules[self._rng.integers(len(self._rules))]
        parts = [self._piece(rule)]
        while sum(len(part.inside) for part in parts) < frames:
            parts += self._continuing(parts[-1], self._piece(rule))
        states = zip(*(part.states for part in parts), strict=True)
        inside = np.concatenate([part.inside for part in parts])[:frames]
        return Piece(rule, States._make(np.concatenate(x)[:frames] for x in states), inside)

    def _piece(self, rule: Rule) -> Piece:
        real, rng = self._real[rule], self._rng
        if rng.random() < _REAL_SHARE * min(1, len(real) / _ENOUGH_PIECES):
            return real[rng.integers(len(real))].stretched(1 / rng.uniform(*_SPEED))
        return simulated(rule, rng)

    def _continuing(self, last: Piece, following: Piece) -> list[Piece]:
        """Return a rest, and then the following piece, moved so that its geometry goes on."""
        geometry = following.states.geometry
        states = following.states._replace(
            geometry=geometry - geometry[0] + last.states.geometry[-1]
        )
        frames = frames_in(self._rng.uniform(*_REST_S), STATE_FPS)
        rest = States._make(
            np.linspace(a[-1], b[0], frames) for a, b in zip(last.states, states, strict=True)
        )
        noisy = rest.geometry + self._rng.normal(0, _REST_NOISE, frames)
        # If the crops have to change on the way, that may look like the step, or be it.
        rise = rest.look[-1] - rest.look[0]
        is_unknown = (abs(rise) if last.rule.is_either_way else rise) > _NEGLIGIBLE_RISE
        inside = np.full(frames, np.nan if is_unknown else 0)
        return [
            Piece(last.rule, rest._replace(geometry=noisy), inside),
            following._replace(states=states),
        ]
