"""Ridge logistic regression of a clip's class on its features."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.search.when.actions import NOTHING, NUISANCES, ActionConfig, ActionHead
from artstvg_cli.training.actions.examples import Example

_RIDGE = 10.0
_USUAL_VARIANCE = 0.001  # of a unit vector in one direction; a nuisance is shrunk to about this


def classes_of(examples: Sequence[Example]) -> tuple[str, ...]:
    return NOTHING, *sorted({example.label for example in examples} - {NOTHING})


def standardised(examples: Sequence[Example]) -> tuple[Tensor, Tensor, Tensor]:
    """Return their features [N, F], so that one ridge suits all, and the mean and deviation [F]."""
    x = torch.from_numpy(np.stack([example.features for example in examples])).float()
    mean, deviation = x.mean(0), x.std(0) + 1e-6
    return (x - mean) / deviation, mean, deviation


def fit_head(config: ActionConfig, examples: Sequence[Example]) -> ActionHead:
    head = ActionHead(replace(config, classes=classes_of(examples)))
    x, mean, deviation = standardised(examples)
    truth = torch.tensor([head.config.classes.index(example.label) for example in examples])
    # A rare class would hardly ever be named, so its examples count for more.
    worth = truth.bincount().rsqrt()
    worth /= worth[truth].mean()
    weight, bias = (torch.nn.init.zeros_(part) for part in head.linear.parameters())
    optimiser = torch.optim.LBFGS([weight, bias], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        value = (
            F.cross_entropy(head(x), truth, worth, reduction="sum")
            + _RIDGE / 2 * weight.square().sum()
        )
        value.backward()
        return value

    optimiser.step(loss)
    with torch.no_grad():  # so that it takes the features as they come
        bias -= weight.div_(deviation) @ mean
    head.mean.copy_(mean[: config.width])
    head.deviation.copy_(deviation[: config.width])
    head.nuisances.copy_(nuisances_of(F.normalize(x[:, : config.width]), truth))
    return head.eval()


def nuisances_of(x: Tensor, truth: Tensor) -> Tensor:
    """Within-class whitening of [N, D]. With U as the result, `x - x @ U.T @ U` is whitened."""
    members = F.one_hot(truth).float()  # [N, classes]
    centres = members.T @ x / members.sum(0).clamp(min=1)[:, None]
    variances, axes = torch.linalg.eigh(torch.cov((x - centres[truth]).T))
    kept = (_USUAL_VARIANCE / (variances[-NUISANCES:].clamp(min=0) + _USUAL_VARIANCE)).sqrt()
    return torch.as_tensor((1 - kept).sqrt()[:, None] * axes.T[-NUISANCES:])
