"""From a detector's many proposals to the few objects in a frame."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.errors import NotANumberError
from artstvg_cli.models.protocols import Detector, Proposals
from artstvg_cli.runtime import box_ops

_CONSIDERED_PROPOSALS = 96  # those with the highest objectness
_MIN_OBJECTNESS = -4.6  # a logit, which is a probability of 1%
_SAME_BOX_IOU = 0.55  # of two proposals that overlap more, the weaker is suppressed
_VOTE_IOU = 0.65  # proposals that overlap a kept one this much are averaged into its box,
_VOTE_POWER = 2.0  # each weighted by its probability to this power


class Nouns(NamedTuple):
    """Everyday nouns. A box counts as an object in so far as one of them fits it."""

    embedding: Tensor  # [N, D] in the detector's space
    is_mover: Tensor  # [N] bool: a "mover" is a person, an animal or a vehicle


class Detections(NamedTuple):
    box: Tensor  # [N, 4] corners, as fractions of the picture
    embedding: Tensor  # [N, D] unit length
    extras: Tensor  # [N, E] see `Proposals`
    objectness: Tensor  # [N] the logit of the best noun
    mover_score: Tensor  # [N] the logit of the best noun for a mover


def rows_of(detections: Detections, rows: Tensor | slice) -> Detections:
    return Detections(*(field[rows] for field in detections))


def joined(parts: Sequence[Detections]) -> Detections:
    return Detections(*map(torch.cat, zip(*parts, strict=True)))


def noun_logits(proposals: Proposals | Detections, detector: Detector, nouns: Nouns) -> Tensor:
    """Return [P, nouns]."""
    return detector.logits(proposals.embedding, proposals.extras, nouns.embedding)


def select_objects(
    proposals: Proposals, detector: Detector, nouns: Nouns, limit: int
) -> Detections:
    """Non-maximum suppression with box voting. The best proposal is kept, however weak."""
    if not all(x.sum().isfinite() for x in proposals):
        raise NotANumberError(detector.name)
    logits = noun_logits(proposals, detector, nouns)
    objectness, order = logits.amax(-1).topk(min(_CONSIDERED_PROPOSALS, len(logits)))
    overlap = box_ops.iou(proposals.box[order, None], proposals.box[order])  # [P, P]
    suppresses = (overlap > _SAME_BOX_IOU).numpy()
    kept, is_suppressed = [0], suppresses[0].copy()
    for index in range(1, int((objectness > _MIN_OBJECTNESS).sum())):
        if len(kept) < limit and not is_suppressed[index]:
            kept.append(index)
            is_suppressed |= suppresses[index]
    may_vote = (overlap[kept] > _VOTE_IOU) + torch.eye(len(order))[kept] * 1e-6
    votes = may_vote * objectness.sigmoid() ** _VOTE_POWER
    best = order[kept]
    return Detections(
        F.normalize(votes, p=1, eps=1e-30) @ proposals.box[order],
        proposals.embedding[best],
        proposals.extras[best],
        objectness[kept],
        logits[best][:, nouns.is_mover].amax(-1),
    )
