"""What only geometry can settle: which of several like things is left, taller, or by the van."""

import torch
from torch import Tensor

from artstvg_cli.model import boxes

_RIVAL_LOGITS = 2.0  # a box that fits this much worse still counts as one of the like things


class Rivals:
    """For each box [T, H], the others in its frame that the query might as well mean."""

    def __init__(self, box: Tensor, seen: Tensor) -> None:
        self.box, self.seen = box, seen
        area = boxes.area(box) + 1e-6
        shared = boxes.intersection(box[:, :, None], box[:, None])  # [T, H, H]
        self.is_other = seen[:, None] & (boxes.iou(box[:, :, None], box[:, None]) < 0.5)
        # A head or a coat is a part of its owner, not a rival.
        self.is_apart = self.is_other & (shared < 0.7 * area[:, :, None].minimum(area[:, None]))
        gaps = box[:, :, None, :2].maximum(box[:, None, :, :2]) - box[:, :, None, 2:].minimum(
            box[:, None, :, 2:]
        )
        self.closeness = (-gaps.clamp(min=0).norm(dim=-1) / area.sqrt()[..., None]).exp()

    def rank_key(self, rank: str) -> Tensor:
        """[T, H]: higher is more so. A lead of 1 is one that anybody would see."""
        x, y = boxes.centre(self.box).unbind(-1)
        height = (boxes.size(self.box)[..., 1] + 1e-3).log()
        extent = (boxes.area(self.box) + 1e-6).log() / 2
        depth = 3 * extent + 10 * self.box[..., 3]  # near things are large, and stand lower
        keys = {"right": 20 * x, "bottom": 20 * y, "tall": 12 * height, "big": 8 * extent}
        keys |= {"near": depth, "middle": -20 * (x - 0.5).abs()}
        opposite = {
            "left": "right",
            "top": "bottom",
            "short": "tall",
            "small": "big",
            "far": "near",
        }
        return keys[rank] if rank in keys else -keys[opposite[rank]]

    def beside(self, logit: Tensor) -> Tensor:
        """[T, H], 0 to 1: how close each box is to a thing that has this detector `logit`."""
        logit = logit.masked_fill(~self.seen, -20)
        is_it = (2 * (logit + 3)).sigmoid() * (logit - logit.amax(1, keepdim=True)).exp()
        return torch.amax(self.closeness * self.is_other * is_it[:, None], 2)

    def outdone(self, key: Tensor, fit: Tensor) -> Tensor:
        """[T, H], 0 to 1: how clearly one of the frame's best fits leads a box in `key`.

        `fit` is each box's logit so far.
        """
        best = fit.masked_fill(~self.seen, -torch.inf).amax(1, keepdim=True)
        return self._behind(key, fit, best)

    def outsized(self, fit: Tensor) -> Tensor:
        """The same for size, among the boxes that fit as well as each one does."""
        return self._behind(self.rank_key("big") / 4, fit, fit)

    def _behind(self, key: Tensor, fit: Tensor, bar: Tensor) -> Tensor:
        is_rival = (2 * (fit[:, None] - bar[..., None] + _RIVAL_LOGITS)).sigmoid() * self.is_apart
        return torch.amax(is_rival * (key[:, None] - key[..., None]).clamp(0, 1), 2)
