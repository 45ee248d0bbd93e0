"""The reader's network: MiniLM, with three heads that tag each word."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers
from torch import Tensor, nn

from artstvg_cli.query.decoding import likeliest_tags
from artstvg_cli.query.tags import FLAGS, ROLES, THINGS, Word
from artstvg_cli.runtime.storage import read_tensors, reading, write_tensors

WIDTH, LAYERS, _HEADS, _EPSILON = 384, 6, 12, 1e-12
MAX_PIECES = 512
_SCALE = ".scale"


class Logits(NamedTuple):
    role: Tensor  # [B, N, ROLES]
    thing: Tensor  # [B, N, THINGS]
    flags: Tensor  # [B, N, FLAGS]


class Network(nn.Module):
    """BERT's layers are those of torch's own encoder, which saves importing transformers."""

    def __init__(self, pieces: int) -> None:
        super().__init__()
        self.piece = nn.Parameter(torch.empty(pieces, WIDTH))
        self.position = nn.Parameter(torch.empty(MAX_PIECES, WIDTH))
        self.norm = nn.LayerNorm(WIDTH, _EPSILON)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(WIDTH, _HEADS, 4 * WIDTH, 0.0, "gelu", _EPSILON, True)
            for _ in range(LAYERS)
        )
        self.heads = nn.Linear(WIDTH, len(ROLES) + len(THINGS) + len(FLAGS))

    def forward(self, ids: Tensor) -> Logits:
        """`ids` [B, N] are word pieces, and 0 pads them."""
        x = self.norm(self.piece[ids] + self.position[: ids.shape[1]])
        for layer in self.layers:
            x = layer(x, src_key_padding_mask=ids == 0)
        return Logits(*self.heads(x).split([len(ROLES), len(THINGS), len(FLAGS)], -1))


@dataclass
class Tagger:
    network: Network
    pieces: Sequence[str]  # the tokenizer's vocabulary
    taught: Mapping[str, int]  # how often each word came up in training
    fillers: frozenset[str]  # the words that had no role there, at least once

    def __post_init__(self) -> None:
        self.ids = {piece: number for number, piece in enumerate(self.pieces)}
        self._tokenizer = Tokenizer(models.WordPiece(self.ids, unk_token="[UNK]"))
        self._tokenizer.normalizer = normalizers.BertNormalizer()
        self._tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()

    def encode(self, words: Sequence[str]) -> tuple[list[int], list[int]]:
        """Return the pieces, and where each word's first one is, for as many words as fit."""
        ids, firsts = [self.ids["[CLS]"]], []
        for word in words:
            pieces = self._tokenizer.encode(word).ids or [self.ids["[UNK]"]]
            if len(ids) + len(pieces) >= MAX_PIECES:
                break
            firsts.append(len(ids))
            ids += pieces
        return [*ids, self.ids["[SEP]"]], firsts

    @torch.inference_mode()
    def tag(self, words: Sequence[str]) -> list[Word]:
        """Words beyond the network's length are left without a role."""
        ids, firsts = self.encode(words)
        role, thing, flags = (x[0, firsts] for x in self.network(torch.tensor([ids])))
        tags = likeliest_tags(words[: len(firsts)], role.double().numpy(), thing.double().numpy())
        tagged = [
            Word(text, *tag, frozenset(FLAGS[n] for n in (its_flags > 0).nonzero()))
            for text, tag, its_flags in zip(words, tags, flags, strict=False)
        ]
        return tagged + [Word(text) for text in words[len(tagged) :]]


def save_tagger(tagger: Tagger, path: Path) -> None:
    """Matrices are stored in int8, with a scale for each row."""
    tensors = {}
    for name, value in tagger.network.state_dict().items():
        if value.dim() == 2:
            tensors[name + _SCALE] = scale = value.abs().amax(1, keepdim=True).clamp(min=1e-9) / 127
            value = (value / scale).round().char()
        tensors[name] = value
    header = {
        "preset": "reader",
        "tags": [ROLES, THINGS, FLAGS],
        "pieces": tagger.pieces,
        "taught": tagger.taught,
        "fillers": sorted(tagger.fillers),
    }
    write_tensors(path, header, tensors)


def load_tagger(path: Path) -> Tagger:
    with reading(path) as header:
        if header["tags"] != [[*ROLES], [*THINGS], [*FLAGS]]:
            raise ValueError("it was trained for other tags")
        stored = read_tensors(path)
        with torch.device("meta"):
            network = Network(len(header["pieces"]))
        weights = {n: stored[n] * stored.get(n + _SCALE, 1.0) for n in network.state_dict()}
        network.load_state_dict(weights, assign=True)
        fillers = frozenset(header["fillers"])
        return Tagger(network.eval(), header["pieces"], header["taught"], fillers)
