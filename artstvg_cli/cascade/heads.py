"""What turns decoded queries into a box or a time, and a box into the motion feature under it."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from artstvg_cli.cascade.config import PointerConfig
from artstvg_cli.runtime import box_ops


def mlp(*widths: int, zero_init: bool = False) -> nn.Sequential:
    """With `zero_init` its output starts at zero, so that training learns a residual on a prior."""
    layers = [nn.Linear(a, b) for a, b in pairwise(widths)]
    if zero_init:
        nn.init.zeros_(layers[-1].weight)
        nn.init.zeros_(layers[-1].bias)
    return nn.Sequential(*[part for layer in layers for part in (layer, nn.ReLU())][:-1])


class PointerHead(nn.Module):
    """Points at one of A candidate boxes, the first being the hypothesis's own, and refines it."""

    def __init__(self, width: int, config: PointerConfig) -> None:
        super().__init__()
        self.config = config
        self.mlp = mlp(2 * width, width, 5, zero_init=True)

    def forward(
        self, query: Tensor, appearance: Tensor, regions: Tensor, valid: Tensor
    ) -> tuple[Tensor, Tensor]:
        """[..., C], [..., A, C], [..., A, 4] and [..., A] to a box [..., 4] and logits [..., A]."""
        pairs = torch.cat(torch.broadcast_tensors(query[..., None, :], appearance), -1)
        residual, shift = self.mlp(pairs).split([1, 4], -1)
        is_own = torch.arange(valid.shape[-1], device=valid.device) == 0
        logits = (residual[..., 0] + self.config.own_box_logit * is_own).masked_fill(~valid, -1e4)
        refined = regions + self.config.max_shift * shift.tanh() * box_ops.size(regions).tile(2)
        box = refined.take_along_dim(logits.argmax(-1)[..., None, None], -2)[..., 0, :]
        # The gradient passes the clamp, or an edge that is beyond the border could never come back.
        return box + (box.clamp(0, 1) - box).detach(), logits

    def pool(self, box: Tensor, motion: Tensor, regions: Tensor, valid: Tensor) -> Tensor:
        """Candidates overlap, so those that fit the box [..., 4] best stand for it: [..., C]."""
        fit = self.config.pool_sharpness * box_ops.iou(box[..., None, :], regions)
        return (fit.masked_fill(~valid, -1e4).softmax(-1)[..., None] * motion).sum(-2)


class BoxHead(nn.Module):
    """The paper's SpatialHead. It takes PointerHead's arguments, and points at nothing."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mlp = mlp(width, width, width, 4)

    def forward(self, query: Tensor, *_: Tensor) -> tuple[Tensor, Tensor]:
        return box_ops.to_corners(self.mlp(query).sigmoid()), query[..., :0]

    def pool(self, box: Tensor, motion: Tensor, regions: Tensor, valid: Tensor) -> Tensor:
        """RoI pooling to 1 x 1: the maximum [..., C] over the grid's cells that the box touches."""
        box = box[..., None, :]
        apart = (box[..., :2] > regions[..., 2:]) | (box[..., 2:] < regions[..., :2])
        return motion.masked_fill((apart.any(-1) | ~valid)[..., None], -1e4).amax(-2)


class SpanHead(nn.Module):
    """The paper's TemporalHead for start and end, and ours for "inside": logits [..., 3]."""

    def __init__(self, width: int, detach_inside: bool) -> None:
        super().__init__()
        self.ends, self.inside = mlp(width, width, 2), mlp(width, width, 1)
        self.detach_inside = detach_inside

    def forward(self, query: Tensor) -> Tensor:
        inside = self.inside(query.detach() if self.detach_inside else query)
        return torch.cat([self.ends(query), inside], -1)
