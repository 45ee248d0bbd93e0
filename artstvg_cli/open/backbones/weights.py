"""A backbone's file, handed out as tensors and layers that are ready to run on the device."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.files import read_json
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.runtime.hub import Backbone, backbone_folder, weights_file

Layer = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Weights:
    """The tensors under one prefix of the file. `weights / "name"` goes one level down."""

    file: Any
    config: dict[str, Any]
    runtime: Runtime
    prefix: str = ""
    allows_int8: bool = True

    def __truediv__(self, name: str) -> "Weights":
        return replace(self, prefix=f"{self.prefix}{name}.")

    def __contains__(self, name: str) -> bool:
        return self.prefix + name in self.file.keys()  # noqa: SIM118 (the file is no dict)

    @property
    def is_int8(self) -> bool:
        return self.runtime.int8 and self.allows_int8

    def without_int8(self) -> "Weights":
        """For layers that see too few tokens to calibrate on."""
        return replace(self, allows_int8=False)

    def mapped(self, name: str) -> Tensor:
        """Not read until it is used; the file stays mapped while the tensor lives."""
        tensor: Tensor = self.file.get_tensor(self.prefix + name)
        return tensor.float()

    def tensor(self, name: str) -> Tensor:
        return self.mapped(name).to(self.runtime.device, copy=True)

    def norm(self, name: str, eps: float = 1e-5) -> Layer:
        weight, bias = self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")
        return partial(F.layer_norm, normalized_shape=bias.shape, weight=weight, bias=bias, eps=eps)

    def affine(self, name: str) -> tuple[Tensor, Tensor]:
        weight = self.mapped(f"{name}.weight").flatten(1)
        has_bias = f"{name}.bias" in self
        return weight, self.mapped(f"{name}.bias") if has_bias else torch.zeros(len(weight))

    def linear(self, name: str) -> Layer:
        return dense(*self.affine(name), self.runtime)


def dense(weight: Tensor, bias: Tensor, runtime: Runtime) -> Layer:
    """A linear layer that takes any float type, and gives the runtime's."""
    # Beside int8 layers, a tensor left in the file would keep their fp32 originals in memory too.
    weight, bias = (x.to(runtime.device, runtime.dtype, copy=runtime.int8) for x in (weight, bias))
    return lambda x: F.linear(x.to(runtime.dtype), weight, bias)


@contextmanager
def opened(backbone: Backbone, runtime: Runtime) -> Iterator[Weights]:
    # Having freed so large a block, glibc keeps smaller ones for reuse, where it would have given
    # each layer's output back to the system and faulted it in again (see mallopt(3)).
    torch.empty(31 << 20, dtype=torch.uint8)
    with weights_file(backbone) as file:
        yield Weights(file, read_json(backbone_folder(backbone) / "config.json"), runtime)
