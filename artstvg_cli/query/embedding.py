"""Queries and reference phrases as embeddings, with one set for each frozen model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.core.nouns import THINGS
from artstvg_cli.core.plan import Plan, Subject
from artstvg_cli.core.progress import progress
from artstvg_cli.models.protocols import Encoders, TextEncoder
from artstvg_cli.query.other_kinds import kinds_for
from artstvg_cli.query.phrases import Phrases, alternatives
from artstvg_cli.query.reader import read
from artstvg_cli.query.vocabulary import NOUNS, SENTENCES
from artstvg_cli.runtime.array_cache import ArrayCache, Vector, get_or_compute
from artstvg_cli.runtime.cache import Cache
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.steps.kind import StepPhrases

_NEAREST_KINDS = 2  # an unlisted noun may be a word for one of these, as "labrador" is for a dog
_ROUGH_FOIL_STEP = 5  # a rough query is compared with only every fifth of the other colours
_VERSION = 2  # raise this whenever a phrase's embedding changes
# The detector finds nothing for "something", so it looks for any of these.
_OFTEN_CARRIED = (
    "a bag", "a backpack", "a suitcase", "a box", "a book", "a phone", "a laptop", "a bottle",
    "a cup", "a plate", "a tool", "a ball", "a toy", "a towel", "a shoe",
)  # fmt: skip
PHRASES = ("noun", "subject", "sentence")
NOUN, SUBJECT, SENTENCE, OTHER, FOILS = range(len(PHRASES) + 2)  # rows of a query's embeddings


class Embeddings(NamedTuple):
    """The same N phrases in the space of each of the `Encoders`: [N, D] each, of unit length."""

    detector: Tensor
    appearance: Tensor


class OtherKinds(NamedTuple):
    """The appearance model's embeddings of a subject's kind, and of those that it must beat."""

    own: Tensor  # [N, D] its noun, and the kinds that the noun may be used of
    others: Tensor  # [R, D]
    names: tuple[str, ...]  # of the others


class StepQuery(NamedTuple):
    """A step, with the appearance model's embeddings of its phrases."""

    phrases: StepPhrases
    clause: Tensor  # [D]
    baseline: Tensor  # [D]
    states: Tensor  # [S, D] those before, and then those after
    thing: Tensor | None = None  # [N, D] the detector's embeddings of what may be carried


class Query(NamedTuple):
    """One of a query's alternatives. Most queries have only one."""

    text: str  # as it was asked
    plan: Plan | None  # None in a search by example that has no sentence
    phrases: Phrases
    embeddings: Embeddings  # of the noun, the subject, the sentence, the other object, and foils
    steps: tuple[StepQuery, ...] = ()
    # [D] the detector's embedding of what it approaches, or comes out of.
    goal: Tensor | None = None
    other_kinds: OtherKinds | None = None
    owner: "Query | None" = None  # if the subject is a part, which is sought inside this
    denied_steps: "tuple[Query, ...]" = ()  # for each denial of a step, a query that asks for it
    companions: "tuple[Query, ...]" = ()  # see `Phrases`, for this and the next
    alone: "Query | None" = None

    def with_steps_of(self, other: "Query") -> "Query":
        phrases = replace(self.phrases, steps=other.phrases.steps)
        return self._replace(phrases=phrases, steps=other.steps, companions=other.companions)

    def thing_named(self, text: str) -> Tensor:
        """[N, D]: the detector's embeddings of what one of its steps carries, or a denied one."""
        steps = (step for query in (self, *self.denied_steps) for step in query.steps)
        return next(
            x.thing for x in steps if x.thing is not None and x.phrases.wording.thing == text
        )

    @classmethod
    def wordless(cls, name: str) -> "Query":
        (phrases,) = alternatives(Plan(name, (), (Subject("example", "person"),)))
        return cls(name, None, phrases, Embeddings(*torch.zeros(2, 0, 0)))

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.plan.warnings if self.plan else ()

    @property
    def is_unlisted(self) -> bool:
        """Whether it is a thing that no everyday noun covers, so that it may have no track."""
        is_listed = any(f" {self.phrases.kind}".endswith(f" {noun}") for noun in THINGS)
        return self.phrases.category == "object" and not is_listed


class References(NamedTuple):
    """The embeddings of the fixed phrases in `vocabulary.py`."""

    nouns: Embeddings
    sentences: Embeddings


