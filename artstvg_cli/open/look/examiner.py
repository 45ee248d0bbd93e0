"""Going back to the frames of some candidates: when is the action, and is it what was asked?"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from artstvg_cli.open.backbones.config import Framing
from artstvg_cli.open.backbones.pictures import Picture
from artstvg_cli.open.look.eyes import Eyes, OnProgress
from artstvg_cli.open.look.judge import Examined, Findings
from artstvg_cli.open.look.travel import Step, TravelConfig, contradiction, step
from artstvg_cli.open.look.verdicts import Inquiries, Inquiry
from artstvg_cli.open.look.views import View, ViewConfig, view_of, view_times
from artstvg_cli.open.look.when import WhenConfig, occurrences
from artstvg_cli.open.query.embedding import SENTENCE, SUBJECT, Query
from artstvg_cli.open.spans.subjects import Sighting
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
    same_view_cosine: float = 0.9  # two views of one subject that are this alike share a verdict
    when: WhenConfig = field(default_factory=WhenConfig)
    travel: TravelConfig = field(default_factory=TravelConfig)


class Candidate(NamedTuple):
    query: Query
    tube: Tube
    sighting: Sighting


class _Placed(NamedTuple):
    """A candidate's occurrences, before the verifier has been asked."""

    spans: list[tuple[Tube, Array]]  # each with its views' cosines to the sentence
    # One verdict, on the view that is most like the sentence, stands for every occurrence.
    inquiry: Inquiry


@dataclass
class Examiner:
    """For one video."""

    config: ExamineConfig
    eyes: Eyes
    fps: float
    inquiries: Inquiries | None  # with None, the verifier sees every candidate itself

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
        embedded = self.eyes.embeddings((view for own in views for view in own), on_progress)
        placed = [
            self._place(candidate, own, embedded, size_px)
            for candidate, own in zip(candidates, views, strict=True)
        ]
        waiting = [own.inquiry for own in placed if own and own.inquiry.logits is None]
        verdicts = self.eyes.verdicts((q for one in waiting for q in one.questions), on_progress)
        for inquiry in waiting:
            if verdicts.keys() >= set(inquiry.questions):
                inquiry.logits = [float(verdicts[question][0]) for question in inquiry.questions]
        wrong_travels = self._wrong_travels(candidates, size_px)
        return [
            self._examined(candidate.tube, own.spans, own.inquiry.logits, wrong_travel)
            if own and own.inquiry.logits
            else []
            for candidate, own, wrong_travel in zip(candidates, placed, wrong_travels, strict=True)
        ]

    def _place(
        self,
        candidate: Candidate,
        views: list[View],
        embedded: Mapping[View, Values],
        size_px: tuple[int, int],
    ) -> _Placed | None:
        c, (query, tube, sighting) = self.config, candidate
        if not (seen := {view.time_s: embedded[view] for view in views if view in embedded}):
            return None
        times_s, text = np.array([*seen]), query.embeddings.appearance
        # A denial holds while the sentence fits better than what it denies.
        otherwise = text[SUBJECT] if query.denied is None else query.denied
        table = np.stack([*seen.values()], dtype=np.float64)  # [N, D]
        sentence, subject = table @ text[SENTENCE].numpy(), table @ otherwise.numpy()
        spans = [(tube, np.ones(len(seen), bool))]
        if [*seen] == view_times(tube, self._view_limit(query), self.fps):  # they cover the stay
            spans = occurrences(tube, times_s, sentence, subject, query.phrases.is_brief, c.when)
        is_in = np.any([own for _, own in spans], axis=0)
        best_s = float(times_s[is_in][sentence[is_in].argmax()])
        view = view_of(tube, best_s, size_px, c.verdict_framing, c.views)
        claims = query.phrases.sentence, *filter(None, [query.claims.denied])
        inquiry = Inquiry(tube, sighting, seen[best_s], [(view, claim) for claim in claims])
        if self.inquiries:
            inquiry = self.inquiries.standing_for(query, inquiry)
        return _Placed([(part, sentence[own]) for part, own in spans], inquiry)

    def _examined(
        self,
        tube: Tube,
        spans: list[tuple[Tube, Array]],
        logits: list[float],
        wrong_travel: float | None,
    ) -> list[Examined]:
        verdict, *denials = logits
        denied, first = float(sigmoid(np.array(denials)).sum()), float(logit(np.array(tube.score)))

        def findings(cosines: Array) -> Findings:
            likeness = np.sort(cosines)[-max(1, len(cosines) // self.config.best_one_in) :].mean()
            return Findings(first, 0.0, float(likeness), verdict, denied, wrong_travel or 0)

        return [Examined(part, findings(own), wrong_travel is None) for part, own in spans]

    def _wrong_travels(
        self, candidates: Sequence[Candidate], size_px: tuple[int, int]
    ) -> list[float | None]:
        """In one pass over their frames. None where the camera's own movement is not known."""
        config, steps = self.config.travel, [list[Step]() for _ in candidates]
        ending: dict[float, list[tuple[int, float]]] = defaultdict(
            list
        )  # candidates, and from when
        needed_until_s: dict[float, float] = defaultdict(float)
        for number, (query, tube, _) in enumerate(candidates):
            for from_s, to_s in self._step_times(query, tube):
                ending[to_s].append((number, from_s))
                needed_until_s[from_s] = max(needed_until_s[from_s], to_s)
        greys: dict[float, Picture] = {}
        for frame in self.eyes.recall.at({*ending, *needed_until_s}):
            now_s = frame.time_s
            greys = {t: grey for t, grey in greys.items() if needed_until_s[t] >= now_s}
            greys[now_s] = to_grey(frame.rgb, config.side_px)
            for number, from_s in (pair for pair in ending[now_s] if pair[1] in greys):
                boxes = candidates[number].tube.boxes_at([from_s, now_s]) / (size_px * 2)
                if measured := step((greys[from_s], greys[now_s]), boxes, now_s - from_s, config):
                    steps[number].append(measured)
        travels = (candidate.query.claims.travel for candidate in candidates)
        return [
            (contradiction(travel, own, config) if own else None) if travel else 0.0
            for travel, own in zip(travels, steps, strict=True)
        ]

    def _view_times(self, query: Query, tube: Tube) -> list[float]:
        limit, has = self._view_limit(query), self.eyes.recall.has
        times_s = view_times(tube, limit, self.fps)
        if all(map(has, times_s)):
            return times_s
        # A stream keeps only the end of a long stay.
        kept = tuple(timed for timed in tube.boxes if has(timed.time))
        return view_times(replace(tube, boxes=kept), limit, self.fps) if kept else []

    def _view_limit(self, query: Query) -> int:
        acts = query.phrases.sentence != query.phrases.subject or query.claims.denied
        return self.config.views.action_views if acts else self.config.views.other_views

    def _step_times(self, query: Query, tube: Tube) -> list[tuple[float, float]]:
        """Each view's time with the next sample's."""
        viewed = self._view_times(query, tube) if query.claims.travel else []
        return [pair for pair in pairwise(b.time for b in tube.boxes) if pair[0] in viewed]
