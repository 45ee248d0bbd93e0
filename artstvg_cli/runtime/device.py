"""Choosing where the backbones run, and in which precision."""

import os
from dataclasses import dataclass

import torch

from artstvg_cli.errors import ArtstvgError, UsageError
from artstvg_cli.queries import Quality


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype  # of the backbones; the decoders are small, and stay fp32
    int8: bool = False  # the large layers of the `open` backbones are in int8 instead

    @property
    def precision(self) -> str:
        return "int8" if self.int8 else str(self.dtype).removeprefix("torch.")

    def autocast(self) -> torch.autocast:
        is_reduced = self.dtype != torch.float32
        return torch.autocast(self.device.type, self.dtype if is_reduced else None, is_reduced)


PLAIN = Runtime(torch.device("cpu"), torch.float32)


def choose_runtime(name: str = "auto", quality: Quality = "balanced") -> Runtime:
    gpus = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if name == "auto":
        name = next((kind for kind, count in gpus.items() if count), "cpu")
    kind, colon, index = name.partition(":")
    if name != "cpu" and (kind not in gpus or (colon and not index.isdecimal())):
        raise UsageError(f"unknown device {name!r}; use auto, cpu, mps, cuda or cuda:N")
    if name != "cpu" and int(index or 0) >= gpus[kind]:
        raise ArtstvgError(f"device {name} is not available on this machine")
    device = torch.device(kind, int(index)) if colon else torch.device(kind)
    if name == "cuda" and "LOCAL_RANK" in os.environ:  # under torchrun, a GPU for each process
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % gpus["cuda"])
    if device.type == "cuda" and device.index is not None:
        torch.cuda.set_device(device)
    dtype = _fastest_dtype(device)
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    has_int8 = device.type == "cpu" and is_x86 and torch.backends.mkldnn.is_available()
    # bf16 is nearly as fast as int8, and nearer to fp32.
    wants_int8 = quality == "fast" or (quality == "balanced" and dtype == torch.float32)
    return Runtime(device, dtype, has_int8 and wants_int8)


def _fastest_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.half
    if device.type == "mps":
        return torch.half
    # Emulated bf16 is several times slower than fp32.
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
