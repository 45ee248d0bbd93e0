"""A linear layer in 8-bit integers, for x86 processors."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

# Without VNNI, each two neighbouring products are summed in 16 bits, and inputs go up to 255.
_MAX_PAIR = 127


class Quantised(NamedTuple):
    """A layer of I inputs and O outputs, ready to run. Each output channel has its own scale."""

    levels: Tensor  # [O, I] int8
    steps: Tensor  # [O] the weight that one level stands for
    sums: Tensor  # [O] of each channel's weights
    bias: Tensor  # [O]
    smoothing: Tensor  # [I] inputs are multiplied by this,
    shift: Tensor  # [I] and then this is added


class Int8Linear:
    """Each token is quantised with a scale of its own, so rows stay independent."""

    def __init__(self, layer: Quantised) -> None:
        self.weight = torch.ops.onednn.qlinear_prepack(layer.levels, None)
        # Copies, so that the file that the layer was mapped from can be let go.
        self.steps, self.sums, self.bias, self.smoothing, self.shift = (
            x.clone() for x in layer[1:]
        )
        self.zeros = torch.zeros(len(self.steps), dtype=torch.long)

    def __call__(self, x: Tensor) -> Tensor:
        x = torch.addcmul(self.shift, x, self.smoothing)
        low = x.amin(-1, keepdim=True)
        step = (x.amax(-1, keepdim=True) - low) / 255 + 1e-12
        x.mul_(1 / step).add_(0.5 - low / step)
        levels = torch.from_numpy(x.numpy().astype(np.uint8))  # torch's cast is not vectorised
        y: Tensor = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, self.weight, self.steps, self.zeros, None, 1.0, 0, torch.float32,
            "none", [], "",
        )  # fmt: skip
        return torch.addcmul(self.bias, y, step, out=y).addcmul_(low, self.sums)


def quantise(weight: Tensor, bias: Tensor, x: Tensor) -> Quantised:
    """Quantise a layer's weight [O, I] for inputs like `x` [N, I].

    A few input channels of a ViT are always huge, and would leave no levels for the rest. So their
    mean goes into the bias, and half of their spread into the weights (SmoothQuant, Xiao et al.
    2023).
    """
    mean, spread = x.mean(0), x.std(0, correction=0)
    # One picture leaves some channels idle that others will use.
    spread = spread + spread.mean() + 1e-6
    smoothing = (weight[::8].square().mean(0).sqrt().add(1e-4) / spread).sqrt()
    bias, weight = bias + weight @ mean, weight / smoothing
    pairs = (weight[:, ::2] + weight[:, 1::2]).abs_().amax(1)
    largest = torch.maximum(weight.amax(1), -weight.amin(1))
    steps = torch.maximum(largest / 127, pairs / _MAX_PAIR) + 1e-12
    levels = weight.div_(steps[:, None]).round_()
    return Quantised(
        levels.char(), steps, levels.sum(1) * steps, bias, smoothing, -mean * smoothing
    )


def has_int8_kernels() -> bool:
    """Try the kernels out. They are internal to torch, so any release may change them."""
    x = torch.linspace(-1, 1, 64).view(4, 16)
    try:
        layer = Int8Linear(quantise(torch.eye(16), torch.zeros(16), x))
        return torch.allclose(layer(x), x, atol=0.05)
    except (AttributeError, RuntimeError, TypeError):
        return False
