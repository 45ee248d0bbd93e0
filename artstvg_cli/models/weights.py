"""A model's weights, as tensors and layers that are ready to run on the device."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.core.files import read_json
from artstvg_cli.runtime.device import Runtime, keep_freed_memory
from artstvg_cli.runtime.hub import Backbone, WeightFiles, backbone_folder, open_weight_files
from artstvg_cli.runtime.prepared import Int8Layers

Layer = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Weights:
    """The tensors whose names have one prefix. `weights / "name"` goes one level down."""

    files: WeightFiles
    config: dict[str, Any]
    runtime: Runtime
    int8: Int8Layers | None  # makes the large layers, if they are to run in int8
    prefix: str = ""
    names: Mapping[str, str] = field(default_factory=dict)  # see `renamed`

    def __truediv__(self, name: str) -> "Weights":
        return replace(self, prefix=f"{self.prefix}{name}.")

    def __contains__(self, name: str) -> bool:
        return self._key(name) in self.files

    def renamed(self, names: Mapping[str, str]) -> "Weights":
        """`names` maps the parts of a name that we use to those in this model's file."""
        return replace(self, names=names)

    def _key(self, name: str) -> str:
        return ".".join(self.names.get(part, part) for part in (self.prefix + name).split("."))

    def calibrate(self, run: Callable[[], object]) -> None:
        """See `Int8Layers.calibrate`."""
        if self.int8:
            self.int8.calibrate(run)

    def without_int8(self) -> "Weights":
        """For layers that see too few tokens to calibrate on."""
        return replace(self, int8=None)

    def mapped(self, name: str) -> Tensor:
        """Return a tensor that is memory-mapped from its file, and read only when it is used."""
        tensor: Tensor = self.files.get_tensor(self._key(name))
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
def open_weights(backbone: Backbone, runtime: Runtime, part: str) -> Iterator[Weights]:
    """`part` names what is made of the weights. Call `calibrate` once it is made."""
    keep_freed_memory()
    with open_weight_files(backbone) as files:
        config = read_json(backbone_folder(backbone) / "config.json")
        yield Weights(files, config, runtime, Int8Layers(backbone, part) if runtime.int8 else None)
