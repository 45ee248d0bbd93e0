"""Choosing where the backbones run, and in which precision."""

import logging
import os
import warnings
from dataclasses import dataclass

import torch

from artstvg_cli.core.request import Quality
from artstvg_cli.errors import ArtstvgError, UsageError, cause_of
from artstvg_cli.runtime.int8 import has_int8_kernels


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype  # of the backbones; the decoders are small, and stay fp32
    int8: bool = False  # whether the large layers of the default model's backbones use int8

    @property
    def precision(self) -> str:
        return "int8" if self.int8 else str(self.dtype).removeprefix("torch.")

    @property
    def arithmetic(self) -> str:
        """The part of a cache key that says how numbers are rounded."""
        return f"{self.device.type} {self.dtype} {self.int8}"

    @property
    def is_cuda(self) -> bool:
        return self.device.type == "cuda"

    def autocast(self) -> torch.autocast:
        is_reduced = self.dtype != torch.float32
        return torch.autocast(self.device.type, self.dtype if is_reduced else None, is_reduced)


CPU_FP32 = Runtime(torch.device("cpu"), torch.float32)


def choose_runtime(name: str = "auto", quality: Quality = "balanced") -> Runtime:
    device = _choose_device(name)
    dtype = _fastest_dtype(device)
    if device.type == "cuda":
        # cuDNN's attention builds a plan for each new shape, and a search has dozens of shapes.
        torch.backends.cuda.enable_cudnn_sdp(False)
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    has_int8 = device.type == "cpu" and is_x86 and has_int8_kernels()
    return Runtime(device, dtype, has_int8 and quality != "best")


def keep_freed_memory() -> None:
    """Call this before running a model. Freeing a large block raises glibc's mmap threshold.

    Otherwise the memory of each layer's output would go back to the system, and be faulted in again
    for the next. See mallopt(3).
    """
    torch.empty(31 << 20, dtype=torch.uint8)


def _choose_device(name: str) -> torch.device:
    gpus = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    wanted = next((kind for kind, n in gpus.items() if n), "cpu") if name == "auto" else name
    kind, colon, index = wanted.partition(":")
    if wanted == "cpu":
        return CPU_FP32.device
    if kind not in gpus or (colon and not index.isdecimal()):
        raise UsageError(f"unknown device {name!r}; use auto, cpu, mps, cuda or cuda:N")
    if int(index or 0) >= gpus[kind]:
        raise ArtstvgError(f"device {name} is not available on this machine")
    device = torch.device(kind, int(index)) if colon else torch.device(kind)
    if wanted == "cuda" and "LOCAL_RANK" in os.environ:  # under torchrun, a GPU for each process
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % gpus["cuda"])
    try:
        _check_device(device)
    except Exception as error:  # torch raises several kinds, AssertionError among them
        fault = f"device {wanted} cannot be used ({cause_of(error)})"
        if name != "auto":
            raise ArtstvgError(fault) from error
        logging.getLogger("artstvg").warning("%s; running on the CPU", fault)
        return CPU_FP32.device
    return device


def _check_device(device: torch.device) -> None:
    """Run one operation, since torch counts a card even if it or its driver is too old to use."""
    with warnings.catch_warnings(action="ignore"):  # they only repeat the error at length
        if device.type == "cuda" and device.index is not None:
            torch.cuda.set_device(device)
        ones = torch.ones(2, 2, device=device)
        (ones @ ones).sum().item()


def _fastest_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.half
    if device.type == "mps":
        return torch.half
    # Emulated bf16 is several times slower than fp32.
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
