"""Checkpoints of the `open` preset: the decoders, and the phrases that queries are measured by."""

from dataclasses import asdict, dataclass
from pathlib import Path

from artstvg_cli.model.config import ModelConfig
from artstvg_cli.model.encoders.text import Embeddings, References
from artstvg_cli.model.locate import locate_checkpoint
from artstvg_cli.model.network import OpenNetwork
from artstvg_cli.model.storage import prefixed, read_tensors, reading, under, write_tensors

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
    write_tensors(path, {"preset": "open", "config": asdict(model.config)}, tensors)


def load_model(name: str | Path) -> Model:
    """A shipped model by name, or a checkpoint file."""
    path = locate_checkpoint(name)
    with reading(path) as header:
        tensors = read_tensors(path)
        config = ModelConfig.from_dict(header["config"])
        network = OpenNetwork(config.decoder).eval()
        if name != "prior":
            network.load_state_dict(under("network.", tensors))
        nouns, sentences = (
            Embeddings(**{n: x.float() for n, x in under(f"references.{group}.", tensors).items()})
            for group in _GROUPS
        )
        return Model(config, network, References(nouns, sentences, tensors["references.is_mover"]))
