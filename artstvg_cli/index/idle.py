"""The idle gate, which notices that nothing happens despite noise, drifting light and a clock.

A frame is reduced to a grid of cells. It is compared with the last frame that changed, not with its
neighbour, so that the slowest movement adds up. In any doubt the search stays awake, which costs
only time.

No part of the picture is masked. A ticking spot, such as a clock or a blinking lamp, may only
repeat what it has shown before, so whatever passes it or stands beside it still counts as a change.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Array, Picture
from artstvg_cli.core.pace import Pace
from artstvg_cli.models.images import differs, reduced

_SAMPLE_STEP = 13  # a median needs only some of the cells


_SIDE_CELLS = 160  # one changed cell is enough, so that a distant walker counts
_NOISE_LEVELS = 10  # of 255: a cell that differs by more, after allowing for light, has changed
_NOISE_MEDIANS = 11.0  # or in a noisier picture, by this many times the usual difference
_MAX_LEVELS = 24  # more than this is neither noise nor drifting light
_QUIET_S = 5.0  # awake after a change: long enough for the tracker to drop what has left
_NEW_SCENE_SHARE = 0.25  # of the cells: if more have changed, it is a new scene
_SETTLE_S = 20.0  # awake after a new scene: long enough to embed each still object
MAX_IDLE_WINDOW_S = 600.0  # a longer stretch is stored in parts, so that a stopped run resumes

# A clock is a small spot near the top or bottom that changes in many intervals in a row.
_INTERVAL_S = 2.0
_CLOCK_INTERVALS = 9
_DIGIT_CELLS = 3  # a change within a square this wide is of one digit
_CLOCK_BAND_SHARE = 0.2  # of the picture's height
_MAX_CLOCK_SHARE = 0.03  # of its cells
_FADE_LEVELS = 1  # a spot's known range of levels shrinks by this in each interval
# A clock's slower digits lie around that spot, and roll over at multiples of `_ROLLOVER_S`.
_CLOCK_CELLS = (5, 23)  # rows and columns
_ROLLOVER_S = 10.0
_ROLLOVER_SLACK_S = 0.55  # a sample comes up to this long after a rollover
_MAX_ROLLOVERS = 6  # an older rollover does not predict the next


class GateState(NamedTuple):
    """The gate's state after one frame. It is never changed in place."""

    times_s: Array  # [3] the frame's time, the gap before it, and until when to stay awake
    cells: Picture  # [rows, columns, 3] in YCrCb, since RGB would double the colours' noise
    reference: Picture  # the cells of the last frame that changed
    changed: NDArray[np.uint8]  # [rows, columns] 1 where a cell changed in this interval
    intervals: NDArray[np.uint8]  # in how many intervals in a row it changed before that
    clock: NDArray[np.bool_]  # the ticking spots
    low: Picture  # the range of levels that each ticking spot has shown lately
    high: Picture
    rollover_s: Array  # [] when something new last showed in or beside a clock

    @property
    def is_idle(self) -> bool:
        return bool(self.times_s[0] > self.times_s[2])


def update_gate(last: GateState | None, time_s: float, rgb: Picture, pace: Pace) -> GateState:
    cells = np.asarray(cv2.cvtColor(reduced(rgb, _SIDE_CELLS), cv2.COLOR_RGB2YCrCb), np.uint8)
    if last is None:
        zeros = np.zeros(cells.shape[:2], np.uint8)
        times_s = np.array([time_s, 0, time_s + _SETTLE_S])
        never_s = np.array(-np.inf)
        return GateState(times_s, cells, cells, zeros, zeros, zeros > 0, cells, cells, never_s)
    last_s, last_gap_s, awake_until_s = last.times_s
    state = _follow_clocks(last, time_s, cells)

    repeats = state.clock & ~differs(cells.clip(last.low, last.high), cells, _MAX_LEVELS)
    changed = _changed_cells(last.reference, cells, repeats)
    reference, rollover_s = last.reference, last.rollover_s
    if changed.any():
        reference = cells
        by_clock = cv2.dilate(state.clock.astype(np.uint8), np.ones(_CLOCK_CELLS, np.uint8)) > 0
        rollover_s = np.array(time_s) if (changed & by_clock).any() else rollover_s
        if _is_rollover_due(time_s - float(last.rollover_s)) and not (changed & ~by_clock).any():
            reference, changed = _renewed(last.reference, cells, by_clock), np.zeros_like(changed)

    share = 1.0 if pace.is_pause(time_s - last_s, last_gap_s) else changed.mean()
    if share:
        wait_s = _SETTLE_S if share > _NEW_SCENE_SHARE else _QUIET_S
        awake_until_s, reference = max(awake_until_s, time_s + wait_s), cells
    times_s = np.array([time_s, time_s - last_s, awake_until_s])
    return state._replace(times_s=times_s, cells=cells, reference=reference, rollover_s=rollover_s)


