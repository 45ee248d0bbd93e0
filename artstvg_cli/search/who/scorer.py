"""Scoring a window's visits for a sentence. The decoders run only on those that could matter."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F

from artstvg_cli.cascade.memory import Bank
from artstvg_cli.cascade.step import StreamState
from artstvg_cli.query.embedding import NOUN, Query
from artstvg_cli.search.who import prior
from artstvg_cli.search.who.features import DecoderInput, ScoringConfig, decoder_input
from artstvg_cli.search.who.match import Match
from artstvg_cli.search.who.network import OpenNetwork
from artstvg_cli.search.who.scene import Scene


class Scores(NamedTuple):
    """Tensors [T, H, ...] for a window's boxes, or arrays [N, ...] for one visit's sightings."""

    timing: Any  # [..., 3] start, end and inside logits
    box: Any  # [..., 4] the visit's, with its edges where the spatial decoder puts them
    beside: Any  # see `Candidate`, for this and the rest
    detected: Any
    words: Any
    neighbours: Any = None  # see `neighbours_in`; the stage fills this in

    def rows(self, which: slice) -> "Scores":
        return Scores._make(x[which] for x in self)


# Scores one query's windows in order. It is also given the probability that a box needs to matter.
Scorer = Callable[[Scene, float], Scores]


class SentenceScorer:
    def __init__(self, network: OpenNetwork, query: Query, config: ScoringConfig) -> None:
        self.network, self.query, self.config = network, query, config
        self._memory: StreamState | None = None
        self._decoded: list[int] = []  # the visits that the memory is of

    def __call__(self, scene: Scene, floor: float) -> Scores:
        """A visit that cannot reach the probability `floor` keeps the prior's score."""
        w, match, c = scene.window, Match(scene, self.query, self.config.match), self.config
        fit = prior.fit(match, c.prior)  # [T, H]
        inside = fit - prior.lost_to_others(match, fit, c.prior)
        needed = math.log(floor / (1 - floor)) - c.decoders_reach if floor else -math.inf
        columns = (w.seen & (fit > needed)).any(0).nonzero()[:, 0]
        timing, decoded = F.pad(inside[..., None], (2, 0)), w.ids[columns].tolist()
        box = w.box.clone()
        if decoded:
            x = DecoderInput(*(part[columns] for part in decoder_input(match, fit, inside)))
            # A visit that was skipped has a gap in its memory, and so begins afresh.
            x.reset[[visit not in self._decoded for visit in decoded], 0] = True
            prediction, self._memory = self.network.step(x, self._memory_of(decoded))
            timing[:, columns] = prediction.timing.transpose(0, 1)
            # Who is where is the index's to say, so a box never goes over to a neighbour.
            is_own = prediction.pointer.argmax(-1, keepdim=True) == 0
            box[:, columns] = prediction.box.where(is_own, x.regions[:, :, 0]).transpose(0, 1)
        self._decoded, beside = decoded, torch.zeros_like(fit)
        if self.query.goal is not None:
            beside = scene.relations.beside(scene.logits(self.query.goal[None])[..., 0])
        as_noun = prior.bare_fit(match, c.prior)
        if not match.phrases.is_bare:  # a box that hardly fits the noun gains nothing by that
            as_noun = as_noun.relu()
        words = inside - as_noun
        return Scores(timing, box, beside, match.logits[..., NOUN], words)

    def _memory_of(self, visits: list[int]) -> StreamState | None:
        if not (self._memory and self._decoded):
            return None
        rows = torch.tensor([self._decoded.index(x) if x in self._decoded else 0 for x in visits])
        return StreamState(
            *(tuple(Bank(*(x[rows] for x in bank)) for bank in banks) for banks in self._memory)
        )
