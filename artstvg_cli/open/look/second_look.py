"""Which candidates are examined, and what that does to a query's ranking."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from artstvg_cli.open.look.examiner import Candidate, ExamineConfig, Examiner
from artstvg_cli.open.look.eyes import OnProgress
from artstvg_cli.open.look.judge import Examined, JudgeConfig
from artstvg_cli.open.look.verifier import VerifierConfig
from artstvg_cli.results import Tube
from artstvg_cli.sampled import logit, sigmoid


@dataclass(frozen=True)
class SecondLookConfig:
    verifier: VerifierConfig = field(default_factory=VerifierConfig)
    examine: ExamineConfig = field(default_factory=ExamineConfig)
    judge: JudgeConfig = field(default_factory=JudgeConfig)
    # A candidate is too weak to matter under this score, or under this share of the best hit's.
    min_candidate: float = 0.25
    min_share: float = 0.5
    # A video's best few go first, since a hit among them spares the weaker ones. They may be
    # weak, down to `min_score` and `min_share` of the best, for a target that is hard to see.
    candidates: int = 3
    min_score: float = 0.03
    max_candidates: int = 1000  # for a query in a video, except at `--quality best`
    buffer_s: float = 60.0  # of a stream's latest frames
    live_min_score: float = 0.3  # `--live` ends a track as soon as a match this good has faded
    live_budget_s: float = 60.0  # behind its camera, it examines `candidates` in this much video


@dataclass
class Ranking:
    """One query's candidates, best first by the first pass, and what has become of them."""

    candidates: Sequence[Candidate]
    limit: float  # how many of them may be examined
    examined: dict[int, list[Examined]] = field(default_factory=dict)  # by rank


@dataclass
class SecondLook:
    """One video's, for some queries."""

    config: SecondLookConfig
    examiner: Examiner
    first_threshold: float  # the first pass's own
    has_limit: bool = True
    threshold: float | None = None  # the user's
    top: int | None = None

    @property
    def limit(self) -> float:
        return self.config.max_candidates if self.has_limit else np.inf

    def examine(
        self, rankings: Sequence[Ranking], size_px: tuple[int, int], on_progress: OnProgress
    ) -> None:
        """In two rounds and no more, since each may have to decode the whole video again."""
        for up_to in self.config.candidates, np.inf:
            chosen = [
                (ranking, rank)
                for ranking in rankings
                for rank in self._due(ranking)
                if rank not in ranking.examined and rank < min(up_to, ranking.limit)
            ]
            candidates = [ranking.candidates[rank] for ranking, rank in chosen]
            seen = self.examiner.examine(candidates, size_px, on_progress)
            for (ranking, rank), parts in zip(chosen, seen, strict=True):
                ranking.examined[rank] = parts

    def scored(self, ranking: Ranking) -> list[Tube]:
        """Those that were not examined keep the first pass's word, on the second look's scale."""
        tubes = []
        for candidate, parts in zip(ranking.candidates, self._judged(ranking), strict=True):
            tubes += [
                replace(part.tube, score=self.config.judge.chance(part.findings), verified=True)
                for part in parts
            ] or [replace(candidate.tube, score=self.unverified(candidate.tube.score))]
        return tubes

    def is_unsure_of_travel(self, ranking: Ranking) -> bool:
        """Whether the movement of one that is found or possible could not be measured."""
        judge, parts = self.config.judge, chain.from_iterable(self._judged(ranking))
        return any(
            p.is_travel_unknown and judge.chance(p.findings) >= judge.possible_from for p in parts
        )

    def count_left(self, ranking: Ranking) -> int:
        """The candidates that matter, but were past the limit or had no frames to show."""
        return sum(not ranking.examined.get(rank) for rank in self._due(ranking))

    def unverified(self, score: float) -> float:
        """A score of the first pass, moved so that its threshold becomes the judge's."""
        scores = np.array([score, self.first_threshold, self.config.judge.threshold])
        own, first, judged = logit(scores)
        return round(float(sigmoid(own - first + judged)), 4)

    def _judged(self, ranking: Ranking) -> list[list[Examined]]:
        ranks = range(len(ranking.candidates))
        return self.config.judge.in_turn(ranking.examined.get(rank, []) for rank in ranks)

    def _due(self, ranking: Ranking) -> list[int]:
        """The ranks of those that matter, as far as is known."""
        c, scores = self.config, [candidate.tube.score for candidate in ranking.candidates]
        judged = zip(scores, self._judged(ranking), strict=True)
        hits = (score for score, parts in judged if c.judge.is_found(parts))
        bar = max(c.min_candidate, c.min_share * next(hits, 0))
        first_bar = max(c.min_score, c.min_share * max(scores, default=0))
        return [
            rank
            for rank, score in enumerate(scores)
            if score >= (min(bar, first_bar) if rank < c.candidates else bar)
            or self._is_let_in(rank, score)
        ]

    def _is_let_in(self, rank: int, score: float) -> bool:
        """Whether a low threshold would make a hit of this weak one. Each hit is verified."""
        is_listed = self.top is None or rank < self.top
        return self.threshold is not None and is_listed and self.unverified(score) >= self.threshold
