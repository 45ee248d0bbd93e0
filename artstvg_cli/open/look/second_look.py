"""Which candidates are examined, and what that does to a query's ranking."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from artstvg_cli.open.look.examiner import Candidate, ExamineConfig, Examiner
from artstvg_cli.open.look.judge import JudgeConfig
from artstvg_cli.open.look.verifier import VerifierConfig
from artstvg_cli.open.query.embedding import Query
from artstvg_cli.results import Tube
from artstvg_cli.sampled import logit, sigmoid


@dataclass(frozen=True)
class SecondLookConfig:
    verifier: VerifierConfig = field(default_factory=VerifierConfig)
    examine: ExamineConfig = field(default_factory=ExamineConfig)
    judge: JudgeConfig = field(default_factory=JudgeConfig)
    candidates: int = 3  # at most, for a query in a video
    folder_candidates: int = 10  # a folder's best, for a query
    min_share: float = 0.5  # of the best candidate's score
    min_score: float = 0.03  # so that a video with nothing like the query costs nothing more
    buffer_s: float = 60.0  # of a stream's latest frames
    # `--live` cannot wait to see which are the best.
    live_min_score: float = 0.3
    live_budget_s: float = 60.0  # it examines `candidates` in this much video


class SecondLook:
    """One video's, for some queries. Candidates are the first pass's tubes, best first."""

    def __init__(
        self,
        config: SecondLookConfig,
        examiner: Examiner,
        first_threshold: float,
        checks_every_hit: bool,
        folders_best: dict[str, list[float]] | None = None,
    ) -> None:
        """`folders_best` is shared by a folder's videos: each query's best scores so far."""
        self.folders_best = folders_best
        self.config, self.examiner = config, examiner
        self.first_threshold, self.checks_every_hit = first_threshold, checks_every_hit
        self.unsure_of_travel: set[str] = set()  # queries

    def shortlist(self, candidates: Sequence[Tube], places: int | None = None) -> list[Tube]:
        c = self.config
        places = c.candidates if places is None else places
        bar = max(c.min_score, c.min_share * candidates[0].score) if candidates else 0
        return [
            tube
            for rank, tube in enumerate(candidates)
            if (rank < places and tube.score >= bar)
            or (self.checks_every_hit and tube.score >= self.first_threshold)
        ]

    def afford(self, query: str, shortlist: list[Tube]) -> list[Tube]:
        """In a folder, those that are among its best so far, so its very best always are."""
        if self.folders_best is None or self.checks_every_hit:
            return shortlist
        best, afforded = self.folders_best.setdefault(query, []), []
        for tube in shortlist:
            is_full = len(best) >= self.config.folder_candidates
            if not is_full or tube.score > best[0]:
                (heapq.heapreplace if is_full else heapq.heappush)(best, tube.score)
                afforded.append(tube)
        return afforded

    def rescore(
        self,
        asked: Sequence[tuple[Query, Sequence[Tube], Sequence[Tube]]],
        size_px: tuple[int, int],
        on_progress: Callable[[int, int], None],
    ) -> list[list[Tube]]:
        """Each query comes with its candidates and their shortlist, and gets its tubes."""
        chosen = [Candidate(q, tube, tubes[0].score) for q, tubes, some in asked for tube in some]
        examined, answers = iter(self.examiner.examine(chosen, size_px, on_progress)), []
        for query, tubes, some in asked:
            seen = {id(tube): next(examined) for tube in some}
            parts = [part for own in seen.values() for part in own]
            if any(part.is_travel_unknown for part in parts):
                self.unsure_of_travel.add(query.text)
            logits = [self.config.judge.logit(part.findings) for part in parts]
            # If the best were worse than they seemed, so are the rest likely to be.
            falls = [x - self._as_judged(p.tube.score) for x, p in zip(logits, parts, strict=True)]
            fall = min(0.0, float(np.mean(falls))) if falls else 0.0
            scored = [_scored(p.tube, x, True) for x, p in zip(logits, parts, strict=True)]
            scored += [
                _scored(tube, self._as_judged(tube.score) + fall, False)
                for tube in tubes
                if not seen.get(id(tube))
            ]
            answers.append(sorted(scored, key=lambda tube: (-tube.score, tube.start)))
        return answers

    def unverified(self, score: float) -> float:
        """A score of the first pass, on the scale of the second look's."""
        return float(sigmoid(np.array(self._as_judged(score))))

    def _as_judged(self, score: float) -> float:
        """The logit that takes the first pass's threshold to the judge's."""
        own, first, judged = logit(
            np.array([score, self.first_threshold, self.config.judge.threshold])
        )
        return float(own - first + judged)


def _scored(tube: Tube, its_logit: float, verified: bool) -> Tube:
    return replace(tube, score=round(float(sigmoid(np.array(its_logit))), 4), verified=verified)
