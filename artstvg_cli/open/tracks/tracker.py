"""Linking each frame's detections into tracks. It knows neither the detector nor the query."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli import boxes
from artstvg_cli.sampled import frames_in


class Detections(Protocol):
    """N boxes in one frame, from any detector."""

    @property
    def box(self) -> Tensor:
        """[N, 4] corners, as fractions of the picture."""

    @property
    def score(self) -> Tensor:
        """[N] logits."""

    @property
    def embedding(self) -> Tensor:
        """[N, D] of unit length."""

    @property
    def colours(self) -> Tensor:
        """[N, parts, bins]: for each part of a box, a histogram that sums to one."""


@dataclass(frozen=True)
class TrackerConfig:
    max_lost_s: float = 2.5  # a track outlives this long out of sight
    velocity_memory_s: float = 0.78125  # the running means forget over about this long
    look_memory_s: float = 1.25

    # A link's cost is roughly a negative log-likelihood.
    max_cost: float = 5.0
    doubt: float = 0.2  # a box this many of its own sizes from where it was expected costs 1
    doubt_per_s: float = 0.192  # more, by the time since it was seen
    doubt_when_new: float = 0.2  # and more, over the number of times that it was
    size_floor: float = 0.01  # added to sizes, since those of tiny boxes are noise
    resize_cost: float = 1.2
    embedding_cost: float = 4.0
    colour_cost: float = 6.0
    score_cost: float = 0.4
    lost_cost_per_s: float = 0.8
    # A box that looks this much more like a track than any elsewhere, and like enough, may have
    # swerved: its distance then costs only a share of its logarithm. None never allows for that.
    distinct_lead: float | None = 1.0
    max_distinct_cost: float = 3.0
    swerve_cost: float = 0.5

    # An established or sure track chooses before a stray double of it.
    established_s: float = 1.5625
    established_lead: float = 1.0
    score_lead: float = 0.3
    fading_per_s: float = 0.64  # what a lost track's score loses, against a newcomer's for its slot


class Tracks(NamedTuple):
    """The state of H slots, each empty or holding one track. The caller owns it."""

    ids: Tensor  # [H] -1 where empty
    next_id: Tensor  # []
    lost_frames: Tensor  # [H] 0 where seen in the latest frame
    seen_frames: Tensor  # [H]
    box: Tensor  # [H, 4] as last seen
    velocity: Tensor  # [H, 2] picture fractions a frame
    carried: Tensor  # [H, 2] where the camera's movement since would have taken its centre
    own_velocity: Tensor  # [H, 2] apart from the camera's
    link_cost: Tensor  # [H] how poorly the latest box fitted its track
    score: Tensor  # [H] these three are running means, which a passing occlusion does not wipe out
    embedding: Tensor  # [H, D]
    colours: Tensor  # [H, parts, bins]

    @classmethod
    def empty(cls, slots: int, like: Detections) -> "Tracks":
        shapes = (
            (),
            (),
            (4,),
            (2,),
            (2,),
            (2,),
            (),
            (),
            like.embedding.shape[1:],
            like.colours.shape[1:],
        )
        zeros = (torch.zeros(slots, *shape) for shape in shapes)
        return cls._make([torch.full((slots,), -1), torch.tensor(0), *zeros])


@dataclass(frozen=True)
class Tracker:
    config: TrackerConfig
    fps: float

    def update(
        self,
        tracks: Tracks,
        found: Detections,
        is_cut: bool,
        aspect: float,
        steps: int = 1,
        camera: Tensor | None = None,
    ) -> dict[int, int]:
        """Take in a frame whose width is `aspect` times its height. A cut ends every track.

        It comes `steps` frames after the last, and `camera` [2, 3] takes points of that one to
        this. Changes `tracks` in place, and returns the row of `found` that each seen slot took.
        """
        # Only frames that were looked at can show that a thing has gone.
        has_gone = tracks.lost_frames >= frames_in(self.config.max_lost_s, self.fps)
        tracks.ids[has_gone | is_cut] = -1
        tracks.lost_frames.add_(steps)
        if camera is not None:
            tracks.carried.copy_(tracks.carried @ camera[:, :2].T + camera[:, 2])
        cost = self._link_costs(tracks, found, aspect, steps)
        links = self._match(tracks, cost)
        slots, rows = as_indices(links)
        tracks.link_cost[slots] = cost[slots, rows]
        trust = self._rate(tracks.seen_frames[slots, None], self.config.velocity_memory_s)
        for origin, velocity in _motions(tracks):
            step = (boxes.centre(found.box[rows]) - origin[slots]) / tracks.lost_frames[slots, None]
            velocity[slots] += trust * (step - velocity[slots])
        self._see(tracks, slots, found, rows)
        return links | self._begin(tracks, found, {*range(len(found.box))} - {*links.values()})

    def _link_costs(self, tracks: Tracks, found: Detections, aspect: float, steps: int) -> Tensor:
        """[H, N]"""
        c, gap = self.config, tracks.lost_frames[:, None]
        square = torch.tensor([aspect, 1.0])
        was, now = boxes.size(tracks.box)[:, None] * square, boxes.size(found.box) * square
        expected = torch.stack([origin + velocity * gap for origin, velocity in _motions(tracks)])
        miss = ((boxes.centre(found.box) - expected[:, :, None]) * square).norm(dim=-1).amin(0)
        reach = torch.maximum(was.prod(-1), now.prod(-1)).sqrt() + c.size_floor
        when_new = c.doubt_when_new / tracks.seen_frames[:, None].clamp(min=1)
        doubt = c.doubt + c.doubt_per_s / self.fps * gap + when_new
        resized = ((now + c.size_floor) / (was + c.size_floor)).log().abs().sum(-1)
        unlike = 1 - F.normalize(tracks.embedding) @ found.embedding.T
        shared_colour = (tracks.colours[:, None] * found.colours).sqrt().sum(-1).mean(-1)
        astray = miss / (reach * doubt)
        looks = (
            c.resize_cost * resized
            + c.embedding_cost * unlike
            + c.colour_cost * (1 - shared_colour)
            + c.score_cost * (tracks.score[:, None] - found.score).abs()
        )
        if c.distinct_lead is not None:
            is_elsewhere = boxes.intersection(found.box[:, None], found.box) == 0  # [N, N]
            rival = looks[:, None].masked_fill(~is_elsewhere, torch.inf).amin(-1)
            is_distinct = looks < (rival - c.distinct_lead).clamp(max=c.max_distinct_cost)
            may_swerve = is_distinct & (gap == steps)  # it was seen in the last sample
            astray = torch.where(may_swerve, c.swerve_cost * astray.log1p(), astray)
        cost: Tensor = astray + looks + c.lost_cost_per_s / self.fps * (gap - steps)
        return cost.masked_fill(tracks.ids[:, None] < 0, torch.inf)

    def _match(self, tracks: Tracks, cost: Tensor) -> dict[int, int]:
        """Cheapest links first."""
        c, established = self.config, frames_in(self.config.established_s, self.fps)
        standing = tracks.seen_frames.clamp(max=established) * (c.established_lead / established)
        standing = standing + c.score_lead * tracks.score
        allowed = (cost < c.max_cost).nonzero()
        rank = (cost - standing[:, None])[allowed.unbind(1)].argsort(stable=True)
        links: dict[int, int] = {}
        for slot, row in allowed[rank].tolist():
            if slot not in links and row not in links.values():
                links[slot] = row
        return links

    def _begin(self, tracks: Tracks, found: Detections, unlinked: set[int]) -> dict[int, int]:
        """Start tracks in empty slots, or in place of weaker tracks that are out of sight."""
        worth = tracks.score - self.config.fading_per_s / self.fps * tracks.lost_frames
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
            tracks.own_velocity[slots] = 0
            self._see(tracks, slots, found, rows)
        return links

    def _see(self, tracks: Tracks, slots: Tensor, found: Detections, rows: Tensor) -> None:
        tracks.lost_frames[slots] = 0
        tracks.seen_frames[slots] += 1
        tracks.box[slots], tracks.carried[slots] = found.box[rows], boxes.centre(found.box[rows])
        rate = self._rate(tracks.seen_frames[slots], self.config.look_memory_s)
        for name in ("score", "embedding", "colours"):
            usual, new = getattr(tracks, name), getattr(found, name)[rows]
            usual[slots] = usual[slots].lerp(new, rate.view(-1, *[1] * (new.dim() - 1)))

    def _rate(self, seen_frames: Tensor, memory_s: float) -> Tensor:
        """Of a running mean: a plain mean at first, and later one that forgets."""
        return (1 / seen_frames).clamp(min=min(1, 1 / (memory_s * self.fps)))


def as_indices(links: dict[int, int]) -> tuple[Tensor, ...]:
    """Slots and rows. Indexing by a list would convert it again each time."""
    return torch.tensor([[*links], [*links.values()]], dtype=torch.long).unbind()


def _motions(tracks: Tracks) -> tuple[tuple[Tensor, Tensor], ...]:
    """From where, and how fast: in the picture, for what the camera follows, and in the world."""
    return (boxes.centre(tracks.box), tracks.velocity), (tracks.carried, tracks.own_velocity)
