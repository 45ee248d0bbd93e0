"""From the detector's proposal for every patch to the few things in a frame."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli import boxes
from artstvg_cli.open.backbones.detector import Patches, detector_logits


@dataclass(frozen=True)
class ProposalConfig:
    considered: int = 96  # the most thing-like patches
    min_objectness: float = -4.6  # a logit; 1%
    same_box_iou: float = 0.55  # of two proposals that overlap more, the weaker is dropped
    vote_iou: float = 0.65  # those that overlap a kept one this much are averaged into it
    vote_power: float = 2.0  # each by its probability to this power


class Nouns(NamedTuple):
    """Everyday nouns: a box is a thing in so far as one of them fits it."""

    embedding: Tensor  # [N, D] in the detector's space
    is_mover: Tensor  # [N] people, animals and vehicles

    def logits(self, patches: Patches) -> Tensor:
        """[P, N]"""
        return detector_logits(patches.embedding, patches.calibration, self.embedding)


class Things(NamedTuple):
    box: Tensor  # [N, 4] corners, as fractions of the picture
    embedding: Tensor  # [N, D] unit length
    calibration: Tensor  # [N, 2] see `detector_logits`
    objectness: Tensor  # [N] the logit of the best noun
    moverness: Tensor  # [N] the same, among people, animals and vehicles


def find_things(patches: Patches, nouns: Nouns, limit: int, config: ProposalConfig) -> Things:
    """The most thing-like boxes, each averaged with the proposals that it suppresses."""
    logits = nouns.logits(patches)
    objectness, order = logits.amax(-1).topk(min(config.considered, len(logits)))
    overlap = boxes.iou(patches.box[order, None], patches.box[order])  # [P, P]
    clashes = (overlap > config.same_box_iou).numpy()
    kept, is_taken = [0], clashes[0].copy()
    for index in range(1, int((objectness > config.min_objectness).sum())):
        if len(kept) < limit and not is_taken[index]:
            kept.append(index)
            is_taken |= clashes[index]
    may_vote = (overlap[kept] > config.vote_iou) + torch.eye(len(order))[kept] * 1e-6
    votes = may_vote * objectness.sigmoid() ** config.vote_power
    best = order[kept]
    return Things(
        F.normalize(votes, p=1, eps=1e-30) @ patches.box[order],
        patches.embedding[best],
        patches.calibration[best],
        objectness[kept],
        logits[best][:, nouns.is_mover].amax(-1),
    )
