"""Telling that nothing happens, in spite of noise, drifting light and a ticking clock.

A frame is compared with the last one that changed, not with its neighbour, so the slowest movement
adds up. Every doubt keeps the search awake, which costs only time.

No part of the picture is masked. A spot that ticks, such as a clock or a lamp, may only repeat what
it has shown before, so whatever passes it or stands beside it is still a change.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from artstvg_cli.open.backbones.pictures import Picture, differs, reduced
from artstvg_cli.pace import Pace

_SAMPLE_STEP = 13  # a median needs only some of the cells


@dataclass(frozen=True)
class IdleConfig:
    side_cells: int = 160  # one cell is enough to count, so a distant mover does
    noise_levels: int = 10  # of 255: a cell that differs by more, beyond the light, has changed
    noise_medians: float = 11.0  # or in a noisier picture, by this many times the usual difference
    max_levels: int = 24  # more than this is neither noise nor drifting light
    quiet_s: float = 5.0  # after a change: long enough for the tracker to let go of what has left
    new_scene_share: float = 0.25  # of the cells
    settle_s: float = 20.0  # after a new scene: long enough for each still thing to be looked at
    max_stretch_s: float = 600.0  # a longer one is stored in parts, so that a stopped run resumes

    # A clock is a small spot near the top or bottom that changes in every beat, beat after beat.
    beat_s: float = 2.0
    clock_beats: int = 9
    digit_cells: int = 3  # a change within a square this wide is of one digit
    clock_band_share: float = 0.2  # of the picture's height
    max_clock_share: float = 0.03  # of its cells
    fade_levels: int = 1  # in each beat, from both ends of the range of levels that a spot showed
    # Its slower digits lie around it, and turn a whole number of `turn_s` after they last did.
    clock_cells: tuple[int, int] = (5, 23)  # rows and columns
    turn_s: float = 10.0
    turn_slack_s: float = 0.55  # a sample comes up to this long after the turn
    max_turns: int = 6  # an older turn says nothing of the next


class Watch(NamedTuple):
    """The gate's state after one frame. It is never changed in place."""

    times_s: NDArray[np.float64]  # the frame's, the gap before it, and until when to stay awake
    cells: Picture  # [rows, columns, 3] in YCrCb, since RGB would double the colours' noise
    reference: Picture  # those of the last frame that changed
    stirred: NDArray[np.uint8]  # [rows, columns] 1 where it changed in this beat
    beats: NDArray[np.uint8]  # in how many running it did before
    clock: NDArray[np.bool_]  # the spots that tick
    low: Picture  # as `cells`: the range of levels that each such spot has lately shown
    high: Picture
    turned_s: NDArray[np.float64]  # [] when something new last showed in or beside a clock

    @property
    def is_idle(self) -> bool:
        return bool(self.times_s[0] > self.times_s[2])


@dataclass(frozen=True)
class Gate:
    config: IdleConfig
    pace: Pace

    def watch(self, last: Watch | None, time_s: float, rgb: Picture) -> Watch:
        c = self.config
        cells = np.asarray(cv2.cvtColor(reduced(rgb, c.side_cells), cv2.COLOR_RGB2YCrCb), np.uint8)
        if last is None:
            none = np.zeros(cells.shape[:2], np.uint8)
            times_s = np.array([time_s, 0, time_s + c.settle_s])
            never_s = np.array(-np.inf)
            return Watch(times_s, cells, cells, none, none, none > 0, cells, cells, never_s)
        last_s, last_gap_s, awake_until_s = last.times_s
        stirred = last.stirred | differs(last.cells, cells, c.noise_levels)
        beats, clock = last.beats, last.clock
        low, high = np.minimum(last.low, cells), np.maximum(last.high, cells)
        if time_s // c.beat_s > last_s // c.beat_s:
            digits = cv2.dilate(stirred, np.ones((c.digit_cells,) * 2, np.uint8))
            beats = np.where(digits, np.minimum(beats + 1, c.clock_beats), 0).astype(np.uint8)
            stirred = np.zeros_like(stirred)
            # It cannot grow unwatched, or it could follow a slow mover.
            clock = self._clock(beats) & (clock if last.is_idle else True)
            # The range fades, so that one passer-by does not hide the next.
            fade = np.where(beats[..., None], c.fade_levels, 255).astype(np.uint8)
            low, high = low + np.minimum(cells - low, fade), high - np.minimum(high - cells, fade)

        repeats = clock & ~differs(cells.clip(last.low, last.high), cells, c.max_levels)
        changed = self._changed(last.reference, cells, repeats)
        reference, turned_s = last.reference, last.turned_s
        if changed.any():
            reference = cells
            around = cv2.dilate(clock.astype(np.uint8), np.ones(c.clock_cells, np.uint8)) > 0
            turned_s = np.array(time_s) if (changed & around).any() else turned_s
            if self._is_turn(time_s - float(last.turned_s)) and not (changed & ~around).any():
                reference, changed = _renewed(last.reference, cells, around), changed & False

        share = 1.0 if self.pace.is_pause(time_s - last_s, last_gap_s) else changed.mean()
        if share:
            wait_s = c.settle_s if share > c.new_scene_share else c.quiet_s
            awake_until_s, reference = max(awake_until_s, time_s + wait_s), cells
        times_s = np.array([time_s, time_s - last_s, awake_until_s])
        return Watch(times_s, cells, reference, stirred, beats, clock, low, high, turned_s)

    def _changed(
        self, reference: Picture, cells: Picture, repeats: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        """[rows, columns]: beyond the gain and offset that fit each channel best."""
        c, changed = self.config, differs(reference, cells, self.config.max_levels) & ~repeats
        if changed.mean() > c.max_clock_share:  # the finer test would cost each busy frame 1 ms
            return changed
        for before, now in zip(*map(cv2.split, (reference, cells)), strict=True):
            level, drift = before.astype(np.float32), now.astype(np.float32) - before
            level -= level.mean()
            light = drift.mean() + level * (level * drift).sum() / ((level * level).sum() + 1)
            unexplained = abs(drift - light)
            noise = c.noise_medians * np.median(unexplained.ravel()[::_SAMPLE_STEP])
            changed |= np.minimum(abs(drift), unexplained) > max(c.noise_levels, noise)
        return changed & ~repeats

    def _clock(self, beats: NDArray[np.uint8]) -> NDArray[np.bool_]:
        c, ticking = self.config, beats >= self.config.clock_beats
        band = round(c.clock_band_share * len(ticking))
        ticking[band : len(ticking) - band] = False
        return ticking & bool(ticking.mean() <= c.max_clock_share)

    def _is_turn(self, since_s: float) -> bool:
        """Whether a clock's slower digits are due, this long after they last changed."""
        c = self.config
        return any(abs(since_s - n * c.turn_s) <= c.turn_slack_s for n in range(1, c.max_turns + 1))


def _renewed(reference: Picture, cells: Picture, where: NDArray[np.bool_]) -> Picture:
    """The reference with a clock's new digits, in the light that the rest of it was taken in."""
    drift = np.subtract(cv2.mean(cells), cv2.mean(reference))[:3]
    renewed = reference.copy()
    renewed[where] = (cells[where] - drift).round().clip(0, 255)
    return renewed
