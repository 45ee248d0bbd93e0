"""Queries and reference phrases as embeddings, one set for each backbone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from artstvg_cli.open.backbones.config import EncoderConfig
from artstvg_cli.open.backbones.proposals import Nouns
from artstvg_cli.open.backbones.text import TextTower
from artstvg_cli.open.backbones.transformer import Family
from artstvg_cli.open.query.claims import Claims, read_claims
from artstvg_cli.open.query.phrases import Phrases, split_query
from artstvg_cli.open.query.spelling import known_words, spelling_warnings
from artstvg_cli.open.query.vocabulary import MOVERS, NOUNS, SENTENCES
from artstvg_cli.progress import progress
from artstvg_cli.runtime.device import PLAIN, Runtime
from artstvg_cli.runtime.hub import Backbone
from artstvg_cli.runtime.notes import Notes, Values

_VERSION = 1  # raise it whenever a phrase's embedding changes
PHRASES = ("noun", "subject", "sentence")
NOUN, SUBJECT, SENTENCE, OTHER, FOILS = range(len(PHRASES) + 2)  # rows of a query's embeddings


class Embeddings(NamedTuple):
    """The same N phrases, of unit length, in each backbone's space: [N, D] each."""

    detector: Tensor
    appearance: Tensor
    motion: Tensor


class Query(NamedTuple):
    text: str  # as it was asked
    claims: Claims
    phrases: Phrases  # of what it affirms
    embeddings: Embeddings  # of the noun, the subject, the sentence, the other thing, then foils
    denied: Tensor | None = None  # [D] of what it denies, in the crop model's space

    @classmethod
    def wordless(cls, name: str) -> "Query":
        """For a search by example alone."""
        return cls(name, read_claims("it"), split_query("it"), Embeddings(*torch.zeros(3, 0, 0)))


class References(NamedTuple):
    nouns: Embeddings
    sentences: Embeddings
    is_mover: Tensor  # [nouns] people, animals and vehicles

    @property
    def for_detector(self) -> Nouns:
        return Nouns(self.nouns.detector, self.is_mover)


def embed_queries(
    config: EncoderConfig, queries: Sequence[str], runtime: Runtime, use_cache: bool = False
) -> list[Query]:
    known = known_words(config)
    claims = [
        replace(read, warnings=read.warnings + spelling_warnings(query, known))
        for query, read in zip(queries, map(read_claims, queries), strict=True)
    ]
    split = [split_query(read.affirmed) for read in claims]
    groups = [(p.noun, p.subject, p.sentence, p.other or p.noun, *p.foils) for p in split]
    denials = [[read.denied] for read in claims if read.denied]
    embedded = embed(config, [*groups, *denials], runtime, use_cache)
    of_denials = (own.appearance[0] for own in embedded[len(groups) :])
    denied = [next(of_denials) if read.denied else None for read in claims]
    return list(map(Query, queries, claims, split, embedded, denied))


def embed_references(config: EncoderConfig) -> References:
    # Rounded as a checkpoint stores them, so that training and use see the same features.
    nouns, sentences = (
        Embeddings(*(x.half().float() for x in group))
        for group in embed(config, [NOUNS, SENTENCES], PLAIN)
    )
    return References(nouns, sentences, torch.arange(len(NOUNS)) < len(MOVERS))


def embed(
    config: EncoderConfig,
    groups: Sequence[Sequence[str]],
    runtime: Runtime,
    use_cache: bool = False,
) -> list[Embeddings]:
    """Embed groups of phrases, with at most one text tower in memory at a time."""
    phrases = [phrase for group in groups for phrase in group]

    def embedded(backbone: Backbone, family: Family, root: str = "") -> list[Tensor]:
        # CLIP's towers run for less time than int8 takes to set up.
        own = replace(runtime, int8=runtime.int8 and family != "clip")

        def work(new: list[str]) -> Iterator[tuple[str, Values]]:
            vectors = TextTower(backbone, family, root, own)(new)
            label = f"Reading the queries with {backbone.repo}"
            with progress(vectors, label, "phrases", total=len(new)) as told:
                yield from ((phrase, x.numpy()) for x, phrase in zip(told, new, strict=True))

        scope = f"phrases {_VERSION} {backbone} {own.arithmetic}"
        known = Notes(scope if use_cache else None).through(phrases, work)
        return [torch.from_numpy(np.stack([known[x] for x in group])) for group in groups]

    by_tower = (
        embedded(config.detector, "clip", "owlvit."),
        embedded(config.appearance, "siglip"),
        embedded(config.motion, "clip"),
    )
    return [Embeddings(*group) for group in zip(*by_tower, strict=True)]
