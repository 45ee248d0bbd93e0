"""Linking each frame's detections into tracks. It knows neither the detector nor the query."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.core.pace import frames_in
from artstvg_cli.runtime import box_ops


class Observations(NamedTuple):
    """What the tracker needs to know of the N boxes in one frame."""

    box: Tensor  # [N, 4] corners, as fractions of the picture
    score: Tensor  # [N] logits
    embedding: Tensor  # [N, D] of unit length
    colours: Tensor  # [N, parts, bins] for each part of a box, a histogram that sums to one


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

    ids: Tensor  # [H] -1 where empty
    next_id: Tensor  # []
    lost_frames: Tensor  # [H] 0 where seen in the latest frame
    seen_frames: Tensor  # [H]
    box: Tensor  # [H, 4] as last seen
    velocity: Tensor  # [H, 2] picture fractions a frame
    carried: Tensor  # [H, 2] its last centre, moved along with the camera since then
    world_velocity: Tensor  # [H, 2] its velocity without the camera's
    link_cost: Tensor  # [H] how poorly the latest box fitted its track
    score: Tensor  # [H] this and the next two are running means, which survive a brief occlusion
    embedding: Tensor  # [H, D]
    colours: Tensor  # [H, parts, bins]

    @classmethod
    def empty(cls, slots: int, like: Observations) -> "Tracks":
        return cls(
            ids=torch.full((slots,), -1),
            next_id=torch.tensor(0),
            lost_frames=torch.zeros(slots),
            seen_frames=torch.zeros(slots),
            box=torch.zeros(slots, 4),
            velocity=torch.zeros(slots, 2),
            carried=torch.zeros(slots, 2),
            world_velocity=torch.zeros(slots, 2),
            link_cost=torch.zeros(slots),
            score=torch.zeros(slots),
            embedding=torch.zeros(slots, *like.embedding.shape[1:]),
            colours=torch.zeros(slots, *like.colours.shape[1:]),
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
        camera: Tensor | None = None,
    ) -> dict[int, int]:
        """Link one frame's boxes to the tracks, which are changed in place. A cut ends every track.

        The frame's width is `aspect` times its height, and it comes `steps` frames after the last.
        `camera` [2, 3] maps points of the last frame to this one. Returns, for each slot that was
        seen, its row in `found`.
        """
        # This comes before `steps` is added: frames that were skipped cannot show an absence.
        has_gone = tracks.lost_frames >= frames_in(MAX_LOST_S, self.fps)
        tracks.ids[has_gone | is_cut] = -1
        tracks.lost_frames.add_(steps)
        if camera is not None:
            tracks.carried.copy_(tracks.carried @ camera[:, :2].T + camera[:, 2])
        cost = self._link_costs(tracks, found, aspect, steps)
        links = self._match(tracks, cost)
        slots, rows = as_indices(links)
        tracks.link_cost[slots] = cost[slots, rows]
        trust = self._rate(tracks.seen_frames[slots, None], _VELOCITY_MEMORY_S)
        for origin, velocity in _motions(tracks):
            step = (box_ops.centre(found.box[rows]) - origin[slots]) / tracks.lost_frames[
                slots, None
            ]
            velocity[slots] += trust * (step - velocity[slots])
        self._observe(tracks, slots, found, rows)
        return links | self._start_tracks(
            tracks, found, {*range(len(found.box))} - {*links.values()}
        )

    def _link_costs(self, tracks: Tracks, found: Observations, aspect: float, steps: int) -> Tensor:
        """Return the cost [H, N] of linking each slot to each box."""
        gap = tracks.lost_frames[:, None]
        square = torch.tensor([aspect, 1.0])
        was, now = box_ops.size(tracks.box)[:, None] * square, box_ops.size(found.box) * square
        expected = torch.stack([origin + velocity * gap for origin, velocity in _motions(tracks)])
        distance = (
            ((box_ops.centre(found.box) - expected[:, :, None]) * square).norm(dim=-1).amin(0)
        )
        box_size = torch.maximum(was.prod(-1), now.prod(-1)).sqrt() + _SIZE_FLOOR
        when_new = _POSITION_SIGMA_WHEN_NEW / tracks.seen_frames[:, None].clamp(min=1)
        sigma = _POSITION_SIGMA + _POSITION_SIGMA_PER_S / self.fps * gap + when_new
        resized = ((now + _SIZE_FLOOR) / (was + _SIZE_FLOOR)).log().abs().sum(-1)
        cosine_distance = 1 - F.normalize(tracks.embedding) @ found.embedding.T
        shared_colour = (tracks.colours[:, None] * found.colours).sqrt().sum(-1).mean(-1)
        position_cost = distance / (box_size * sigma)
        appearance_cost = (
            _RESIZE_COST * resized
            + _EMBEDDING_COST * cosine_distance
            + _COLOUR_COST * (1 - shared_colour)
            + _SCORE_COST * (tracks.score[:, None] - found.score).abs()
        )
        if self.allow_swerves:
            is_elsewhere = box_ops.intersection(found.box[:, None], found.box) == 0  # [N, N]
            rival = appearance_cost[:, None].masked_fill(~is_elsewhere, torch.inf).amin(-1)
            is_distinct = appearance_cost < (rival - _DISTINCT_LEAD).clamp(max=_MAX_DISTINCT_COST)
            may_swerve = is_distinct & (gap == steps)  # it was seen in the last sample
            position_cost = torch.where(
                may_swerve, _SWERVE_COST * position_cost.log1p(), position_cost
            )
        cost: Tensor = position_cost + appearance_cost + _LOST_COST_PER_S / self.fps * (gap - steps)
        return cost.masked_fill(tracks.ids[:, None] < 0, torch.inf)

    def _match(self, tracks: Tracks, cost: Tensor) -> dict[int, int]:
        """Match greedily, with the cheapest links first."""
        established = frames_in(_ESTABLISHED_S, self.fps)
        priority = tracks.seen_frames.clamp(max=established) * (_ESTABLISHED_LEAD / established)
        priority = priority + _SCORE_LEAD * tracks.score
        allowed = (cost < _MAX_COST).nonzero()
        rank = (cost - priority[:, None])[allowed.unbind(1)].argsort(stable=True)
        links: dict[int, int] = {}
        for slot, row in allowed[rank].tolist():
            if slot not in links and row not in links.values():
                links[slot] = row
        return links

    def _start_tracks(
        self, tracks: Tracks, found: Observations, unlinked: set[int]
    ) -> dict[int, int]:
        """Start tracks in empty slots, or in place of weaker tracks that are out of sight."""
        worth = tracks.score - _FADING_PER_S / self.fps * tracks.lost_frames
        worth = worth.masked_fill(tracks.lost_frames == 0, torch.inf)
        worth = worth.masked_fill(tracks.ids < 0, -torch.inf)
        weakest, scores = sorted((x, n) for n, x in enumerate(worth.tolist())), found.score.tolist()
        links: dict[int, int] = {}
        for row in sorted(unlinked):
            if weakest and weakest[0][0] < scores[row]:
                links[weakest.pop(0)[1]] = row
        if links:
            slots, rows = as_indices(links)
            tracks.ids[slots] = tracks.next_id + torch.arange(len(links))
            tracks.next_id.add_(len(links))
            tracks.seen_frames[slots] = tracks.velocity[slots] = tracks.link_cost[slots] = 0
            tracks.world_velocity[slots] = 0
            self._observe(tracks, slots, found, rows)
        return links

    def _observe(self, tracks: Tracks, slots: Tensor, found: Observations, rows: Tensor) -> None:
        tracks.lost_frames[slots] = 0
        tracks.seen_frames[slots] += 1
        tracks.box[slots], tracks.carried[slots] = found.box[rows], box_ops.centre(found.box[rows])
        rate = self._rate(tracks.seen_frames[slots], _APPEARANCE_MEMORY_S)
        for name in ("score", "embedding", "colours"):
            usual, new = getattr(tracks, name), getattr(found, name)[rows]
            usual[slots] = usual[slots].lerp(new, rate.view(-1, *[1] * (new.dim() - 1)))

    def _rate(self, seen_frames: Tensor, memory_s: float) -> Tensor:
        """Return the rate of a running mean, which is a plain mean at first and later forgets."""
        return (1 / seen_frames).clamp(min=min(1, 1 / (memory_s * self.fps)))


def as_indices(links: dict[int, int]) -> tuple[Tensor, ...]:
    """Return the slots and the rows as tensors, which index faster than lists."""
    return torch.tensor([[*links], [*links.values()]], dtype=torch.long).unbind()


def _motions(tracks: Tracks) -> tuple[tuple[Tensor, Tensor], ...]:
    """Return two pairs of a position and a velocity, either of which may predict the next box.

    One is in the picture, which suits what the camera follows. The other is in the world.
    """
    return (box_ops.centre(tracks.box), tracks.velocity), (tracks.carried, tracks.world_velocity)
