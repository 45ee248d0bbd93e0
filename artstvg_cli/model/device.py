"""Choosing where the backbones run, and in which precision."""

from dataclasses import dataclass

import torch

from artstvg_cli.errors import ArtstvgError, UsageError


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype  # of the image backbones; text and the decoders are small, and stay fp32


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
    return Runtime(device, _fastest_dtype(device))


def _fastest_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.half
    if device.type == "mps":
        return torch.half
    # Emulated bf16 is several times slower than fp32.
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
