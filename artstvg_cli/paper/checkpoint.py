"""Checkpoints of the `paper` preset. One holds everything, so using it downloads nothing."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer

from artstvg_cli.core.settings import override
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.paper.config import PaperConfig
from artstvg_cli.paper.network import PaperNetwork
from artstvg_cli.runtime.storage import prefixed, read_tensors, reading, under, write_tensors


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
        network = PaperNetwork(stored_config(header["version"], header["config"])).eval()
        network.load_state_dict(under("network.", tensors))
        return PaperModel(network, stored_tokenizer(tensors), int(header["steps"]))


def stored_config(version: int, stored: dict[str, Any]) -> PaperConfig:
    config = override(PaperConfig(), stored)
    if version > 1:
        return config
    # Version 1 left these to the code, which rated a span in frames.
    rating = {"best_one_in": 3, "min_best_s": 8 / config.fps, "blank_s": 1 / config.fps}
    decoder = {"min_dip": 1e-3, "gated_memory": False, "known_ages": 0}
    return override(config, {"rating": rating, "decoder": decoder, "inside_weight": 0.0})


def stored_tokenizer(tensors: dict[str, torch.Tensor]) -> Tokenizer:
    return Tokenizer.from_buffer(tensors["tokenizer"].numpy().tobytes())
