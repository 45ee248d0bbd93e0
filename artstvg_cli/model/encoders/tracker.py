"""Linking each frame's boxes into tracks, without the query. A track is one hypothesis."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from artstvg_cli.model import boxes
from artstvg_cli.model.backbones.detector import Patches, detector_logits
from artstvg_cli.model.encoders.colours import colour_shares
from artstvg_cli.model.encoders.text import References
from artstvg_cli.model.storage import prefixed, under

MAX_LOST_FRAMES = 8
_MAX_LINK_COST = 5.0
_PROPOSALS = 96
MIN_OBJECTNESS = -4.6  # a logit; 1%
_SAME_BOX_IOU = 0.55


class Candidates(NamedTuple):
    """N things in one frame."""

    box: Tensor  # [N, 4]
    embedding: Tensor  # [N, D]
    calibration: Tensor  # [N, 2]
    objectness: Tensor  # [N] the logit of the best reference noun
    moverness: Tensor  # [N] the same, among people, animals and vehicles
    colours: Tensor  # [N, 2, colours]


def noun_logits(patches: Patches, references: References) -> Tensor:
    """[P, nouns]"""
    return detector_logits(patches.embedding, patches.calibration, references.nouns.detector)


def find_candidates(
    patches: Patches, rgb: NDArray[np.uint8], references: References, limit: int
) -> Candidates:
    """The most thing-like boxes, each averaged with the proposals that it suppresses."""
    logits = noun_logits(patches, references)
    objectness, order = logits.amax(-1).topk(min(_PROPOSALS, len(logits)))
    overlap = boxes.iou(patches.box[order, None], patches.box[order])  # [P, P]
    clashes = (overlap > _SAME_BOX_IOU).numpy()
    kept = [0]
    for index in range(1, int((objectness > MIN_OBJECTNESS).sum())):
        if len(kept) < limit and not clashes[index, kept].any():
            kept.append(index)
    votes = (
        (overlap[kept] > 0.65) + torch.eye(len(order))[kept] * 1e-6
    ) * objectness.sigmoid() ** 2
    box = F.normalize(votes, p=1, eps=1e-30) @ patches.box[order]
    best = order[kept]
    return Candidates(
        box,
        patches.embedding[best],
        patches.calibration[best],
        objectness[kept],
        logits[best][:, references.is_mover].amax(-1),
        colour_shares(rgb, box),
    )


@dataclass
class Tracks:
    """The tracker's state: H slots, each empty or holding one track."""

    ids: Tensor  # [H] -1 where empty
    lost_frames: Tensor  # [H] 0 where seen in the latest frame
    seen_frames: Tensor  # [H]
    velocity: Tensor  # [H, 2] picture fractions a frame
    link_cost: Tensor  # [H] how poorly the latest box fitted its track
    latest: Candidates  # as last seen
    usual: Candidates  # a running mean, which a passing occlusion does not wipe out
    next_id: int = 0

    @classmethod
    def empty(cls, slots: int, like: Candidates) -> "Tracks":
        latest, usual = (
            Candidates(*(x.new_zeros(slots, *x.shape[1:]) for x in like)) for _ in range(2)
        )
        lost, seen, cost = torch.zeros(3, slots)
        velocity = torch.zeros(slots, 2)
        return cls(torch.full((slots,), -1), lost, seen, velocity, cost, latest, usual)

    def saved(self) -> dict[str, Tensor]:
        tensors = {name: x for name, x in vars(self).items() if isinstance(x, Tensor)}
        tensors |= prefixed("latest.", self.latest._asdict())
        tensors |= prefixed("usual.", self.usual._asdict())
        return tensors | {"next_id": torch.tensor(self.next_id)}

    @classmethod
    def restored(cls, saved: dict[str, Tensor]) -> "Tracks":
        plain = (saved[field.name] for field in fields(cls)[:5])
        boxed = (Candidates(**under(name, saved)) for name in ("latest.", "usual."))
        return cls(*plain, *boxed, int(saved["next_id"]))  # type: ignore[arg-type, call-arg]

    def update(self, found: Candidates, is_cut: bool, aspect: float) -> None:
        """Take in a frame whose width is `aspect` times its height. A cut ends every track."""
        self.lost_frames += 1
        self.ids[(self.lost_frames > MAX_LOST_FRAMES) | is_cut] = -1
        cost = self._link_costs(found, aspect)
        slots, rows = self._match(cost)
        self.link_cost[slots] = cost[slots, rows]
        step = boxes.centre(found.box[rows]) - boxes.centre(self.latest.box[slots])
        trust = (1 / self.seen_frames[slots, None]).clamp(min=0.4)
        self.velocity[slots] += trust * (
            step / self.lost_frames[slots, None] - self.velocity[slots]
        )
        self._see(slots, found, rows)
        for row in sorted(set(range(len(found.box))) - set(rows)):
            self._begin(found, row)

    def _link_costs(self, found: Candidates, aspect: float) -> Tensor:
        """[H, N]: roughly a negative log-likelihood that a box continues a track."""
        gap = self.lost_frames[:, None]
        square = torch.tensor([aspect, 1.0])
        was, now = boxes.size(self.latest.box)[:, None] * square, boxes.size(found.box) * square
        expected = boxes.centre(self.latest.box) + self.velocity * gap
        miss = ((boxes.centre(found.box) - expected[:, None]) * square).norm(dim=-1)
        reach = torch.maximum(was.prod(-1), now.prod(-1)).sqrt() + 0.01
        doubt = 0.2 + 0.06 * gap + 0.2 / self.seen_frames[:, None].clamp(min=1)
        resized = ((now + 0.01) / (was + 0.01)).log().abs().sum(-1)
        unlike = 1 - F.normalize(self.usual.embedding) @ found.embedding.T
        shared_colour = (self.usual.colours[:, None] * found.colours).sqrt().sum(-1).mean(-1)
        cost: Tensor = (
            miss / (reach * doubt)
            + 1.2 * resized
            + 4.0 * unlike
            + 6.0 * (1 - shared_colour)
            + 0.4 * (self.usual.objectness[:, None] - found.objectness).abs()
            + 0.25 * (gap - 1)
        )
        return cost.masked_fill(self.ids[:, None] < 0, torch.inf)

    def _match(self, cost: Tensor) -> tuple[list[int], list[int]]:
        """Cheapest links first; an established track goes before a stray double of it."""
        standing = self.seen_frames.clamp(max=5) * 0.2 + 0.3 * self.usual.objectness
        allowed = (cost < _MAX_LINK_COST).nonzero()
        rank = (cost - standing[:, None])[allowed.unbind(1)].argsort(stable=True)
        links: dict[int, int] = {}
        for slot, row in allowed[rank].tolist():
            if slot not in links and row not in links.values():
                links[slot] = row
        return list(links), list(links.values())

    def _begin(self, found: Candidates, row: int) -> None:
        """Start a track in an empty slot, or in place of a weaker track that is out of sight."""
        worth = self.usual.objectness - 0.2 * self.lost_frames
        worth = worth.masked_fill(self.lost_frames == 0, torch.inf)
        worth = worth.masked_fill(self.ids < 0, -torch.inf)
        slot = int(worth.argmin())
        if worth[slot] < found.objectness[row]:
            self.ids[slot] = self.next_id
            self.next_id += 1
            self.seen_frames[slot] = self.velocity[slot] = self.link_cost[slot] = 0
            self._see([slot], found, [row])

    def _see(self, slots: list[int], found: Candidates, rows: list[int]) -> None:
        self.lost_frames[slots] = 0
        self.seen_frames[slots] += 1
        rate = (1 / self.seen_frames[slots]).clamp(min=0.25)
        for latest, usual, new in zip(self.latest, self.usual, found, strict=True):
            latest[slots] = new[rows]
            usual[slots] = usual[slots].lerp(new[rows], rate.view(-1, *[1] * (new.dim() - 1)))
