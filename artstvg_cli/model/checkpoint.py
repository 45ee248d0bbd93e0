"""Checkpoints: one safetensors file with the configuration in its header. Nothing is unpickled."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from artstvg_cli.errors import ArtstvgError
from artstvg_cli.files import atomic_path
from artstvg_cli.model.config import ModelConfig
from artstvg_cli.model.encoders.text import Embeddings, References
from artstvg_cli.model.locate import locate_checkpoint
from artstvg_cli.model.network import OpenNetwork

FORMAT_VERSION = 1
_GROUPS = ("nouns", "sentences")


@dataclass
class Model:
    config: ModelConfig
    network: OpenNetwork
    references: References


def save_model(model: Model, path: Path) -> None:
    tensors = {f"network.{name}": value for name, value in model.network.state_dict().items()}
    tensors["references.is_mover"] = model.references.is_mover
    for group in _GROUPS:
        for space, value in getattr(model.references, group)._asdict().items():
            tensors[f"references.{group}.{space}"] = value.half()
    header = {"version": FORMAT_VERSION, "preset": "open", "config": asdict(model.config)}
    with atomic_path(path) as scratch:
        scratch.write_bytes(save(tensors, {"artstvg": json.dumps(header)}))


def load_model(name: str | Path) -> Model:
    """A shipped model by name, or a checkpoint file."""
    path = locate_checkpoint(name)
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["artstvg"])
            tensors = {key: file.get_tensor(key) for key in list(file.keys())}
        if header["version"] != FORMAT_VERSION:
            raise ArtstvgError(
                f"{path}: checkpoint format {header['version']} needs a newer release of artstvg"
            )
        if not all(value.isfinite().all() for value in tensors.values()):
            raise ArtstvgError(f"{path}: the checkpoint holds values that are not numbers")
        config = ModelConfig.from_dict(header["config"])
        network = OpenNetwork(config.decoder).eval()
        if name != "prior":
            network.load_state_dict(_under("network.", tensors))
        nouns, sentences = (Embeddings(**_under(f"references.{g}.", tensors)) for g in _GROUPS)
        references = References(nouns, sentences, tensors["references.is_mover"])
        return Model(config, network, references)
    except (SafetensorError, OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ArtstvgError(f"{path}: not an artstvg checkpoint, or a damaged one") from error


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {
        name.removeprefix(prefix): value.to(torch.float32)
        for name, value in tensors.items()
        if name.startswith(prefix)
    }