@dataclass(frozen=True)
class TextEmbedder:
    models: Encoders
    runtime: Runtime
    cache: Cache | None

    def queries(
        self, texts: Sequence[str], as_one_sentence: bool = False, is_rough: bool = False
    ) -> list[list[Query]]:
        """Return each text's alternatives.

        A rough query is quick to embed, but serves only to guess at candidates. It has few foils,
        and the embeddings of its steps and other kinds are zero.
        """
        plans = [*map(read, texts)]
        by_plan = [alternatives(plan, as_one_sentence) for plan in plans]
        related = ((x, _owner(x), x.alone, *x.companions) for x in chain(*by_plan))
        every = dict.fromkeys(filter(None, chain(*related)))
        foils = slice(None, None, _ROUGH_FOIL_STEP if is_rough else 1)
        groups = [
            (p.noun, p.subject, p.sentence, p.other or p.noun, *p.foils[foils]) for p in every
        ]
        # Only the appearance model is asked about steps and other kinds.
        more = [x for p in every for x in (p.kind, *kinds_for(p.kind, p.category))]
        more = [*dict.fromkeys(more + [x for p in every for s in p.every_step for x in s.prompts])]
        goals = [_goal(p) or p.noun for p in every]
        goals += [name for p in every for x in p.every_step for name in _carried(x)]
        *detector, of_goals = self.embed(self.models.detector, [*groups, goals])
        by_goal = dict(zip(goals, of_goals, strict=True))
        if is_rough:
            appearance = self.embed(self.models.appearance, groups)
            of_more = torch.zeros(len(more), appearance[0].shape[1])
        else:
            *appearance, of_more = self.embed(self.models.appearance, [*groups, more])
        embedded = dict(zip(every, map(Embeddings, detector, appearance), strict=True))
        by_phrase = dict(zip(more, of_more, strict=True))

        @cache
        def other_kinds(kind: str, category: str) -> OtherKinds | None:
            return _other_kinds(kind, kinds_for(kind, category), by_phrase)

        def steps_of(steps: Sequence[StepPhrases]) -> tuple[StepQuery, ...]:
            return tuple(_step_query(step, by_phrase, by_goal) for step in steps)

        def query(plan: Plan, p: Phrases) -> Query:
            steps = steps_of(p.steps)
            owner = query(plan, of_owner) if (of_owner := _owner(p)) else None
            goal, its_kinds = by_goal.get(_goal(p)), other_kinds(p.kind, p.category)
            whole = Query(plan.query, plan, p, embedded[p], steps, goal, its_kinds, owner)
            denied = (
                whole._replace(phrases=replace(p, steps=some), steps=steps_of(some))
                for _, some in p.denied_steps
            )
            return whole._replace(
                denied_steps=tuple(denied),
                companions=tuple(query(plan, x) for x in p.companions),
                alone=query(plan, p.alone)._replace(goal=goal) if p.alone else None,
            )

        return [[query(plan, p) for p in some] for plan, some in zip(plans, by_plan, strict=True)]

    def references(
        self, stored: References | None = None, stored_for: Encoders | None = None
    ) -> References:
        """Embed the reference phrases, except with models whose embeddings are `stored`.

        `stored_for` are the models that made those.
        """
        nouns, sentences = [], []
        for role, model in enumerate(self.models):
            if stored and stored_for and model.name == stored_for[role].name:
                pair = [stored.nouns[role], stored.sentences[role]]
            else:
                # Rounded as a checkpoint stores them, so that training and use see the same values.
                pair = [x.half().float() for x in self.embed(model, [NOUNS, SENTENCES])]
            nouns.append(pair[0])
            sentences.append(pair[1])
        return References(Embeddings(*nouns), Embeddings(*sentences))

    def embed(self, model: TextEncoder, groups: Sequence[Sequence[str]]) -> list[Tensor]:
        """Return [N, D] for each group of N phrases."""

        def compute(phrases: list[str]) -> Iterator[tuple[str, Vector]]:
            label = f"Reading the queries with {model.name.partition('@')[0]}"
            with progress(model.embed_text(phrases), label, "phrases", total=len(phrases)) as bar:
                yield from (
                    (phrase, x.float().numpy()) for x, phrase in zip(bar, phrases, strict=True)
                )

        cached = ArrayCache(
            self.cache, f"phrases {_VERSION} {model.name} {self.runtime.arithmetic}"
        )
        known = get_or_compute(chain(*groups), compute, lambda phrase: (cached, phrase))
        return [torch.from_numpy(np.stack([known[phrase] for phrase in group])) for group in groups]


def _owner(phrases: Phrases) -> Phrases | None:
    """A hat lies within its owner's box. A dog or a car is only near it."""
    return phrases.owner if phrases.category == "object" else None


def _goal(phrases: Phrases) -> str:
    return next((x.step.thing for x in phrases.every_step if x.step and x.kind.has_goal), "")


def _step_query(
    step: StepPhrases, embedding: dict[str, Tensor], by_thing: dict[str, Tensor]
) -> StepQuery:
    clause, states = embedding[step.clause], (*step.wording.before, *step.wording.after)
    means = [F.normalize(torch.stack([embedding[x] for x in one]).mean(0), dim=0) for one in states]
    table = torch.stack(means) if means else clause.new_zeros(0, len(clause))
    thing = torch.stack([by_thing[x] for x in names]) if (names := _carried(step)) else None
    return StepQuery(step, clause, embedding[step.baseline], table, thing)


def _carried(step: StepPhrases) -> tuple[str, ...]:
    """Return the names by which the detector looks for what the step carries, if anything."""
    if not (thing := step.wording.thing):
        return ()
    return _OFTEN_CARRIED if thing.startswith("something") else (thing,)


def _other_kinds(
    noun: str, kinds: dict[str, bool], embedding: dict[str, Tensor]
) -> OtherKinds | None:
    if not kinds:
        return None
    by_likeness = sorted(kinds, key=lambda kind: -float(embedding[kind] @ embedding[noun]))
    own = [kind for kind in kinds if kinds[kind]] or by_likeness[:_NEAREST_KINDS]
    others = tuple(kind for kind in kinds if kind not in own)
    tables = (torch.stack([embedding[x] for x in names]) for names in ((noun, *own), others))
    return OtherKinds(next(tables), next(tables), others)
