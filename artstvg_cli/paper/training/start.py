"""The model that a run starts from."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import torch
from tokenizers import Tokenizer

from artstvg_cli.errors import ArtstvgError
from artstvg_cli.paper.backbones import learn_tokenizer
from artstvg_cli.paper.checkpoint import PaperModel, stored_tokenizer
from artstvg_cli.paper.config import ROBERTA
from artstvg_cli.paper.network import PaperNetwork
from artstvg_cli.paper.training.recipe import Recipe
from artstvg_cli.runtime.hub import backbone_folder, open_weight_files
from artstvg_cli.runtime.storage import read_tensors, reading, under


def starting_model(
    recipe: Recipe, sentences: Iterable[str], inits: Sequence[Path], say: Callable[[str], None]
) -> PaperModel:
    """Random weights, then RoBERTa's if it is pretrained, then whatever each of `inits` holds."""
    config = recipe.model
    torch.manual_seed(recipe.training.seed)
    network = PaperNetwork(config)
    if config.text.pretrained:
        tokenizer = Tokenizer.from_file(str(backbone_folder(ROBERTA) / "tokenizer.json"))
        with open_weight_files(ROBERTA) as published:
            names = network.text.state_dict()
            network.text.load_state_dict({n: published.get_tensor(f"roberta.{n}") for n in names})
    else:
        tokenizer = learn_tokenizer(sentences, config.text.vocabulary)
    shapes, given = {name: x.shape for name, x in network.state_dict().items()}, set()
    for path in inits:
        with reading(path) as header:
            if header["preset"] != "paper":
                raise ArtstvgError(f"{path}: not weights of the paper preset")
            tensors = read_tensors(path)
            tokenizer = stored_tokenizer(tensors) if header["steps"] else tokenizer
        weights = {n: x for n, x in under("network.", tensors).items() if n in shapes}
        if misfit := next((n for n, x in weights.items() if x.shape != shapes[n]), None):
            raise ArtstvgError(f"{path}: {misfit} is not of this model's shape")
        network.load_state_dict(weights, strict=False)
        given |= {name.split(".")[0] for name in weights}
        say(f"{path}: {len(weights)} tensors loaded")
    frozen = {
        "appearance": config.appearance.norm == "frozen_batch",
        "motion": config.motion.frozen,
    }
    if unfit := [part for part, is_frozen in frozen.items() if is_frozen and part not in given]:
        say(
            f"warning: no pretrained weights for {' or '.join(unfit)}, which cannot be learnt from "
            "scratch; to reproduce the paper, give --init the output of `artstvg convert`"
        )
    return PaperModel(network, tokenizer, 0)
