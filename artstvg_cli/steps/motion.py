"""How a stay's box moves and changes shape, at a steady rate and with the camera taken out."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Array, moving_max, moving_mean, ramp
from artstvg_cli.core.boxes import box_size
from artstvg_cli.core.pace import frames_in
from artstvg_cli.core.results import Tube
from artstvg_cli.core.zones import Zones
from artstvg_cli.index.visit import Visit
from artstvg_cli.steps.company import Company, Reach
from artstvg_cli.steps.visibility import clear_sightings

STATE_FPS = 3.2  # the rate of all states, at whatever rate the video was sampled
_AROUND_S = 4.0  # states reach this far from a sample, so an idle hour takes only seconds of them
_VELOCITY_S = 0.625  # velocity is measured from this long before to this long after
BORDER = 0.02  # of the picture: a box's edge this near the border may be cut off by it
_GROWTH_SIZES = 2.0  # to grow by a factor of e is as much as to travel this many sizes
_STEADY_SIZES_PER_S, _STEADY_S = 0.25, 2.0  # a camera is steady if it moves less, this near in time
_PAN_ERROR = 0.1  # this share of the camera's speed may be left in a still thing's
_FLATNESS = 0.2  # what the logarithm of width over height adds to lowness
_WITH_FEET = 0.6  # this share of a drop is left out if the feet drop too
SMOOTHING_S = 2.0  # of a state that lasts
# Each pair is where a state begins to hold, and where it clearly does.
_MOVING_SIZES_PER_S = 0.04, 0.4  # on a logarithmic scale
_ACTIVE_CHANGE = 0.004, 0.03  # the share of the box whose pixels change
_MIN_ACTIVE = 0.5


@dataclass(frozen=True)
class Motion:
    """T frames, which begin a little before the stay and end a little after, if that was seen.

    A size is the square root of the box's area.
    """

    stay: Tube
    visit: Visit
    company: Company | None  # if the query has further participants
    fps: float  # at which the video was sampled
    zones: Zones
    time_s: Array  # [T] rising
    box: Array  # [T, 4] in pixels; held beyond the stay
    picture_px: tuple[int, int]
    is_there: NDArray[np.bool_]  # [T] within the stay
    is_clear: NDArray[np.bool_]  # [T] and seen well enough to show a state
    is_known: NDArray[np.bool_]  # [T] whether the camera's movement was measured
    is_steady: NDArray[np.bool_]  # [T] whether the camera is nearly still, so speeds are exact
    pan: Array  # [T] the camera's fastest move nearby, in sizes a second; 0 if it is not known
    velocity: Array  # [T, 2] in sizes a second
    growth: Array  # [T] of the logarithm of its size, in a second
    low: Array  # [T] how far it has sunk since the stay began, in its own lengths
    change: Array  # [T] the share of the box whose pixels changed
    beside: Array  # [T] from 0 to 1: how near it is to what it approaches, or comes out of
    gap_s: float  # the usual time between two of its samples

    @property
    def speed(self) -> Array:
        """[T] in sizes a second, across the picture or along the line of sight."""
        across = np.linalg.norm(self.velocity, axis=1)
        return np.asarray(np.hypot(across, _GROWTH_SIZES * self.growth))

    @property
    def moving(self) -> Array:
        """[T] from 0 to 1."""
        slowest, fastest = np.log(_MOVING_SIZES_PER_S)
        own_speed = (self.speed - _PAN_ERROR * self.pan).clip(min=1e-6)
        return ramp(np.log(own_speed), (slowest, fastest))

    @property
    def active(self) -> Array:
        """[T] from 0 to 1: whether it moves at all, if only on the spot."""
        return np.maximum(self.moving, ramp(smooth(self.change), _ACTIVE_CHANGE))

    @property
    def is_active(self) -> NDArray[np.bool_]:
        return self.active > _MIN_ACTIVE

    @cached_property
    def sampled_s(self) -> Array:
        return np.array([timed.time for timed in self.stay.boxes])

    @cached_property
    def clear_s(self) -> Array:
        """The times of the samples in which it is clear."""
        return self.sampled_s[np.interp(self.sampled_s, self.time_s, self.is_clear) > 0.5]

    def speed_is_clear(self) -> NDArray[np.bool_]:
        """[T]: whether its speed was measured between boxes that are all clear."""
        is_unclear = (self.is_there & ~self.is_clear).astype(float)
        is_near_unclear = moving_max(is_unclear, frames_in(_VELOCITY_S, STATE_FPS)) > 0
        return self.is_there & ~is_near_unclear

    def of_sightings(self, values: Array) -> Array:
        """From a value for each sighting [N, ...] to one for each frame [T, ...]."""
        return _resampled(values, self.sampled_s, self.time_s)

    def members(self, start_s: float, end_s: float, reach: Reach | None) -> tuple[int, ...]:
        """See `Company.members`."""
        return self.company.members(start_s, end_s, reach) if self.company and reach else ()

    def frames_of(self, start_s: float, end_s: float) -> slice:
        """Return the frames in a span: at least one."""
        first, stop = self.time_s.searchsorted([start_s, end_s]).tolist()
        first = min(first, len(self.time_s) - 1)
        return slice(first, max(stop, first + 1))


def smooth(values: Array) -> Array:
    return moving_mean(values, frames_in(SMOOTHING_S / 2, STATE_FPS))


def motion_of(
    stay: Tube,
    visit: Visit,
    company: Company | None,
    beside: Array,
    picture_px: tuple[int, int],
    fps: float,
    zones: Zones,
) -> Motion:
    sampled_s = np.array([timed.time for timed in stay.boxes])
    time_s = _steady_times(sampled_s, visit.watched_s)
    resampled = partial(_resampled, from_s=sampled_s, to_s=time_s)
    box = stay.boxes_at(time_s)
    camera_shift, camera_zoom = visit.camera_moves()
    shift_px = resampled(np.nan_to_num(camera_shift).cumsum(0) * picture_px)
    zoom = resampled(np.nan_to_num(camera_zoom).cumsum())
    edges_px, extent_px = box - np.tile(shift_px, 2), box_size(box) + 1
    is_there = (time_s >= stay.start) & (time_s < stay.end)

    is_clear = is_there & (resampled(clear_sightings(visit).astype(float)) > 0.5)
    for start_s, end_s in stay.gaps:
        is_clear &= (time_s <= start_s) | (time_s >= end_s)

    reach, frame = frames_in(_VELOCITY_S, STATE_FPS), np.arange(len(time_s))
    ends = time_s.searchsorted(sampled_s[[0, -1]]).clip(max=len(time_s) - 1)
    frame = frame.clip(*ends)  # out of sight it goes on as it was, and has not stopped
    before, after = (frame - reach).clip(*ends), (frame + reach).clip(*ends)
    apart_s = (after - before).clip(1) / STATE_FPS
    # A raised arm moves one edge of a box, and travel moves both, unless the border hides one.
    moved_px = (edges_px[after] - edges_px[before]).reshape(-1, 2, 2)  # [T, edges, xy]
    travel_px = _agreed(moved_px)
    is_cut_off = np.column_stack([box[:, 0], picture_px[0] - box[:, 2]]) < BORDER * picture_px[0]
    for side in 0, 1:
        is_only = is_cut_off[before, side] | is_cut_off[after, side]
        travel_px[is_only, 0] = moved_px[is_only, 1 - side, 0]
    log_extent = np.log(extent_px) - zoom[:, None]
    size_by_time = np.sqrt(extent_px.prod(1)) * apart_s
    is_known = resampled(np.isnan(camera_zoom).astype(float)) < 0.5
    panning = np.linalg.norm(shift_px[after] - shift_px[before], axis=1) / size_by_time
    nearby = frames_in(_STEADY_S, STATE_FPS)
    is_steady = moving_max(np.where(is_known, panning, np.inf), nearby) < _STEADY_SIZES_PER_S
    # What a turning camera brings in at the side grows, without coming any nearer.
    is_swept = ~is_steady & (is_cut_off[before] | is_cut_off[after]).any(1)
    return Motion(
        stay,
        visit,
        company,
        fps,
        zones,
        time_s,
        box,
        picture_px,
        is_there,
        is_clear,
        is_known,
        is_steady,
        pan=moving_max(panning * is_known, nearby),
        velocity=travel_px / size_by_time[:, None],
        growth=_agreed(log_extent[after] - log_extent[before]) / apart_s * ~is_swept,
        low=_lowness(np.column_stack([carried_over(x, is_clear) for x in edges_px.T])),
        change=resampled(visit.sightings.change.astype(float)) * is_there,
        beside=resampled(beside),
        gap_s=float(np.median(np.diff(visit.samples.span_s))),
    )


def _resampled(values: Array, from_s: Array, to_s: Array) -> Array:
    columns = [np.interp(to_s, from_s, x) for x in values.reshape(len(values), -1).T]
    return np.stack(columns, 1).reshape(-1, *values.shape[1:])


def _steady_times(sampled_s: Array, watched_s: tuple[float, float]) -> Array:
    """They are counted from the video's start, so they stay the same while a stay grows."""
    reach = frames_in(_AROUND_S, STATE_FPS)
    nearest = np.round(sampled_s * STATE_FPS)
    frames = np.unique(nearest[:, None] + np.arange(-reach, reach + 1))
    first, last = np.round(np.multiply(watched_s, STATE_FPS))
    is_watched = (frames >= min(first, nearest[0])) & (frames <= max(last, nearest[-1]))
    return np.asarray(frames[is_watched] / STATE_FPS)


def _agreed(pairs: Array) -> Array:
    """Of two changes [T, 2, ...], return the smaller, or zero if their signs differ."""
    return np.asarray(pairs.min(1).clip(min=0) + pairs.max(1).clip(max=0))


def carried_over(state: Array, is_measured: NDArray[np.bool_]) -> Array:
    """Carry a state [T] evenly over the frames in which it was not measured."""
    frames = np.flatnonzero(is_measured)
    return np.interp(np.arange(len(state)), frames, state[frames]) if len(frames) else state


def _lowness(edges_px: Array) -> Array:
    """Someone who sits or falls has a box whose top drops, and which gets flatter.

    In walking toward a raised camera the top drops too, but the feet drop further.
    """
    extent_px = box_size(edges_px) + 1
    top_px, foot_px = np.diff(edges_px[:, [1, 3]], axis=0, prepend=edges_px[:1, [1, 3]]).T
    together_px = _agreed(np.column_stack([top_px, foot_px]))
    dropped = np.cumsum((top_px - _WITH_FEET * together_px) / extent_px.max(1))
    return np.asarray(dropped + _FLATNESS * np.log(extent_px[:, 0] / extent_px[:, 1]))
