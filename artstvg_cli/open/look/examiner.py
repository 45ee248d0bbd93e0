"""Going back to the frames of some candidates: when is the action, and is it what was asked?"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from artstvg_cli.open.backbones.config import Framing
from artstvg_cli.open.backbones.crops import AppearanceModel
from artstvg_cli.open.backbones.pictures import Picture
from artstvg_cli.open.look.frames import Recall
from artstvg_cli.open.look.judge import Examined, Findings
from artstvg_cli.open.look.travel import TravelConfig, contradiction, step
from artstvg_cli.open.look.verifier import Verifier
from artstvg_cli.open.look.views import View, ViewConfig, view_of, view_times
from artstvg_cli.open.look.when import WhenConfig, occurrences
from artstvg_cli.open.query.embedding import SENTENCE, SUBJECT, Query
from artstvg_cli.open.tracks.camera import to_grey
from artstvg_cli.results import Tube
from artstvg_cli.sampled import Array, logit, sigmoid

T = TypeVar("T")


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


@dataclass
class Examiner:
    """For one video. Each crop is run alone, so no answer depends on what else was asked."""

    config: ExamineConfig
    appearance: AppearanceModel
    verifier: Verifier
    recall: Recall
    fps: float

    def times_wanted(self, query: Query, tube: Tube) -> list[float]:
        return self._view_times(query, tube) + [t for _, t in self._step_times(query, tube)]

    def examine(
        self, candidates: Sequence[Candidate], size_px: tuple[int, int], on_done: Callable[[], None]
    ) -> list[list[Examined]]:
        """Each one's occurrences; none where its frames are no longer to be had."""
        c = self.config
        views = [
            [view_of(tube, t, size_px, c.view_framing, c.views) for t in self._view_times(q, tube)]
            for q, tube, _ in candidates
        ]
        embedded = self._on_frames((view for own in views for view in own), self._embed)
        examined = []
        for candidate, own in zip(candidates, views, strict=True):
            seen = {view.time_s: embedded[view] for view in own if view in embedded}
            is_whole = len(seen) == len(own)
            examined.append(self._examine(candidate, seen, is_whole, size_px) if seen else [])
            on_done()
        return examined

    def _examine(
        self,
        candidate: Candidate,
        seen: dict[float, Array],
        is_whole: bool,
        size_px: tuple[int, int],
    ) -> list[Examined]:
        c, (query, tube, best_score) = self.config, candidate
        times_s, text = np.array([*seen]), query.embeddings.appearance
        # A denial holds while the sentence fits better than what it denies.
        otherwise = text[SUBJECT] if query.denied is None else query.denied
        views = np.stack([*seen.values()])  # [N, D]
        sentence, subject = views @ text[SENTENCE].numpy(), views @ otherwise.numpy()
        spans = [(tube, np.ones(len(seen), bool))]
        if is_whole:
            spans = occurrences(tube, times_s, sentence, subject, query.phrases.is_brief, c.when)

        # One verdict, on the view that is most like the sentence, stands for every occurrence.
        is_in = np.any([own for _, own in spans], axis=0)
        best_s = float(times_s[is_in][sentence[is_in].argmax()])
        view = view_of(tube, best_s, size_px, c.verdict_framing, c.views)
        side_px = self.verifier.config.side_px
        crops = self._on_frames([view], lambda view, rgb: view.cut(rgb, side_px))
        if view not in crops:
            return []
        verdict, denied = self.verifier.ask(crops[view], query.phrases.sentence), 0.0
        if query.claims.denied:
            denied = float(sigmoid(np.array(self.verifier.ask(crops[view], query.claims.denied))))
        wrong_travel = self._wrong_travel(query, tube, size_px)
        first, best = logit(np.array([tube.score, best_score])).tolist()

        def findings(cosines: Array) -> Findings:
            likeness = np.sort(cosines)[-max(1, len(cosines) // c.best_one_in) :].mean()
            return Findings(
                first, first - best, float(likeness), verdict, denied, wrong_travel or 0
            )

        return [
            Examined(part, findings(sentence[own]), wrong_travel is None) for part, own in spans
        ]

    def _wrong_travel(self, query: Query, tube: Tube, size_px: tuple[int, int]) -> float | None:
        """None where it cannot be told from the camera's movement."""
        if not query.claims.travel:
            return 0.0
        config, pairs_s = self.config.travel, self._step_times(query, tube)
        frames = self.recall.at([time_s for pair_s in pairs_s for time_s in pair_s])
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

    def _embed(self, view: View, rgb: Picture) -> Array:
        crop = torch.from_numpy(view.cut(rgb, self.appearance.side_px))
        return np.asarray(self.appearance(crop[None])[0].numpy(), np.float64)

    def _on_frames(
        self, views: Iterable[View], work: Callable[[View, Picture], T]
    ) -> dict[View, T]:
        """In one pass, holding one frame at a time."""
        by_time: dict[float, set[View]] = defaultdict(set)
        for view in views:
            by_time[view.time_s].add(view)
        frames = self.recall.at(by_time.keys())
        return {view: work(view, frame.rgb) for frame in frames for view in by_time[frame.time_s]}
