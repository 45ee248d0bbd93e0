"""Checkpoints of the `paper` preset. One holds everything, so using it downloads nothing."""

from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from tokenizers import Tokenizer

from artstvg_cli.errors import ArtstvgError
from artstvg_cli.model.paper.config import PaperConfig
from artstvg_cli.model.paper.network import PaperNetwork
from artstvg_cli.model.storage import prefixed, read_tensors, reading, under, write_tensors
from artstvg_cli.settings import override


@dataclass
class PaperModel:
    network: PaperNetwork
    tokenizer: Tokenizer
    steps: int  # of training


def save_paper_model(model: PaperModel, path: Path) -> None:
    tensors = prefixed("network.", model.network.state_dict())
    tensors["tokenizer"] = torch.frombuffer(
        bytearray(model.tokenizer.to_str().encode()), dtype=torch.uint8
    )
    header = {"preset": "paper", "config": asdict(model.network.config), "steps": model.steps}
    write_tensors(path, header, tensors)


def load_paper_model(path: Path) -> PaperModel:
    with reading(path) as header:
        if not header["steps"]:
            raise ArtstvgError(
                f"{path}: these are starting weights, and the decoders are untrained; "
                "give them to `artstvg train --model paper --init`"
            )
        tensors = read_tensors(path)
        network = PaperNetwork(override(PaperConfig(), header["config"])).eval()
        network.load_state_dict(under("network.", tensors))
        return PaperModel(network, stored_tokenizer(tensors), int(header["steps"]))


def stored_tokenizer(tensors: dict[str, torch.Tensor]) -> Tokenizer:
    return Tokenizer.from_buffer(tensors["tokenizer"].numpy().tobytes())
