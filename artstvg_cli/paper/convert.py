"""MDETR's and VidSwin's published checkpoints, as starting weights for the `paper` preset."""

import pickle
import re
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Any

import torch
from torch import Tensor

from artstvg_cli.errors import ArtstvgError
from artstvg_cli.paper.config import PaperConfig
from artstvg_cli.paper.network import PaperNetwork
from artstvg_cli.runtime.storage import prefixed, write_tensors

# Their prefix → ours. As in the paper, the decoders take nothing from MDETR.
_MDETR = {
    "backbone.0.body.": "appearance.",
    "input_proj.": "project_appearance.",
    "transformer.text_encoder.": "text.",
    "transformer.resizer.fc.": "project_text.0.",
    "transformer.resizer.layer_norm.": "project_text.1.",
    "transformer.encoder.layers.": "fusion.",
}
_PATH_MODULES = "pathlib", "pathlib._local"  # Python 3.13 uses the second name
_FILLS = {"MDETR": tuple(_MDETR.values()), "VidSwin": ("motion.",)}


@dataclass
class Conversion:
    """Which of one file's tensors were used, and which were not."""

    file: str
    kind: str
    matched: dict[str, str] = field(default_factory=dict)  # their name → ours
    unused: list[str] = field(default_factory=list)  # theirs, with no place in this model
    missed: dict[str, str] = field(default_factory=dict)  # ours, that it should have filled → why


def convert(paths: Sequence[Path], output: Path) -> list[Conversion]:
    with torch.device("meta"):
        shapes = {name: x.shape for name, x in PaperNetwork(PaperConfig()).state_dict().items()}
    weights: dict[str, Tensor] = {}
    conversions: list[Conversion] = []
    for path in paths:
        theirs = _read(path)
        is_mdetr = any(name.startswith("transformer.text_encoder.") for name in theirs)
        done = Conversion(str(path), "MDETR" if is_mdetr else "VidSwin")
        if any(other.kind == done.kind for other in conversions):
            raise ArtstvgError(f"{path}: give one MDETR checkpoint and one VidSwin, at most")
        done.missed = {n: "not in the file" for n in shapes if n.startswith(_FILLS[done.kind])}
        for name, value in theirs.items():
            ours = _from_mdetr(name) if is_mdetr else _from_vidswin(name)
            if ours not in done.missed:
                done.unused.append(name)
            elif value.shape != shapes[ours]:
                done.missed[ours] = f"{name} is {list(value.shape)}, not {list(shapes[ours])}"
            else:
                del done.missed[ours]
                done.matched[name], weights[ours] = ours, value.clone()
        if len(done.matched) < len(done.missed):
            raise ArtstvgError(
                f"{path}: neither MDETR with ResNet-101 nor VidSwin-T; as {done.kind}, only "
                f"{len(done.matched)} of {len(done.matched) + len(done.missed)} tensors fit"
            )
        conversions.append(done)
    write_tensors(output, {"preset": "paper", "steps": 0}, prefixed("network.", weights))
    return conversions


def _read(path: Path) -> dict[str, Tensor]:
    """Load only tensors and plain data. The classes allowed for MDETR's flags run no code."""
    paths = [
        (PurePosixPath, f"{module}.{pure}{system}Path")
        for module, pure, system in product(_PATH_MODULES, ("", "Pure"), ("Posix", "Windows"))
    ]
    try:
        with torch.serialization.safe_globals([Namespace, *paths]):
            stored: Any = torch.load(path, map_location="cpu", weights_only=True)
        state = next(
            (stored[k] for k in ("model_ema", "model", "state_dict") if stored.get(k)), stored
        )
        return {n.removeprefix("module."): x for n, x in state.items() if isinstance(x, Tensor)}
    except FileNotFoundError as error:
        raise ArtstvgError(f"{path}: no such file") from error
    except Exception as error:  # what torch.load raises depends on where the bytes go wrong
        code = isinstance(error, pickle.UnpicklingError) and re.search(r"GLOBAL (\S+)", str(error))
        reason = f"loading it would run {code[1]}" if code else "it is damaged, or another format"
        raise ArtstvgError(f"{path}: not a PyTorch file of plain weights: {reason}") from error


def _from_mdetr(name: str) -> str:
    return next((ours + name[len(p) :] for p, ours in _MDETR.items() if name.startswith(p)), "")


def _from_vidswin(name: str) -> str:
    """Rename a tensor from VidSwin's own names to torchvision's, unless it has one already."""
    name = name.removeprefix("backbone.").replace("mlp.fc1", "mlp.0").replace("mlp.fc2", "mlp.3")
    return "motion." + re.sub(
        r"^layers\.(\d)\.(blocks|downsample)",
        lambda part: f"features.{2 * int(part[1]) + (part[2] == 'downsample')}",
        name,
    )
