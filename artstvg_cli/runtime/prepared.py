"""A model's int8 layers, which are quantised once and then kept on disk.

They are kept beside the downloaded models, in the hub's cache for files that are derived from them.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from artstvg_cli.core.files import remove_leftovers, settled_state, write_bytes
from artstvg_cli.runtime.hub import Backbone, backbone_folder, weight_paths
from artstvg_cli.runtime.int8 import Int8Linear, Quantised, quantise
from artstvg_cli.runtime.integrity import derived_folder

_VERSION = 2  # raise this whenever the layers, their order or their calibration change
Affine = Callable[[], tuple[Tensor, Tensor]]  # returns a layer's weight and bias


class Int8Layers:
    """Make each layer with `linear`, always in the same order, and then call `calibrate`."""

    def __init__(self, backbone: Backbone, part: str) -> None:
        """`part` tells apart the sets of layers that are made from one backbone."""
        name = f"{backbone.repo} {part}".replace("/", "--").replace(" ", "--")
        self._path = derived_folder("int8") / f"{name}.safetensors"
        state = settled_state(*weight_paths(backbone_folder(backbone)))
        self._source = state and f"{_VERSION} {state}"
        self._quantised = _read(self._path, self._source)  # by the layer's number
        self._is_stored, self._count = bool(self._quantised), 0

    def linear(self, affine: Affine) -> Callable[[Tensor], Tensor]:
        """`affine` waits for the calibration, so that only one layer at a time is held in fp32."""
        number, self._count = self._count, self._count + 1
        if self._is_stored:
            return Int8Linear(self._quantised.pop(number))
        ready: Int8Linear | None = None

        def layer(x: Tensor) -> Tensor:
            nonlocal ready
            if ready:
                return ready(x)
            weight, bias = affine()
            self._quantised[number] = quantise(weight, bias, x.float().flatten(0, -2))
            ready = Int8Linear(self._quantised[number])
            return F.linear(x.float(), weight, bias)

        return layer

    @torch.inference_mode()
    def calibrate(self, run: Callable[[], object]) -> None:
        """`run` must call each layer once, on a fixed input. It is not needed for stored layers."""
        if self._is_stored:
            return
        run()
        tensors = {
            f"{number}.{name}": x.contiguous()
            for number, layer in self._quantised.items()
            for name, x in layer._asdict().items()
        }
        self._quantised.clear()
        if self._source:
            facts = {"source": self._source, "checksum": _checksum(tensors)}
            with suppress(OSError):  # then the next run quantises them again
                self._path.parent.mkdir(parents=True, exist_ok=True)
                remove_leftovers(self._path)
                write_bytes(self._path, save(tensors, facts))


def _read(path: Path, source: str | None) -> dict[int, Quantised]:
    """Map the stored layers. There are none if they are damaged, or were made from other files."""
    with suppress(OSError, SafetensorError), safe_open(path, "pt") as file:
        facts = file.metadata() or {}
        if source and facts.get("source") == source:
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            if facts.get("checksum") == _checksum(tensors):
                return {
                    number: Quantised(*(tensors[f"{number}.{x}"] for x in Quantised._fields))
                    for number in range(len(tensors) // len(Quantised._fields))
                }
    return {}


def _checksum(tensors: dict[str, Tensor]) -> str:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(name.encode(), checksum)
        checksum = zlib.crc32(tensors[name].numpy().data, checksum)
    return str(checksum)
