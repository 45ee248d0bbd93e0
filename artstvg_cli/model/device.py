"""Choosing where the backbones run, and in which precision."""

import os
from dataclasses import dataclass

import torch

from artstvg_cli.errors import ArtstvgError, UsageError


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype  # of the image backbones; text and the decoders are small, and stay fp32

    def autocast(self) -> torch.autocast:
        is_reduced = self.dtype != torch.float32
        return torch.autocast(self.device.type, self.dtype if is_reduced else None, is_reduced)


def choose_runtime(name: str = "auto") -> Runtime:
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
    return Runtime(device, _fastest_dtype(device))


def _fastest_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.half
    if device.type == "mps":
        return torch.half
    # Emulated bf16 is several times slower than fp32.
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
