"""Safetensors files with a versioned JSON header. Nothing is unpickled.

A header can be read without importing torch, which takes seconds.
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from safetensors import SafetensorError, safe_open

from artstvg_cli.core.files import atomic_path
from artstvg_cli.errors import ArtstvgError

if TYPE_CHECKING:
    from torch import Tensor

T = TypeVar("T")
FORMAT_VERSION = 5  # each model's `checkpoint.py` brings the earlier ones up to date


def write_tensors(path: Path, header: Mapping[str, Any], tensors: Mapping[str, "Tensor"]) -> None:
    from safetensors.torch import save

    metadata = {"artstvg": json.dumps({"version": FORMAT_VERSION, **header})}
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        file.write(save({name: value.contiguous() for name, value in tensors.items()}, metadata))
        file.flush()
        os.fsync(file.fileno())  # it may replace the only copy of days of training


@contextmanager
def reading(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the header. Any sign in the block that the file is malformed becomes one error."""
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})["artstvg"])
        if header["version"] not in range(1, FORMAT_VERSION + 1):
            raise ArtstvgError(
                f"{path}: checkpoint format {header['version']} needs a newer release of artstvg"
            )
        yield header
    except (SafetensorError, OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ArtstvgError(f"{path}: not an artstvg checkpoint, or a damaged one") from error


def read_tensors(path: Path) -> dict[str, "Tensor"]:
    from safetensors.torch import load_file

    tensors = load_file(path)
    if not all(value.isfinite().all() for value in tensors.values()):
        raise ArtstvgError(f"{path}: the checkpoint holds values that are not numbers")
    return tensors


def preset_of(path: Path) -> str:
    with reading(path) as header:
        return str(header["preset"])


def prefixed(prefix: str, tensors: Mapping[str, T]) -> dict[str, T]:
    return {prefix + name: value for name, value in tensors.items()}


def under(prefix: str, tensors: Mapping[str, T]) -> dict[str, T]:
    """Return the tensors whose names have this prefix, without it."""
    return {n.removeprefix(prefix): value for n, value in tensors.items() if n.startswith(prefix)}
