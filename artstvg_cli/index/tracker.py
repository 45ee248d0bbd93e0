"""Linking each frame's detections into tracks. It knows neither the detector nor the query.

It works in NumPy, whose calls on arrays this small cost a fraction of torch's.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Array
from artstvg_cli.core.boxes import box_centre, box_intersection, box_size, has_left
from artstvg_cli.core.pace import frames_in

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]


class Observations(NamedTuple):
    """What the tracker needs to know of the N boxes in one frame."""

    box: Floats  # [N, 4] corners, as fractions of the picture
    score: Floats  # [N] logits
    embedding: Floats  # [N, D] of unit length
    colours: Floats  # [N, parts, bins] for each part of a box, a histogram that sums to one


class Links(NamedTuple):
    """Pairs of a track's slot and a box's row in the `Observations`."""

    slots: Indices
    rows: Indices


MAX_LOST_S = 2.5  # a track ends when it has been out of sight for this long
_VELOCITY_MEMORY_S = 0.78125  # the running means forget over about this long
_APPEARANCE_MEMORY_S = 1.25

# A link's cost is roughly a negative log-likelihood.
_MAX_COST = 5.0
_POSITION_SIGMA = 0.2  # a box this many of its own sizes from where it was expected costs 1
_POSITION_SIGMA_PER_S = 0.192  # that distance grows with the time since it was seen
_POSITION_SIGMA_WHEN_NEW = 0.2  # and by this, divided by the number of times it was seen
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
_ESTABLISHED_S = 1.5625
_ESTABLISHED_LEAD = 1.0
_SCORE_LEAD = 0.3
_FADING_PER_S = 0.64  # a lost track's score falls this fast, until a new box takes its slot


class Tracks(NamedTuple):
    """The state of H slots, each empty or holding one track. The caller owns it."""

    ids: Indices  # [H] -1 where empty
    next_id: Indices  # []
    lost_frames: Floats  # [H] 0 where seen in the latest frame
    seen_frames: Floats  # [H]
    box: Floats  # [H, 4] as last seen
    velocity: Floats  # [H, 2] picture fractions a frame
    carried: Floats  # [H, 2] its last centre, moved along with the camera since then
    world_velocity: Floats  # [H, 2] its velocity without the camera's
    link_cost: Floats  # [H] how poorly the latest box fitted its track
    score: Floats  # [H] this and the next two are running means, which survive a brief occlusion
    embedding: Floats  # [H, D]
    colours: Floats  # [H, parts, bins]

    @classmethod
    def empty(cls, slots: int, like: Observations) -> "Tracks":
        def zeros(*shape: int) -> Floats:
            return np.zeros((slots, *shape), np.float32)

        return cls(
            ids=np.full(slots, -1),
            next_id=np.array(0),
            lost_frames=zeros(),
            seen_frames=zeros(),
            box=zeros(4),
            velocity=zeros(2),
            carried=zeros(2),
            world_velocity=zeros(2),
            link_cost=zeros(),
            score=zeros(),
            embedding=zeros(*like.embedding.shape[1:]),
            colours=zeros(*like.colours.shape[1:]),
        )


@dataclass(frozen=True)
class Tracker:
    fps: float
    allow_swerves: bool = True

    def update(
        self,
        tracks: Tracks,
        found: Observations,
        is_cut: bool,
        aspect: float,
        steps: int = 1,
        camera: Array | None = None,
    ) -> Links:
        """Link one frame's boxes to the tracks, which are changed in place. A cut ends every track.

        The frame's width is `aspect` times its height, and it comes `steps` frames after the last.
        `camera` [2, 3] maps points of the last frame to this one.
        """
        # This comes before `steps` is added: frames that were skipped cannot show an absence.
        tracks.ids[self.have_ended(tracks) | is_cut] = -1
        tracks.lost_frames[:] += steps
        if camera is not None:
            tracks.carried[:] = tracks.carried @ camera[:, :2].T + camera[:, 2]
        cost = self._link_costs(tracks, found, aspect, steps)
        slots, rows = linked = self._match(tracks, cost)
        tracks.link_cost[slots] = cost[slots, rows]
        trust = self._rate(tracks.seen_frames[slots, None], _VELOCITY_MEMORY_S)
        for origin, velocity in _motions(tracks):
            step = (box_centre(found.box[rows]) - origin[slots]) / tracks.lost_frames[slots, None]
            velocity[slots] += trust * (step - velocity[slots])
        self._observe(tracks, found, linked)
        started = self._start_tracks(tracks, found, np.delete(np.arange(len(found.box)), rows))
        return Links(*map(np.concatenate, zip(linked, started, strict=True)))

    def have_ended(self, tracks: Tracks) -> NDArray[np.bool_]:
        """[H]: which tracks have been hidden for too long, or have gone out of the picture."""
        is_overdue = tracks.lost_frames >= frames_in(MAX_LOST_S, self.fps)
        return is_overdue | has_left(tracks.box, tracks.velocity * tracks.lost_frames[:, None])

    def _link_costs(self, tracks: Tracks, found: Observations, aspect: float, steps: int) -> Array:
        """Return the cost [H, N] of linking each slot to each box."""
        gap, square = tracks.lost_frames[:, None], np.array([aspect, 1.0])
        was, now = box_size(tracks.box)[:, None] * square, box_size(found.box) * square
        expected = np.stack([origin + velocity * gap for origin, velocity in _motions(tracks)])
        offset = (box_centre(found.box) - expected[:, :, None]) * square  # [2, H, N, 2]
        distance = np.hypot(offset[..., 0], offset[..., 1]).min(0)
        size = np.sqrt(np.maximum(was.prod(-1), now.prod(-1))) + _SIZE_FLOOR
        when_new = _POSITION_SIGMA_WHEN_NEW / tracks.seen_frames[:, None].clip(min=1)
        sigma = _POSITION_SIGMA + _POSITION_SIGMA_PER_S / self.fps * gap + when_new
        resized = np.abs(np.log((now + _SIZE_FLOOR) / (was + _SIZE_FLOOR))).sum(-1)
        # einsum stays on this thread, where BLAS would wake a pool that competes with torch's.
        lengths = np.linalg.norm(tracks.embedding, axis=1, keepdims=True).clip(min=1e-12)
        cosine = np.einsum("hd,nd->hn", tracks.embedding / lengths, found.embedding)
        shared_colour = np.einsum("hpb,npb->hn", np.sqrt(tracks.colours), np.sqrt(found.colours))
        position_cost = distance / (size * sigma)
        appearance_cost = (
            _RESIZE_COST * resized
            + _EMBEDDING_COST * (1 - cosine)
            + _COLOUR_COST * (1 - shared_colour / found.colours.shape[1])
            + _SCORE_COST * np.abs(tracks.score[:, None] - found.score)
        )
        if self.allow_swerves:
            is_elsewhere = box_intersection(found.box[:, None], found.box) == 0  # [N, N]
            rival = np.where(is_elsewhere, appearance_cost[:, None], np.inf).min(-1)
            is_distinct = appearance_cost < (rival - _DISTINCT_LEAD).clip(max=_MAX_DISTINCT_COST)
            may_swerve = is_distinct & (gap == steps)  # it was seen in the last sample
            position_cost = np.where(
                may_swerve, _SWERVE_COST * np.log1p(position_cost), position_cost
            )
        cost = position_cost + appearance_cost + _LOST_COST_PER_S / self.fps * (gap - steps)
        return np.where(tracks.ids[:, None] < 0, np.inf, cost)

    def _match(self, tracks: Tracks, cost: Array) -> Links:
        established = frames_in(_ESTABLISHED_S, self.fps)
        priority = tracks.seen_frames.clip(max=established) * (_ESTABLISHED_LEAD / established)
        priority = priority + _SCORE_LEAD * tracks.score
        return greedy_matching(np.where(cost < _MAX_COST, cost - priority[:, None], np.inf))

    def _start_tracks(self, tracks: Tracks, found: Observations, unlinked: Indices) -> Links:
        """Start tracks in empty slots, or in place of weaker tracks that are out of sight."""
        worth = tracks.score - _FADING_PER_S / self.fps * tracks.lost_frames
        worth = np.where(tracks.ids < 0, -np.inf, np.where(tracks.lost_frames == 0, np.inf, worth))
        rows = unlinked[np.argsort(-found.score[unlinked], kind="stable")][: len(worth)]
        slots = np.argsort(worth, kind="stable")[: len(rows)]
        is_better = found.score[rows] > worth[slots]  # the best box against the weakest track
        slots, _ = links = Links(slots[is_better], rows[is_better])
        tracks.ids[slots] = tracks.next_id + np.arange(len(slots))
        tracks.next_id[...] += len(slots)
        for field in tracks.seen_frames, tracks.velocity, tracks.world_velocity, tracks.link_cost:
            field[slots] = 0
        self._observe(tracks, found, links)
        return links

    def _observe(self, tracks: Tracks, found: Observations, links: Links) -> None:
        slots, rows = links
        tracks.lost_frames[slots] = 0
        tracks.seen_frames[slots] += 1
        tracks.box[slots], tracks.carried[slots] = found.box[rows], box_centre(found.box[rows])
        rate = self._rate(tracks.seen_frames[slots], _APPEARANCE_MEMORY_S)
        for name in ("score", "embedding", "colours"):
            usual, new = getattr(tracks, name), getattr(found, name)[rows]
            share = rate.reshape(-1, *[1] * (new.ndim - 1))
            usual[slots] = (1 - share) * usual[slots] + share * new

    def _rate(self, seen_frames: Floats, memory_s: float) -> Floats:
        """Return the rate of a running mean, which is a plain mean at first and later forgets."""
        return (1 / seen_frames).clip(min=min(1, 1 / (memory_s * self.fps)))


def greedy_matching(cost: Array) -> Links:
    """Pair the rows of `cost` with its columns, cheapest first. An infinite cost is never taken.

    Each round takes all the pairs that are each other's cheapest. That gives the same result as
    taking one pair at a time, in two or three rounds.
    """
    cost, slots = cost.copy(), np.arange(len(cost))
    row_of = np.full(len(cost), -1)
    while np.isfinite(cost).any():
        best = cost.argmin(1)
        is_mutual = (cost.argmin(0)[best] == slots) & np.isfinite(cost[slots, best])
        row_of[is_mutual] = best[is_mutual]
        cost[is_mutual] = cost[:, best[is_mutual]] = np.inf
    return Links(slots[row_of >= 0], row_of[row_of >= 0])


def _motions(tracks: Tracks) -> tuple[tuple[NDArray[Any], Floats], ...]:
    """Return two pairs of a position and a velocity, either of which may predict the next box.

    One is in the picture, which suits what the camera follows. The other is in the world.
    """
    return (box_centre(tracks.box), tracks.velocity), (tracks.carried, tracks.world_velocity)
