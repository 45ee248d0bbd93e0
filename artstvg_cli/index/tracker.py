"""Linking each frame's detections into tracks. A tracker knows neither detector nor query.

It works in NumPy, whose calls on arrays this small cost a fraction of torch's.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Array, concatenated
from artstvg_cli.core.boxes import box_centre, box_intersection, box_size, has_left

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]
TrackerState = dict[str, NDArray[Any]]


class Observations(NamedTuple):
    """The N boxes of one frame, and how that frame follows the last."""

    box: Floats  # [N, 4] corners, as fractions of the picture
    score: Floats  # [N] logits that they are objects
    embedding: Floats  # [N, D] the detector's, of unit length
    palette: Floats  # [N, P] their colours, of unit length
    gap_s: float  # since the last frame
    aspect: float  # the picture's width over its height
    camera: Array | None = None  # [2, 3] maps the last frame's points to this one, if it moved
    is_relit: bool = False  # whether the light has jumped, so that every colour is new


class Tracker(Protocol):
    @property
    def name(self) -> str:
        """Names the tracker in cache keys, so it must change whenever its tracks would."""

    def update(self, state: TrackerState, found: Observations) -> Indices:
        """Return each box's track [N]: a number from 0, or -1 to leave the box out.

        All that it remembers goes in `state`, which is empty at the start and after each cut. The
        index stores it, so that a stopped run resumes.
        """


MAX_LOST_S = 2.5  # a track ends when it has been out of sight for this long
_VELOCITY_MEMORY_S = 0.8  # the running means forget over about this long
_APPEARANCE_MEMORY_S = 1.25

# A link's cost is roughly a negative log-likelihood.
_MAX_COST = 5.0
_POSITION_SIGMA = 0.2  # a box this many of its own sizes from where it was expected costs 1
_POSITION_SIGMA_PER_S = 0.192  # that distance grows with the time since it was seen
_POSITION_SIGMA_WHEN_NEW = 0.2  # and by this, divided by the number of times it was seen
_FOLLOWED_SIZES = 0.01  # in a tie, a box moved with the world, and the camera did not follow it
_SIZE_FLOOR = 0.01  # added to sizes, since those of tiny boxes are noise
_RESIZE_COST = 1.2
_EMBEDDING_COST = 4.0
_COLOUR_COST = 6.0
_SCORE_COST = 0.4
_LOST_COST_PER_S = 0.8
# A box may have swerved if it matches a track's appearance well enough, and by this much better
# than any box elsewhere does. Its distance then costs only a share of its logarithm.
_DISTINCT_LEAD = 1.0
_MAX_DISTINCT_COST = 3.0
_SWERVE_COST = 0.5

# An established or confident track is matched before a short-lived duplicate of it.
_ESTABLISHED_S = 1.5
_ESTABLISHED_LEAD = 1.0
_SCORE_LEAD = 0.3


class _Tracks(NamedTuple):
    """H live tracks."""

    ids: Indices  # [H]
    lost_s: Floats  # [H] 0 where seen in the latest frame
    sightings: Floats  # [H]
    box: Floats  # [H, 4] as last seen
    velocity: Floats  # [H, 2] picture fractions a second
    carried: Floats  # [H, 2] its last centre, moved along with the camera since then
    world_velocity: Floats  # [H, 2] its velocity without the camera's
    score: Floats  # [H] this and the next two are running means, which survive a brief occlusion
    embedding: Floats  # [H, D]
    palette: Floats  # [H, P]

    @classmethod
    def started(cls, found: Observations, rows: Indices, first_id: int) -> "_Tracks":
        box, zeros = found.box[rows], np.zeros(len(rows), np.float32)
        still = np.zeros((2, len(rows), 2), np.float32)
        motion = box, still[0], box_centre(box), still[1]
        looks = found.score[rows], found.embedding[rows], found.palette[rows]
        return cls._make([first_id + np.arange(len(rows)), zeros, zeros + 1, *motion, *looks])

    def motions(self) -> tuple[tuple[NDArray[Any], Floats], ...]:
        """Return two pairs of a position and a velocity, either of which may predict the next box.

        One is in the picture, which suits what the camera follows. The other is in the world.
        """
        return (box_centre(self.box), self.velocity), (self.carried, self.world_velocity)


class BoxTracker:
    """Links boxes by their position, speed, size, embedding and colours."""

    name = "box tracker 1"

    def update(self, state: TrackerState, found: Observations) -> Indices:
        if not state:
            state |= _Tracks.started(found, np.arange(0), 0)._asdict() | {"next_id": np.array(0)}
        tracks = _Tracks._make(state[name] for name in _Tracks._fields)
        # This comes before the gap is added: time without a frame cannot show an absence.
        has_gone = has_left(tracks.box, tracks.velocity * tracks.lost_s[:, None])
        tracks = _Tracks._make(x[~has_gone & (tracks.lost_s < MAX_LOST_S)] for x in tracks)
        tracks.lost_s[:] += found.gap_s
        if found.camera is not None:
            tracks.carried[:] = tracks.carried @ found.camera[:, :2].T + found.camera[:, 2]

        established = (tracks.sightings * found.gap_s / _ESTABLISHED_S).clip(max=1)
        lead = _ESTABLISHED_LEAD * established + _SCORE_LEAD * tracks.score
        cost = _link_costs(tracks, found)
        linked, rows = greedy_matching(np.where(cost < _MAX_COST, cost - lead[:, None], np.inf))
        _observe(tracks, linked, found, rows)
        new_rows = np.delete(np.arange(len(found.box)), rows)
        new = _Tracks.started(found, new_rows, int(state["next_id"]))
        state |= zip(_Tracks._fields, concatenated([tracks, new]), strict=True)
        state["next_id"] = np.array(state["next_id"] + len(new_rows))
        ids = np.empty(len(found.box), np.int64)
        ids[rows], ids[new_rows] = tracks.ids[linked], new.ids
        return ids


def _link_costs(tracks: _Tracks, found: Observations) -> Array:
    """Return the cost [H, N] of linking each track to each box."""
    gap_s, square = tracks.lost_s[:, None], np.array([found.aspect, 1.0])
    was, now = box_size(tracks.box)[:, None] * square, box_size(found.box) * square
    expected = np.stack([origin + velocity * gap_s for origin, velocity in tracks.motions()])
    offset = (box_centre(found.box) - expected[:, :, None]) * square  # [2, H, N, 2]
    distance = np.hypot(offset[..., 0], offset[..., 1])
    size = np.sqrt(np.maximum(was.prod(-1), now.prod(-1))) + _SIZE_FLOOR
    sigma = _POSITION_SIGMA + _POSITION_SIGMA_PER_S * gap_s
    distance = np.minimum(distance[0] + _FOLLOWED_SIZES * size, distance[1])
    position_cost = distance / size / (sigma + _POSITION_SIGMA_WHEN_NEW / tracks.sightings[:, None])
    resized = np.abs(np.log((now + _SIZE_FLOOR) / (was + _SIZE_FLOOR))).sum(-1)
    appearance_cost = (
        _RESIZE_COST * resized
        + _EMBEDDING_COST * _cosine_distances(tracks.embedding, found.embedding)
        + _COLOUR_COST * _cosine_distances(tracks.palette, found.palette) * (not found.is_relit)
        + _SCORE_COST * np.abs(tracks.score[:, None] - found.score)
    )
    missed_s = gap_s - np.float32(found.gap_s)
    is_elsewhere = box_intersection(found.box[:, None], found.box) == 0  # [N, N]
    runner_up = np.where(is_elsewhere, appearance_cost[:, None], np.inf).min(-1, initial=np.inf)
    is_distinct = appearance_cost < (runner_up - _DISTINCT_LEAD).clip(max=_MAX_DISTINCT_COST)
    swerve_cost = _SWERVE_COST * np.log1p(position_cost)
    position_cost = np.where(is_distinct & (missed_s <= 0), swerve_cost, position_cost)
    return np.asarray(position_cost + appearance_cost + _LOST_COST_PER_S * missed_s)


def _cosine_distances(means: Floats, new: Floats) -> Floats:
    lengths = np.linalg.norm(means, axis=1, keepdims=True).clip(min=1e-12)
    # einsum stays on this thread, where BLAS would wake a pool that competes with torch's.
    return np.asarray(1 - np.einsum("hd,nd->hn", means / lengths, new))


def _observe(tracks: _Tracks, linked: Indices, found: Observations, rows: Indices) -> None:
    """Update the tracks that were `linked` to these rows, in place."""

    def rate(memory_s: float) -> Floats:
        """A running mean is a plain mean at first, and later forgets."""
        return (1 / tracks.sightings[linked, None]).clip(min=min(1, found.gap_s / memory_s))

    centre = box_centre(found.box[rows])
    for origin, velocity in tracks.motions():
        step = (centre - origin[linked]) / tracks.lost_s[linked, None]
        velocity[linked] += rate(_VELOCITY_MEMORY_S) * (step - velocity[linked])
    tracks.lost_s[linked] = 0
    tracks.sightings[linked] += 1
    tracks.box[linked], tracks.carried[linked] = found.box[rows], centre
    share = rate(_APPEARANCE_MEMORY_S)
    tracks.score[linked] += share[:, 0] * (found.score[rows] - tracks.score[linked])
    tracks.embedding[linked] += share * (found.embedding[rows] - tracks.embedding[linked])
    share = np.maximum(share, found.is_relit)
    tracks.palette[linked] += share * (found.palette[rows] - tracks.palette[linked])


def greedy_matching(cost: Array) -> tuple[Indices, Indices]:
    """Pair the rows of `cost` with its columns, cheapest first. An infinite cost is never taken.

    Each round takes all the pairs that are each other's cheapest. That gives the same result as
    taking one pair at a time, in two or three rounds.
    """
    cost, rows = cost.copy(), np.arange(len(cost))
    column_of = np.full(len(cost), -1)
    while np.isfinite(cost).any():
        best = cost.argmin(1)
        is_mutual = (cost.argmin(0)[best] == rows) & np.isfinite(cost[rows, best])
        column_of[is_mutual] = best[is_mutual]
        cost[is_mutual] = cost[:, best[is_mutual]] = np.inf
    return rows[column_of >= 0], column_of[column_of >= 0]
