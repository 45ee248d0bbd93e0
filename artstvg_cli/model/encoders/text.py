"""Queries and reference phrases as embeddings, one set for each backbone."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.model.config import Backbone, EncoderConfig
from artstvg_cli.model.encoders.hub import backbone_folder, load_backbone
from artstvg_cli.model.encoders.phrases import Phrases, split_query
from artstvg_cli.model.encoders.vocabulary import MOVERS, NOUNS, SENTENCES


class Embeddings(NamedTuple):
    """The same N phrases, of unit length, in each backbone's space: [N, D] each."""

    detector: Tensor
    appearance: Tensor
    motion: Tensor


class Query(NamedTuple):
    phrases: Phrases
    embeddings: Embeddings  # of the noun, the subject, the sentence, the other thing, then foils


class References(NamedTuple):
    nouns: Embeddings
    sentences: Embeddings
    is_mover: Tensor  # [nouns] people, animals and vehicles


def embed_queries(config: EncoderConfig, queries: Sequence[str]) -> list[Query]:
    split = [split_query(query) for query in queries]
    groups = embed(
        config, [(p.noun, p.subject, p.sentence, p.other or p.noun, *p.foils) for p in split]
    )
    return [Query(*pair) for pair in zip(split, groups, strict=True)]


def embed_references(config: EncoderConfig) -> References:
    # Rounded as a checkpoint stores them, so that training and use see the same features.
    nouns, sentences = (
        Embeddings(*(x.half().float() for x in group))
        for group in embed(config, [NOUNS, SENTENCES])
    )
    return References(nouns, sentences, torch.arange(len(NOUNS)) < len(MOVERS))


@torch.no_grad()
def embed(config: EncoderConfig, groups: Sequence[Sequence[str]]) -> list[Embeddings]:
    """Embed groups of phrases, with one text tower in memory at a time.

    Each phrase runs alone, so that its embedding does not depend on what else was asked.
    """
    phrases = {phrase for group in groups for phrase in group}
    tables = []
    for tower, backbone in zip((_owlvit, _siglip, _xclip), config.backbones, strict=True):
        tables.append(_embed_with(*tower(backbone), phrases))
    return [
        Embeddings(*(torch.stack([table[phrase] for phrase in group]) for table in tables))
        for group in groups
    ]


Tokenize = Callable[[str], list[int]]
Tower = tuple[Tokenize, Callable[[Tensor], Tensor], int]  # the last is its limit in tokens


def _embed_with(
    tokenize: Tokenize, forward: Callable[[Tensor], Tensor], limit: int, phrases: set[str]
) -> dict[str, Tensor]:
    table = {}
    for phrase in phrases:
        pieces = list(pieces_that_fit(phrase, tokenize, limit))
        total = sum(
            len(ids) * F.normalize(forward(torch.tensor([ids]))[0], dim=0) for ids in pieces
        )
        table[phrase] = F.normalize(torch.as_tensor(total), dim=0)
    return table


def pieces_that_fit(phrase: str, tokenize: Tokenize, limit: int) -> Iterator[list[int]]:
    """Token ids of `phrase`, halved between words until each piece fits, so no tail is dropped."""
    ids, words = tokenize(phrase), phrase.split()
    if len(ids) <= limit or len(words) < 2:
        yield [*ids[:-1][: limit - 1], ids[-1]]
        return
    for half in (words[: len(words) // 2], words[len(words) // 2 :]):
        yield from pieces_that_fit(" ".join(half), tokenize, limit)


def _clip_tokenize(backbone: Backbone) -> Tokenize:
    from transformers import CLIPTokenizer

    return partial(CLIPTokenizer.from_pretrained(backbone_folder(backbone)).encode, verbose=False)


def _projected(model: Any) -> Callable[[Tensor], Tensor]:
    return lambda ids: model.text_projection(model.text_model(input_ids=ids).pooler_output)


def _owlvit(backbone: Backbone) -> Tower:
    model = load_backbone("OwlViTForObjectDetection", backbone, ["owlvit.vision_model"]).owlvit
    limit = model.config.text_config.max_position_embeddings
    return _clip_tokenize(backbone), _projected(model), limit


def _xclip(backbone: Backbone) -> Tower:
    model = load_backbone("XCLIPModel", backbone, ["vision_model"])
    limit = model.config.text_config.max_position_embeddings
    return _clip_tokenize(backbone), _projected(model), limit


def _siglip(backbone: Backbone) -> Tower:
    from tokenizers import Tokenizer

    model = load_backbone("SiglipModel", backbone, ["vision_model"])
    limit = model.config.text_config.max_position_embeddings
    tokenizer = Tokenizer.from_file(str(backbone_folder(backbone) / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    end_id = tokenizer.token_to_id("</s>")

    def forward(ids: Tensor) -> Tensor:
        # SigLIP reads its last position, and was trained on text padded with its end token.
        padded = F.pad(ids, (0, limit - ids.shape[1]), value=end_id)
        return torch.as_tensor(model.text_model(input_ids=padded).pooler_output)

    return lambda phrase: tokenizer.encode(phrase).ids, forward, limit
