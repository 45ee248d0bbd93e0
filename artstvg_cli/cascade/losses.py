"""The loss on an event's start and end (paper §3.5), which both presets train with."""

import torch
import torch.nn.functional as F
from torch import Tensor

_SIGMA_FRAMES = 2.0  # as the paper's predecessors have it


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
    return weighted_mean(divergence, counts & (bumps.amax((1, 2)) > 0)[:, None])


def weighted_mean(values: Tensor, weight: Tensor) -> Tensor:
    return (values * weight).sum() / weight.sum().clamp(min=1)
