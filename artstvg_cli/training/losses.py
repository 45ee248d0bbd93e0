"""The losses of paper §3.5, and the per-frame ones that let a model say "absent" or "twice"."""

import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.model import boxes
from artstvg_cli.model.encoders.evidence import Evidence
from artstvg_cli.model.step import Prediction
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
_SIGMA_FRAMES = 2.0


def losses(prediction: Prediction, targets: Targets, evidence: Evidence) -> dict[str, Tensor]:
    """Each term of WEIGHTS, unweighted."""
    counts, has_box = targets.weight > 0, targets.has_box
    bumps = boundary_bumps(targets.inside > ON_TARGET)  # [B, T, 2]
    ends, inside = prediction.timing[..., :2], prediction.timing[..., 2]
    fit = boxes.iou(evidence.regions, targets.box[:, :, None]).masked_fill(
        ~evidence.region_valid, -1e4
    )
    error = F.smooth_l1_loss(prediction.box, targets.box, reduction="none", beta=0.01).sum(-1)
    return {
        "kl": boundary_kl(ends, bumps, counts),
        "l1": _mean(error, has_box),
        "iou": _mean(1 - boxes.generalised_iou(prediction.box, targets.box), has_box),
        "inside": _mean(_bce(inside, targets.inside), targets.weight),
        # Where the labels do not insist, as for kinds of query that they lack, the prior stands.
        "residual": _mean((inside - evidence.inside_prior) ** 2, counts),
        "ends": _mean(_bce(ends, bumps).mean(-1), counts),
        "pointer": _mean(
            -((20 * fit).softmax(-1) * prediction.pointer.log_softmax(-1)).sum(-1), has_box
        ),
    }


def boundary_bumps(inside: Tensor) -> Tensor:
    """[B, T] bool to Gaussians [B, T, 2], of height 1, on each event's first and last frame."""
    padded = F.pad(inside, (1, 1))
    is_boundary = torch.stack([inside & ~padded[:, :-2], inside & ~padded[:, 2:]], -1)
    frame = torch.arange(inside.shape[1], device=inside.device)
    bell = (-((frame[:, None] - frame) ** 2) / (2 * _SIGMA_FRAMES**2)).exp()
    return (bell[..., None] * is_boundary[:, None]).amax(2)


def boundary_kl(
    logits: Tensor, bumps: Tensor, counts: Tensor, target_first: bool = False
) -> Tensor:
    """KL(prediction ‖ target) of start and end over time, averaged over frames.

    This is the form of the paper's predecessors, which its weight of 10 assumes. With
    `target_first` it is KL(target ‖ prediction), which does not stall when the guess is far off.
    """
    mask = counts[..., None]
    log_guess = logits.masked_fill(~mask, -1e4).log_softmax(1)
    truth = F.normalize((bumps + 1e-6) * mask, p=1, dim=1)
    gap = log_guess - (truth + 1e-6).log()
    divergence = (-truth * gap if target_first else log_guess.exp() * gap).sum(-1)
    return _mean(divergence, counts & (bumps.amax((1, 2)) > 0)[:, None])


def _bce(logits: Tensor, truth: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, truth, reduction="none")


def _mean(values: Tensor, weight: Tensor) -> Tensor:
    return (values * weight).sum() / weight.sum().clamp(min=1)
