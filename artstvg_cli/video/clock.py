"""Turning the timestamps that a recorder wrote into times that always rise."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_JUMP_S, _JUMP_STEPS = 0.5, 4  # a jump is longer than both
_WILD_FRAMES = 3  # a jump that is undone within this many frames was just a wrong timestamp
_MAX_JUMP_S = 2**32 / 90_000  # MPEG's clock wraps, so a longer jump ahead is really one back


class Decoded(NamedTuple):
    time_s: float
    rgb: NDArray[np.uint8] | None  # None unless the frame is sampled
    scene_score: float = 0.0  # see `Frame`
    damage: str | None = None  # the first damage that has been met so far


class Clock:
    """Keeps a pause, and moves a wrong timestamp back among its neighbours.

    After a jump back, time goes on from where it was if `runs_on`. That is not possible in a file
    that is read by seeking, so there the frames are lost.
    """

    def __init__(self, stated_frame_s: float, runs_on: bool) -> None:
        self.stated_frame_s, self.runs_on = stated_frame_s, runs_on
        self.jumps_back, self.first_jump_s = 0, 0.0
        self._steps_s: deque[float] = deque(maxlen=9)

    @property
    def frame_s(self) -> float:
        """How long a frame lasts. A stated rate may be a mean, which pauses drag down."""
        usual_s = median(self._steps_s or [self.stated_frame_s])
        return usual_s if usual_s < 0.9 * self.stated_frame_s else self.stated_frame_s

    def corrected(self, frames: Iterator[Decoded]) -> Iterator[Decoded]:
        ahead: deque[Decoded] = deque()
        last_s, shift_s = None, 0.0
        while one := ahead.popleft() if ahead else next(frames, None):
            time_s = one.time_s + shift_s
            if last_s is not None and self._is_jump(time_s - last_s):
                ahead.extend(islice(frames, _WILD_FRAMES - len(ahead)))
                near_s = last_s + _JUMP_S + _WILD_FRAMES * self.frame_s
                until_s = time_s if time_s > last_s else near_s
                later_s = (later.time_s + shift_s for later in ahead)
                if back_s := [t for t in later_s if last_s < t < until_s]:
                    time_s = last_s + min(self.frame_s, (back_s[0] - last_s) / 2)
                elif time_s < last_s or (self.runs_on and time_s - last_s > _MAX_JUMP_S):
                    self.first_jump_s = self.first_jump_s if self.jumps_back else last_s
                    self.jumps_back += 1
                    if self.runs_on:
                        time_s = last_s + self.frame_s
                        shift_s = time_s - one.time_s
            if last_s is None or time_s > last_s:
                if last_s is not None:
                    self._steps_s.append(time_s - last_s)
                last_s = time_s
                yield one._replace(time_s=round(time_s, 6))

    def _is_jump(self, step_s: float) -> bool:
        usual_s = median(self._steps_s or [0])
        return not -_JUMP_S <= step_s <= max(_JUMP_S, _JUMP_STEPS * usual_s)
