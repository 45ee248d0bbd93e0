"""Trains the reader's network.

usage: python -m artstvg_cli.training.reader OUTPUT.safetensors
"""

import math
import random
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.core.files import read_json
from artstvg_cli.core.progress import progress
from artstvg_cli.query.tagger import LAYERS, Network, Tagger, save_tagger
from artstvg_cli.query.tags import FLAGS, ROLES, THINGS, Word
from artstvg_cli.runtime.hub import Backbone, backbone_folder, open_weight_files
from artstvg_cli.training.reader.grammar import Grammar

MINI_LM = Backbone(
    "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
)
_SENTENCES = 32_000  # each is seen once
_BATCH = 32
_FROZEN_LAYERS = 2  # with the embeddings, they keep what MiniLM knows of words that we never teach
_LEARNING_RATE, _HEADS_LEARNING_RATE = 3e-4, 3e-3
_WARM_UP_SHARE = 0.05
_RARE_LOGIT = -4.0  # the heads start from this, as nearly every tag is rare
# Real sentences lack words, and have words that the grammar does not.
_DROPPED_SHARE = 0.08  # of articles and commas
_STRANGE_SHARE = 0.04  # of nouns and adjectives, which are replaced by any word at all
# Ours, and BERT's.
_LAYER_NAMES = {
    "self_attn.out_proj": "attention.output.dense",
    "norm1": "attention.output.LayerNorm",
    "linear1": "intermediate.dense",
    "linear2": "output.dense",
    "norm2": "output.LayerNorm",
}


def train(sentences: int = _SENTENCES, seed: int = 0) -> Tagger:
    torch.manual_seed(seed)
    rng, grammar = random.Random(seed), Grammar()
    clean = [words for _ in range(sentences) if (words := grammar.sentence(rng))]
    vocabulary = read_json(backbone_folder(MINI_LM) / "tokenizer.json")["model"]["vocab"]
    pieces = sorted(vocabulary, key=vocabulary.get)
    taught = Counter(word.text for words in clean for word in words)
    fillers = frozenset(word.text for words in clean for word in words if word.role == "none")
    tagger = Tagger(network := pretrained_network(len(pieces)), pieces, taught, fillers)

    strange = [piece for piece in pieces if piece.isalpha() and piece not in taught]
    noisy = (_with_noise(words, strange, rng) for words in clean)
    # Sentences of like length go together, so that little is padded.
    by_length = sorted(filter(None, noisy), key=len)
    batches = [by_length[at : at + _BATCH] for at in range(0, len(by_length), _BATCH)]
    rng.shuffle(batches)

    network.requires_grad_(False)
    tuned, heads = (x.requires_grad_() for x in (network.layers[_FROZEN_LAYERS:], network.heads))
    groups = [
        {"params": tuned.parameters(), "lr": _LEARNING_RATE},
        {"params": heads.parameters(), "lr": _HEADS_LEARNING_RATE},
    ]
    optimiser = torch.optim.AdamW(groups, fused=True)
    warm_up = math.ceil(_WARM_UP_SHARE * len(batches))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / warm_up, 1 - step / len(batches))
    )
    for batch in progress(batches, "Training the reader", "batches"):
        optimiser.zero_grad()
        _loss(tagger, batch).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    network.eval()
    return tagger


def pretrained_network(pieces: int) -> Network:
    network = Network(pieces)
    torch.nn.init.constant_(network.heads.bias, _RARE_LOGIT)
    with open_weight_files(MINI_LM) as files:
        read = files.get_tensor
        first_sentence = read("embeddings.token_type_embeddings.weight")[0]
        weights = network.state_dict() | {
            "piece": read("embeddings.word_embeddings.weight"),
            "position": read("embeddings.position_embeddings.weight") + first_sentence,
        }
        for part in "weight", "bias":
            weights[f"norm.{part}"] = read(f"embeddings.LayerNorm.{part}")
            for n in range(LAYERS):
                layer = f"encoder.layer.{n}"
                weights[f"layers.{n}.self_attn.in_proj_{part}"] = torch.cat(
                    [read(f"{layer}.attention.self.{x}.{part}") for x in ("query", "key", "value")]
                )
                for ours, theirs in _LAYER_NAMES.items():
                    weights[f"layers.{n}.{ours}.{part}"] = read(f"{layer}.{theirs}.{part}")
    network.load_state_dict(weights)
    return network


def _with_noise(words: list[Word], strange: Sequence[str], rng: random.Random) -> list[Word]:
    noisy = []
    for word in words:
        is_slight = word.text in ("a", "the", ",") and word.thing == "none"
        is_open = word.role in ("object", "compound", "adjective") or word.thing == "inside"
        if is_open and not word.flags and rng.random() < _STRANGE_SHARE:
            noisy.append(Word(rng.choice(strange), word.role, word.thing))
        elif not (is_slight and rng.random() < _DROPPED_SHARE):
            noisy.append(word)
    return noisy


def _loss(tagger: Tagger, batch: Sequence[list[Word]]) -> Tensor:
    encoded = [tagger.encode([word.text for word in words]) for words in batch]
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(x) for x, _ in encoded], batch_first=True)
    rows, columns = torch.tensor([(n, at) for n, (_, x) in enumerate(encoded) for at in x]).T
    role, thing, flags = (x[rows, columns] for x in tagger.network(ids))  # [words, tags] each
    words = [word for sentence in batch for word in sentence]
    has_flag = torch.tensor([[flag in word.flags for flag in FLAGS] for word in words])
    return (
        F.cross_entropy(role, torch.tensor([ROLES.index(word.role) for word in words]))
        + F.cross_entropy(thing, torch.tensor([THINGS.index(word.thing) for word in words]))
        + len(FLAGS) * F.binary_cross_entropy_with_logits(flags, has_flag.float())
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    save_tagger(train(), Path(sys.argv[1]))