def _follow_clocks(last: GateState, time_s: float, cells: Picture) -> GateState:
    """Update which spots tick, and the levels that each has shown."""
    changed = last.changed | differs(last.cells, cells, _NOISE_LEVELS)
    intervals, clock = last.intervals, last.clock
    low, high = np.minimum(last.low, cells), np.maximum(last.high, cells)
    if time_s // _INTERVAL_S > last.times_s[0] // _INTERVAL_S:
        digits = cv2.dilate(changed, np.ones((_DIGIT_CELLS,) * 2, np.uint8))
        intervals = np.where(digits, np.minimum(intervals + 1, _CLOCK_INTERVALS), 0).astype(
            np.uint8
        )
        changed = np.zeros_like(changed)
        # A clock cannot grow while the gate is idle, or it could follow a slow mover.
        clock = _ticking_spots(intervals) & (clock if last.is_idle else True)
        # The range fades, so that one passer-by does not hide the next.
        fade = np.where(intervals[..., None], _FADE_LEVELS, 255).astype(np.uint8)
        low, high = low + np.minimum(cells - low, fade), high - np.minimum(high - cells, fade)
    return last._replace(changed=changed, intervals=intervals, clock=clock, low=low, high=high)


def _changed_cells(
    reference: Picture, cells: Picture, repeats: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Return the cells [rows, columns] that changed by more than drifting light explains.

    The light is modelled as a gain and an offset for each channel.
    """
    changed = differs(reference, cells, _MAX_LEVELS) & ~repeats
    if changed.mean() > _MAX_CLOCK_SHARE:  # the finer test would cost each busy frame 1 ms
        return changed
    for before, now in zip(*map(cv2.split, (reference, cells)), strict=True):
        level, drift = before.astype(np.float32), now.astype(np.float32) - before
        level -= level.mean()
        light = drift.mean() + level * (level * drift).sum() / ((level * level).sum() + 1)
        unexplained = abs(drift - light)
        noise = _NOISE_MEDIANS * np.median(unexplained.ravel()[::_SAMPLE_STEP])
        changed |= np.minimum(abs(drift), unexplained) > max(_NOISE_LEVELS, noise)
    return changed & ~repeats


def _ticking_spots(intervals: NDArray[np.uint8]) -> NDArray[np.bool_]:
    ticking = intervals >= _CLOCK_INTERVALS
    band = round(_CLOCK_BAND_SHARE * len(ticking))
    ticking[band : len(ticking) - band] = False
    return ticking & bool(ticking.mean() <= _MAX_CLOCK_SHARE)


def _is_rollover_due(since_s: float) -> bool:
    """Whether a clock's slower digits could roll over this long after they last did."""
    due_s = (n * _ROLLOVER_S for n in range(1, _MAX_ROLLOVERS + 1))
    return any(abs(since_s - time_s) <= _ROLLOVER_SLACK_S for time_s in due_s)


def _renewed(reference: Picture, cells: Picture, where: NDArray[np.bool_]) -> Picture:
    """Copy a clock's new digits into the reference, adjusted to the reference's light."""
    drift = np.subtract(cv2.mean(cells), cv2.mean(reference))[:3]
    renewed = reference.copy()
    renewed[where] = (cells[where] - drift).round().clip(0, 255)
    return renewed
