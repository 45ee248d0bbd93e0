"""Queries and reference phrases as embeddings, with one set for each frozen model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from artstvg_cli.core.progress import progress
from artstvg_cli.index.detections import Nouns
from artstvg_cli.models.protocols import Encoders, TextEncoder
from artstvg_cli.query.claims import Claims, read_claims
from artstvg_cli.query.phrases import Phrases, split_query
from artstvg_cli.query.spelling import spelling_warnings
from artstvg_cli.query.vocabulary import MOVERS, NOUNS, SENTENCES
from artstvg_cli.runtime.array_cache import ArrayCache, Vector
from artstvg_cli.runtime.cache import Cache
from artstvg_cli.runtime.device import Runtime

_VERSION = 2  # raise this whenever a phrase's embedding changes
PHRASES = ("noun", "subject", "sentence")
NOUN, SUBJECT, SENTENCE, OTHER, FOILS = range(len(PHRASES) + 2)  # rows of a query's embeddings


class Embeddings(NamedTuple):
    """The same N phrases in the space of each of the `Encoders`: [N, D] each, of unit length.

    Where there is no such model, D is 0.
    """

    detector: Tensor
    appearance: Tensor
    motion: Tensor


class Query(NamedTuple):
    text: str  # as it was asked
    claims: Claims
    phrases: Phrases  # of the query without its denial
    embeddings: Embeddings  # of the noun, the subject, the sentence, the other object, and foils
    denied: Tensor | None = None  # [D] the appearance model's embedding of what is denied

    @classmethod
    def wordless(cls, name: str) -> "Query":
        """Make the query of a search by example that has no sentence."""
        return cls(name, read_claims("it"), split_query("it"), Embeddings(*torch.zeros(3, 0, 0)))


class References(NamedTuple):
    """The embeddings of the fixed phrases in `vocabulary.py`."""

    nouns: Embeddings
    sentences: Embeddings
    is_mover: Tensor  # [nouns] bool: a person, an animal or a vehicle

    @property
    def for_detector(self) -> Nouns:
        return Nouns(self.nouns.detector, self.is_mover)


@dataclass(frozen=True)
class TextEmbedder:
    models: Encoders
    runtime: Runtime
    cache: Cache | None

    def queries(self, texts: Sequence[str]) -> list[Query]:
        claims = [
            replace(read, warnings=read.warnings + spelling_warnings(text, self._known_words))
            for text, read in zip(texts, map(read_claims, texts), strict=True)
        ]
        split = [split_query(read.affirmed) for read in claims]
        groups = [(p.noun, p.subject, p.sentence, p.other or p.noun, *p.foils) for p in split]
        denials = [[read.denied] for read in claims if read.denied]
        embedded = self.groups([*groups, *denials])
        of_denials = (group.appearance[0] for group in embedded[len(groups) :])
        denied = [next(of_denials) if read.denied else None for read in claims]
        return list(map(Query, texts, claims, split, embedded, denied))

    def groups(self, groups: Sequence[Sequence[str]]) -> list[Embeddings]:
        """Embed groups of phrases. Each model is called once, for all the groups."""
        by_model = [self._embed(model, groups) for model in self.models]
        return [Embeddings(*group) for group in zip(*by_model, strict=True)]

    def references(
        self, stored: References | None = None, stored_for: Encoders | None = None
    ) -> References:
        """Embed the reference phrases, except with models whose embeddings are `stored`.

        `stored_for` are the models that made those.
        """
        nouns, sentences = [], []
        is_mover = torch.arange(len(NOUNS)) < len(MOVERS)
        for role, model in enumerate(self.models):
            if stored and stored_for and _name(model) == _name(stored_for[role]):
                pair = [stored.nouns[role], stored.sentences[role]]
                is_mover = stored.is_mover if model is self.models.detector else is_mover
            else:
                # Rounded as a checkpoint stores them, so that training and use see the same values.
                pair = [x.half().float() for x in self._embed(model, [NOUNS, SENTENCES])]
            nouns.append(pair[0])
            sentences.append(pair[1])
        return References(Embeddings(*nouns), Embeddings(*sentences), is_mover)

    @cached_property
    def _known_words(self) -> frozenset[str]:
        return frozenset(
            [*self.models.detector.known_words(), *self.models.appearance.known_words()]
        )

    def _embed(self, model: TextEncoder | None, groups: Sequence[Sequence[str]]) -> list[Tensor]:
        if model is None:
            return [torch.zeros(len(group), 0) for group in groups]

        def compute(phrases: list[str]) -> Iterator[tuple[str, Vector]]:
            label = f"Reading the queries with {model.name.partition('@')[0]}"
            with progress(model.embed_text(phrases), label, "phrases", total=len(phrases)) as bar:
                yield from (
                    (phrase, x.float().numpy()) for x, phrase in zip(bar, phrases, strict=True)
                )

        cached = ArrayCache(
            self.cache, f"phrases {_VERSION} {model.name} {self.runtime.arithmetic}"
        )
        known = cached.get_or_compute((phrase for group in groups for phrase in group), compute)
        return [torch.from_numpy(np.stack([known[phrase] for phrase in group])) for group in groups]


def _name(model: TextEncoder | None) -> str | None:
    return model.name if model else None
