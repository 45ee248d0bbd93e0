"""Ridge logistic regression of a clip's class on its features."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.search.when.actions import NOTHING, ActionConfig, ActionHead
from artstvg_cli.training.actions.examples import Example

_RIDGE = 10.0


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
    head.mean, head.deviation = mean[: config.width].clone(), deviation[: config.width].clone()
    return head.eval()
