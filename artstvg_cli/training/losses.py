"""The losses of paper §3.5, and the per-frame ones that let a model say "absent" or "twice"."""

import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.cascade.losses import boundary_bumps, boundary_kl, weighted_mean
from artstvg_cli.cascade.step import Prediction
from artstvg_cli.runtime import box_ops
from artstvg_cli.search.who.features import DecoderInput
from artstvg_cli.training.examples import ON_TARGET, Targets

WEIGHTS = {
    "kl": 10.0,
    "l1": 5.0,
    "iou": 3.0,
    "inside": 30.0,
    "ends": 2.0,
    "pointer": 0.5,
    "residual": 1.2,
}


def losses(prediction: Prediction, targets: Targets, features: DecoderInput) -> dict[str, Tensor]:
    """Each term of WEIGHTS, unweighted."""
    counts, has_box = targets.weight > 0, targets.has_box
    bumps = boundary_bumps(targets.inside > ON_TARGET)  # [B, T, 2]
    ends, inside = prediction.timing[..., :2], prediction.timing[..., 2]
    fit = box_ops.iou(features.regions, targets.box[:, :, None]).masked_fill(
        ~features.region_valid, -1e4
    )
    error = F.smooth_l1_loss(prediction.box, targets.box, reduction="none", beta=0.01).sum(-1)
    return {
        "kl": boundary_kl(ends, bumps, counts),
        "l1": weighted_mean(error, has_box),
        "iou": weighted_mean(1 - box_ops.generalised_iou(prediction.box, targets.box), has_box),
        "inside": weighted_mean(_bce(inside, targets.inside), targets.weight),
        # This keeps the output near the prior for kinds of query that the labels lack.
        "residual": weighted_mean((inside - features.inside_prior) ** 2, counts),
        "ends": weighted_mean(_bce(ends, bumps).mean(-1), counts),
        "pointer": weighted_mean(
            -((20 * fit).softmax(-1) * prediction.pointer.log_softmax(-1)).sum(-1), has_box
        ),
    }


def _bce(logits: Tensor, truth: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, truth, reduction="none")
