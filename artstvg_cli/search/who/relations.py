"""What only geometry can settle: which of several like things is left, taller, or by the van."""

from dataclasses import dataclass

import torch
from torch import Tensor

from artstvg_cli.models.confidence import PLAUSIBLE_LOGIT
from artstvg_cli.runtime import box_ops

_OPPOSITE = {"left": "right", "top": "bottom", "short": "tall", "small": "big", "far": "near"}


@dataclass(frozen=True)
class RelationConfig:
    same_iou: float = 0.5  # two boxes that overlap this much are one thing
    part_share: float = 0.7  # a head or a coat lies this far within its owner, and is no rival
    rival_logits: float = 2.0  # a box that fits this much worse still counts as a rival
    other_logit: float = PLAUSIBLE_LOGIT  # from which the detector sees the query's other object
    sharpness: float = 2.0  # of those two bounds

    # Each gain scales a difference that anybody would notice to about 1.
    place_gain: float = 20.0  # on the centre, as a share of the picture
    height_gain: float = 12.0  # on the logarithm of the height
    size_gain: float = 8.0  # and of the size
    near_size_gain: float = 3.0  # near things are large, and stand lower
    near_foot_gain: float = 10.0
    beside_gain: float = 2.0
    outsized_lead: float = 4.0  # a rival that is larger by this many such differences dwarfs a box


class Relations:
    """For each box [T, H], the others in its frame that the query might as well mean."""

    def __init__(self, box: Tensor, seen: Tensor, config: RelationConfig) -> None:
        self.box, self.seen, self.config = box, seen, config
        area = box_ops.area(box) + 1e-6
        one, other = box[:, :, None], box[:, None]
        self.is_other = seen[:, None] & (box_ops.iou(one, other) < config.same_iou)  # [T, H, H]
        smaller = area[:, :, None].minimum(area[:, None])
        self.is_apart = self.is_other & (
            box_ops.intersection(one, other) < config.part_share * smaller
        )
        self.is_within = self.is_other & ~self.is_apart & (area[:, :, None] < area[:, None])
        gaps = one[..., :2].maximum(other[..., :2]) - one[..., 2:].minimum(other[..., 2:])
        self.closeness = (-gaps.clamp(min=0).norm(dim=-1) / area.sqrt()[..., None]).exp()

    def rank_key(self, rank: str) -> Tensor:
        """Return [T, H], which is higher for a box that is further left, taller, and so on."""
        c, (x, y) = self.config, box_ops.centre(self.box).unbind(-1)
        height = (box_ops.size(self.box)[..., 1] + 1e-3).log()
        extent = (box_ops.area(self.box) + 1e-6).log() / 2
        keys = {
            "right": c.place_gain * x,
            "bottom": c.place_gain * y,
            "middle": -c.place_gain * (x - 0.5).abs(),
            "tall": c.height_gain * height,
            "big": c.size_gain * extent,
            "near": c.near_size_gain * extent + c.near_foot_gain * self.box[..., 3],
        }
        return keys[rank] if rank in keys else -keys[_OPPOSITE[rank]]

    def beside(self, logit: Tensor) -> Tensor:
        """[T, H], 0 to 1: how close each box is to a thing that has this detector `logit`."""
        logit = logit.masked_fill(~self.seen, -20)
        is_there = (self.config.sharpness * (logit - self.config.other_logit)).sigmoid()
        is_it = is_there * (logit - logit.amax(1, keepdim=True)).exp()
        return torch.amax(self.closeness * self.is_other * is_it[:, None], 2)

    def behind_owner(self, logit: Tensor) -> Tensor:
        """[T, H], 0 or more: how far a box's `logit` is under that of a box that it lies within."""
        return torch.amax(self.is_within * (logit[:, None] - logit[..., None]).relu(), 2)

    def outdone(self, key: Tensor, fit: Tensor) -> Tensor:
        """[T, H], 0 to 1: how clearly one of the frame's best fits leads a box in `key`.

        `fit` is each box's logit so far.
        """
        best = fit.masked_fill(~self.seen, -torch.inf).amax(1, keepdim=True)
        return self._behind(key, fit, best)

    def outsized(self, fit: Tensor) -> Tensor:
        """[T, H], 0 to 1: how clearly a box is dwarfed by one that fits about as well."""
        return self._behind(self.rank_key("big") / self.config.outsized_lead, fit, fit)

    def _behind(self, key: Tensor, fit: Tensor, bar: Tensor) -> Tensor:
        margin = fit[:, None] - bar[..., None] + self.config.rival_logits
        is_rival = (self.config.sharpness * margin).sigmoid() * self.is_apart
        return torch.amax(is_rival * (key[:, None] - key[..., None]).clamp(0, 1), 2)
