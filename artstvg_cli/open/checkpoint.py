"""The default model's file: its settings, its decoders, and the phrases that measure a query."""

import json
from dataclasses import asdict, dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from artstvg_cli.errors import ArtstvgError
from artstvg_cli.open.config import ModelConfig
from artstvg_cli.open.query.embedding import Embeddings, References
from artstvg_cli.open.scoring import features
from artstvg_cli.open.scoring.network import OpenNetwork
from artstvg_cli.runtime.locate import locate_checkpoint
from artstvg_cli.runtime.storage import prefixed, read_tensors, reading, under, write_tensors
from artstvg_cli.settings import merge, override

_GROUPS = ("nouns", "sentences")


@dataclass
class Model:
    config: ModelConfig
    network: OpenNetwork
    references: References


def save_model(model: Model, path: Path) -> None:
    tensors = prefixed("network.", model.network.state_dict())
    tensors["references.is_mover"] = model.references.is_mover
    for group in _GROUPS:
        for space, value in getattr(model.references, group)._asdict().items():
            tensors[f"references.{group}.{space}"] = value.half()
    header = {"preset": "open", "config": asdict(model.config), "features": features.names()}
    write_tensors(path, header, tensors)


def load_model(name: str | Path) -> Model:
    """A shipped model by name, or a checkpoint file."""
    path = locate_checkpoint(name)
    with reading(path) as stored:
        header = _from_version_1(stored) if stored["version"] == 1 else stored
        if stored["version"] == 2:  # a folder's videos then shared one budget of candidates
            (header["config"].get("second_look") or {}).pop("folder_candidates", None)
        read, known = header["features"], features.names()
        if unknown := [name for kind in read for name in read[kind] if name not in known[kind]]:
            raise ArtstvgError(f"{path}: the feature {unknown[0]} needs a newer release of artstvg")
        tensors, config = read_tensors(path), override(ModelConfig(), header["config"])
        network = OpenNetwork(config.decoder, config.pointer).eval()
        if name == "prior":
            config = replace(config, second_look=None)
        else:
            network.load(under("network.", tensors), read)
        nouns, sentences = (
            Embeddings(**{n: x.float() for n, x in under(f"references.{group}.", tensors).items()})
            for group in _GROUPS
        )
        return Model(config, network, References(nouns, sentences, tensors["references.is_mover"]))


def _from_version_1(header: dict[str, Any]) -> Any:
    """It left most numbers to the code. `version1.json` pins them: no value in it may change."""
    encoder = header["config"]["encoder"]
    encoder["window_s"] = encoder.pop("window_frames") / encoder["fps"]
    return merge(json.loads((files(__package__) / "version1.json").read_bytes()), header)
