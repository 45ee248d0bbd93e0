"""From a detector's many proposals to the few objects in a frame."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.core.nouns import MOVERS
from artstvg_cli.errors import NotANumberError
from artstvg_cli.models.confidence import FAINT_LOGIT, LIKELY_LOGIT, match_logits
from artstvg_cli.models.protocols import Detector, Proposals
from artstvg_cli.runtime import box_ops

MAX_OBJECTS = 200  # in one frame
_MAX_WEAK_OBJECTS = 24  # a frame gets objects that are less than likely only while it has fewer
_CONSIDERED_PROPOSALS = 96  # those with the highest objectness, and all the likely ones
_SAME_BOX_IOU = 0.55  # of two proposals that overlap more, the weaker is suppressed
_VOTE_IOU = 0.65  # proposals that overlap a kept one this much are averaged into its box,
_VOTE_POWER = 2.0  # each weighted by its probability to this power


class Detections(NamedTuple):
    box: Tensor  # [N, 4] corners, as fractions of the picture
    embedding: Tensor  # [N, D] unit length
    extras: Tensor  # [N, E] see `Proposals`
    by_noun: Tensor  # [N, nouns] each everyday noun's logit

    @property
    def objectness(self) -> Tensor:
        return self.by_noun.amax(-1)

    @property
    def mover_score(self) -> Tensor:
        """[N]: the best logit for a "mover", which is a person, an animal or a vehicle."""
        return self.by_noun[:, : len(MOVERS)].amax(-1)


def rows_of(detections: Detections, rows: Tensor | slice) -> Detections:
    return Detections(*(field[rows] for field in detections))


def joined(parts: Sequence[Detections]) -> Detections:
    return Detections(*map(torch.cat, zip(*parts, strict=True)))


def noun_logits(proposals: Proposals, detector: Detector, nouns: Tensor) -> Tensor:
    """Return [P, nouns]. `nouns` [nouns, D] holds its embeddings of the everyday ones."""
    return match_logits(detector, proposals.embedding, proposals.extras, nouns)


def select_objects(proposals: Proposals, detector: Detector, nouns: Tensor) -> Detections:
    """Non-maximum suppression with box voting. The best proposal is kept, however weak."""
    if not all(x.sum().isfinite() for x in proposals):
        raise NotANumberError(detector.name)
    logits = noun_logits(proposals, detector, nouns)
    likely = int((logits.amax(-1) > LIKELY_LOGIT).sum())
    objectness, order = logits.amax(-1).topk(min(max(_CONSIDERED_PROPOSALS, likely), len(logits)))
    overlap = box_ops.iou(proposals.box[order, None], proposals.box[order])  # [P, P]
    suppresses = (overlap > _SAME_BOX_IOU).numpy()
    kept, is_suppressed = [0], suppresses[0].copy()
    for index in range(1, int((objectness > FAINT_LOGIT).sum())):
        if has_room(len(kept), index < likely) and not is_suppressed[index]:
            kept.append(index)
            is_suppressed |= suppresses[index]
    may_vote = (overlap[kept] > _VOTE_IOU) + torch.eye(len(order))[kept] * 1e-6
    votes = may_vote * objectness.sigmoid() ** _VOTE_POWER
    best = order[kept]
    return Detections(
        F.normalize(votes, p=1, eps=1e-30) @ proposals.box[order],
        proposals.embedding[best],
        proposals.extras[best],
        logits[best],
    )


def has_room(objects: int, is_likely: bool) -> bool:
    """Whether a frame that has this many objects takes one more."""
    return objects < (MAX_OBJECTS if is_likely else _MAX_WEAK_OBJECTS)
