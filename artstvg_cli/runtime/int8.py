"""A linear layer in 8-bit integers, for x86 processors."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

# Without VNNI, each two neighbouring products are summed in 16 bits, and inputs go up to 255.
_MAX_PAIR = 127
Affine = Callable[[], tuple[Tensor, Tensor]]  # returns a layer's weight and bias


class Int8Linear:
    """Each token and each output channel has a scale of its own, so rows stay independent.

    A few input channels of a ViT are always huge, and would leave no levels for the rest. The
    first call, which runs in fp32, measures them: their mean goes into the bias, and half of their
    spread into the weights (SmoothQuant, Xiao et al. 2023). Make that call on a fixed input.
    """

    def __init__(self, affine: Affine) -> None:
        """`affine` waits for the first call, so that only one layer at a time is held in fp32."""
        self.affine: Affine | None = affine

    def __call__(self, x: Tensor) -> Tensor:
        if self.affine:
            (self.weight, self.bias), self.affine = self.affine(), None
            exact = F.linear(x.float(), self.weight, self.bias)
            self._calibrate(x.float().flatten(0, -2))
            return exact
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

    def _calibrate(self, x: Tensor) -> None:
        mean, spread = x.mean(0), x.std(0, correction=0)
        # One picture leaves some channels idle that others will use.
        spread = spread + spread.mean() + 1e-6
        self.smoothing = (self.weight[::8].square().mean(0).sqrt().add(1e-4) / spread).sqrt()
        self.shift, self.bias = -mean * self.smoothing, self.bias + self.weight @ mean
        weight = self.weight / self.smoothing
        pairs = (weight[:, ::2] + weight[:, 1::2]).abs_().amax(1)
        largest = torch.maximum(weight.amax(1), -weight.amin(1))
        self.steps = torch.maximum(largest / 127, pairs / _MAX_PAIR) + 1e-12
        levels = weight.div_(self.steps[:, None]).round_()
        self.sums, self.zeros = levels.sum(1) * self.steps, torch.zeros(len(weight)).long()
        self.weight = torch.ops.onednn.qlinear_prepack(levels.char(), None)


def has_int8_kernels() -> bool:
    """Try the kernels out. They are internal to torch, so any release may change them."""
    x = torch.linspace(-1, 1, 64).view(4, 16)
    try:
        layer = Int8Linear(lambda: (torch.eye(16), torch.zeros(16)))
        return torch.allclose(layer(x), layer(x), atol=0.05)  # the first call is exact
    except (AttributeError, RuntimeError, TypeError):
        return False
