"""Scoring tracks for a sentence. The decoders run only on tracks that could matter."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.cascade.memory import Bank
from artstvg_cli.cascade.step import StreamState
from artstvg_cli.query.embedding import Query
from artstvg_cli.search.who import prior
from artstvg_cli.search.who.features import DecoderInput, ScoringConfig, decoder_input
from artstvg_cli.search.who.match import Match
from artstvg_cli.search.who.network import OpenNetwork
from artstvg_cli.search.who.scene import Scene


class Scores(NamedTuple):
    """For T frames and H slots."""

    counts: Tensor  # [T, H] bool: whether the box is seen, and its track has ever mattered
    box: Tensor  # [T, H, 4]
    timing: Tensor  # [T, H, 3] start, end and inside logits


# Scores one query's windows in order. It is also given the floor: see `TubeBuilder.floor`.
Scorer = Callable[[Scene, float], Scores]


class SentenceScorer:
    def __init__(self, network: OpenNetwork, query: Query, config: ScoringConfig) -> None:
        self.network, self.query, self.config = network, query, config
        self._memory: StreamState | None = None
        self._slots: list[int] = []  # the slots that the memory is of
        self._decoded = torch.zeros(
            0, dtype=torch.long
        )  # the live tracks that have ever been decoded

    def __call__(self, scene: Scene, floor: float) -> Scores:
        """A track that cannot reach the probability `floor` keeps the prior's score."""
        window, match = scene.window, Match(scene, self.query, self.config.match)
        fit = prior.fit(match, self.config.prior)  # [T, H]
        slots = list(range(fit.shape[1]))
        if floor and (reach := self.config.decoders_reach) is not None:
            could_matter = window.seen & (fit + reach > math.log(floor / (1 - floor)))
            slots = could_matter.any(0).nonzero()[:, 0].tolist()
        box, timing = window.box.clone(), F.pad(fit[..., None], (2, 0))
        if slots:
            x = DecoderInput(*(part[slots] for part in decoder_input(match, fit, self.config)))
            # A slot that was skipped has a gap in its memory, and so begins afresh.
            x.reset[[slot not in self._slots for slot in slots], 0] = True
            prediction, self._memory = self.network.step(x, self._memory_of(slots))
            box[:, slots], timing[:, slots] = (
                y.transpose(0, 1) for y in (prediction.box, prediction.timing)
            )
        counts = torch.isin(
            window.track, torch.cat([self._decoded, window.track[:, slots].ravel()])
        )
        self._slots, self._decoded = slots, window.track[-1, counts[-1]]
        return Scores(window.seen & counts, box, timing)

    def _memory_of(self, slots: list[int]) -> StreamState | None:
        if not (self._memory and self._slots):
            return None
        rows = torch.tensor([self._slots.index(s) if s in self._slots else 0 for s in slots])
        return StreamState(
            *(tuple(Bank(*(x[rows] for x in bank)) for bank in banks) for banks in self._memory)
        )
