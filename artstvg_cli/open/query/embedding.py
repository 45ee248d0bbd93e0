"""Queries and reference phrases as embeddings, one set for each backbone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from artstvg_cli.open.backbones.config import EncoderConfig
from artstvg_cli.open.backbones.proposals import Nouns
from artstvg_cli.open.backbones.text import TextTower
from artstvg_cli.open.query.claims import Claims, read_claims
from artstvg_cli.open.query.phrases import Phrases, split_query
from artstvg_cli.open.query.spelling import known_words, spelling_warnings
from artstvg_cli.open.query.vocabulary import MOVERS, NOUNS, SENTENCES
from artstvg_cli.runtime.device import PLAIN, Runtime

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


def embed_queries(config: EncoderConfig, queries: Sequence[str], runtime: Runtime) -> list[Query]:
    known = known_words(config)
    claims = [
        replace(read, warnings=read.warnings + spelling_warnings(query, known))
        for query, read in zip(queries, map(read_claims, queries), strict=True)
    ]
    split = [split_query(read.affirmed) for read in claims]
    groups = [(p.noun, p.subject, p.sentence, p.other or p.noun, *p.foils) for p in split]
    denials = [[read.denied] for read in claims if read.denied]
    embedded = embed(config, [*groups, *denials], runtime)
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
    config: EncoderConfig, groups: Sequence[Sequence[str]], runtime: Runtime
) -> list[Embeddings]:
    """Embed groups of phrases, with one text tower in memory at a time.

    Each group runs alone, so that not even its rounding depends on what else was asked.
    """
    # CLIP's towers run for less time than int8 takes to set up.
    small = replace(runtime, int8=False)
    by_tower = [
        list(map(TextTower(config.detector, "clip", "owlvit.", small), groups)),
        list(map(TextTower(config.appearance, "siglip", "", runtime), groups)),
        list(map(TextTower(config.motion, "clip", "", small), groups)),
    ]
    return [Embeddings(*group) for group in zip(*by_tower, strict=True)]
