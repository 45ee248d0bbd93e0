"""Going back to the frames of some candidates: when is the action, and is it what was asked?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from artstvg_cli.open.backbones.config import Framing
from artstvg_cli.open.look.eyes import Eyes, OnProgress, Question
from artstvg_cli.open.look.judge import Examined, Findings
from artstvg_cli.open.look.travel import TravelConfig, contradiction, step
from artstvg_cli.open.look.views import View, ViewConfig, view_of, view_times
from artstvg_cli.open.look.when import WhenConfig, occurrences
from artstvg_cli.open.query.embedding import SENTENCE, SUBJECT, Query
from artstvg_cli.open.tracks.camera import to_grey
from artstvg_cli.results import Tube
from artstvg_cli.runtime.notes import Values
from artstvg_cli.sampled import Array, logit, sigmoid


@dataclass(frozen=True)
class ExamineConfig:
    max_side_px: int = 1920
    views: ViewConfig = field(default_factory=ViewConfig)
    view_framing: Framing = field(default_factory=lambda: Framing(1.3, 1.5, 16))
    verdict_framing: Framing = field(default_factory=lambda: Framing(1.4, 1.5, 16))
    best_one_in: int = 3  # of a span's views give its likeness
    when: WhenConfig = field(default_factory=WhenConfig)
    travel: TravelConfig = field(default_factory=TravelConfig)


class Candidate(NamedTuple):
    query: Query
    tube: Tube
    best_score: float  # of the query's candidates


class _Placed(NamedTuple):
    """A candidate's occurrences, before the verifier has been asked."""

    spans: list[tuple[Tube, Array]]  # each with its views' cosines to the sentence
    # One verdict, on the view that is most like the sentence, stands for every occurrence.
    questions: list[Question]  # on the sentence, and then on what it denies


@dataclass
class Examiner:
    """For one video."""

    config: ExamineConfig
    eyes: Eyes
    fps: float

    def times_wanted(self, query: Query, tube: Tube) -> list[float]:
        return self._view_times(query, tube) + [t for _, t in self._step_times(query, tube)]

    def examine(
        self, candidates: Sequence[Candidate], size_px: tuple[int, int], on_progress: OnProgress
    ) -> list[list[Examined]]:
        """Each one's occurrences; none where its frames are no longer to be had."""
        c = self.config
        views = [
            [view_of(tube, t, size_px, c.view_framing, c.views) for t in self._view_times(q, tube)]
            for q, tube, _ in candidates
        ]
        embedded = self.eyes.embeddings(view for own in views for view in own)
        placed = [
            self._place(candidate, own, embedded, size_px)
            for candidate, own in zip(candidates, views, strict=True)
        ]
        questions = [question for own in placed if own for question in own.questions]
        verdicts = self.eyes.verdicts(questions, on_progress)
        return [
            self._examined(candidate, own, verdicts, size_px)
            if own and verdicts.keys() >= set(own.questions)
            else []
            for candidate, own in zip(candidates, placed, strict=True)
        ]

    def _place(
        self,
        candidate: Candidate,
        views: list[View],
        embedded: Mapping[View, Values],
        size_px: tuple[int, int],
    ) -> _Placed | None:
        c, (query, tube, _) = self.config, candidate
        if not (seen := {view.time_s: embedded[view] for view in views if view in embedded}):
            return None
        times_s, text = np.array([*seen]), query.embeddings.appearance
        # A denial holds while the sentence fits better than what it denies.
        otherwise = text[SUBJECT] if query.denied is None else query.denied
        table = np.stack([*seen.values()], dtype=np.float64)  # [N, D]
        sentence, subject = table @ text[SENTENCE].numpy(), table @ otherwise.numpy()
        spans = [(tube, np.ones(len(seen), bool))]
        if len(seen) == len(views):
            spans = occurrences(tube, times_s, sentence, subject, query.phrases.is_brief, c.when)
        is_in = np.any([own for _, own in spans], axis=0)
        best_s = float(times_s[is_in][sentence[is_in].argmax()])
        view = view_of(tube, best_s, size_px, c.verdict_framing, c.views)
        claims = query.phrases.sentence, *filter(None, [query.claims.denied])
        return _Placed([(part, sentence[own]) for part, own in spans], [(view, x) for x in claims])

    def _examined(
        self,
        candidate: Candidate,
        placed: _Placed,
        verdicts: Mapping[Question, Values],
        size_px: tuple[int, int],
    ) -> list[Examined]:
        c, (query, tube, best_score) = self.config, candidate
        verdict, *denials = (float(verdicts[question][0]) for question in placed.questions)
        denied = float(sigmoid(np.array(denials)).sum())
        wrong_travel = self._wrong_travel(query, tube, size_px)
        first, best = logit(np.array([tube.score, best_score])).tolist()

        def findings(cosines: Array) -> Findings:
            likeness = np.sort(cosines)[-max(1, len(cosines) // c.best_one_in) :].mean()
            return Findings(
                first, first - best, float(likeness), verdict, denied, wrong_travel or 0
            )

        return [Examined(part, findings(own), wrong_travel is None) for part, own in placed.spans]

    def _wrong_travel(self, query: Query, tube: Tube, size_px: tuple[int, int]) -> float | None:
        """None where it cannot be told from the camera's movement."""
        if not query.claims.travel:
            return 0.0
        config, pairs_s = self.config.travel, self._step_times(query, tube)
        frames = self.eyes.recall.at([time_s for pair_s in pairs_s for time_s in pair_s])
        greys = {frame.time_s: to_grey(frame.rgb, config.side_px) for frame in frames}
        measured = (
            step((greys[a], greys[b]), tube.boxes_at([a, b]) / (size_px * 2), b - a, config)
            for a, b in pairs_s
            if a in greys and b in greys
        )
        steps = list(filter(None, measured))
        return contradiction(query.claims.travel, steps, config) if steps else None

    def _view_times(self, query: Query, tube: Tube) -> list[float]:
        acts = query.phrases.sentence != query.phrases.subject or query.claims.denied
        views = self.config.views
        return view_times(tube, views.action_views if acts else views.other_views, self.fps)

    def _step_times(self, query: Query, tube: Tube) -> list[tuple[float, float]]:
        """Each view's time with the next sample's."""
        viewed = self._view_times(query, tube) if query.claims.travel else []
        return [pair for pair in pairwise(b.time for b in tube.boxes) if pair[0] in viewed]
