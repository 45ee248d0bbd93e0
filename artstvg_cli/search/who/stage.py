"""The "who" stage: each query scores every visit, and those that could be its subject go on."""

from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from artstvg_cli.core.arrays import Array, concatenated, sigmoid
from artstvg_cli.core.pace import PaceConfig
from artstvg_cli.core.platt import PlattScaling
from artstvg_cli.core.results import MAX_POSSIBLE, Timeline
from artstvg_cli.core.tubes import Rating, TimelineBuilder
from artstvg_cli.index.reading import Stretch
from artstvg_cli.index.visit import Visit
from artstvg_cli.query.embedding import Query
from artstvg_cli.search.candidate import Candidate
from artstvg_cli.search.who.cutting import best_spans
from artstvg_cli.search.who.neighbours import unpacked
from artstvg_cli.search.who.scene import Scene
from artstvg_cli.search.who.scorer import Scorer, Scores
from artstvg_cli.search.who.unlisted import NounProposer
from artstvg_cli.steps.company import Company
from artstvg_cli.video import Recording

_FLOOR_SHARE = 0.25  # of the score that is kept, or of the best so far: a weaker box cannot matter
_WHOLE_SHARE = 0.9  # of a visit's sightings
_RATING = Rating()


@dataclass
class Who:
    """One alternative's stage. It holds only the open visits' scores."""

    alternative: int
    query: Query  # what is verified
    sought: Query  # what is scored here: for a part, that is its owner
    scorer: Scorer
    proposer: NounProposer | None
    recording: Recording
    calibration: PlattScaling
    keep_from: float
    fps: float  # of the model, which counts a sparse sample as several frames
    is_live: bool = False
    neighbours_in: Callable[[Scene], Array] | None = None  # if others may take part
    _scores: dict[int, list[Scores]] = field(default_factory=lambda: defaultdict(list))  # by visit
    _earlier: dict[int, Visit] = field(default_factory=dict)  # the parts so far of long visits
    _weak: list[float] = field(default_factory=list)  # the best few scores under `keep_from`
    _best: float = 0.0
    _timelines: dict[int, TimelineBuilder] = field(
        default_factory=lambda: defaultdict(TimelineBuilder)
    )
    _time_s: float = 0.0

    def add(self, stretch: Stretch, scene: Scene | None) -> list[Candidate]:
        if self.proposer:
            stretch = self.proposer.extend(stretch, self.recording.end_s)
            scene = scene and stretch.window and scene.of(stretch.window)
        if scene:
            self._score(scene)
        found = [one for visit in stretch.ended for one in self._end(visit)]
        # Whether a subject never does something is known only when its visit is over.
        if any(step.phrases.step for step in self.sought.steps) and not self.sought.denied_steps:
            so_far = (one for visit in stretch.ongoing for one in self._stays(*self._whole(visit)))
            found += [one for one in so_far if one.tube.score >= self.keep_from]
        return found

    def timeline(self, file: int) -> Timeline:
        return self._timelines[file].finish(self.calibration.score)

    def _score(self, scene: Scene) -> None:
        floor = _FLOOR_SHARE * min(self.calibration.raw(self.keep_from), self._best)
        w, time_s, best = (
            scene.window,
            scene.window.time_s.numpy(),
            np.zeros(len(scene.window.seen)),
        )
        if len(w.ids):
            seen, scores = w.seen.numpy(), self.scorer(scene, floor)
            near = self.neighbours_in(scene) if self.neighbours_in else np.zeros((*seen.shape, 0))
            scores = Scores._make(map(np.asarray, scores._replace(neighbours=near)))
            for column, visit in enumerate(w.ids.tolist()):
                self._scores[visit].append(Scores._make(x[seen[:, column], column] for x in scores))
            best = (sigmoid(scores.timing[..., 2]) * seen).max(1)
        file, _ = self.recording.locate(time_s[0])
        held_s = time_s[0] - self._time_s if w.is_idle else 0
        self._timelines[file].add(time_s - self.recording.starts_s[file], best, held_s)
        self._time_s = time_s[-1]

    def _whole(self, visit: Visit) -> tuple[Visit, Scores]:
        """Return a visit with its earlier parts, and its scores for each sighting."""
        if visit.id in self._earlier:
            visit = self._earlier[visit.id].followed_by(visit)
        scores = Scores._make(concatenated(self._scores[visit.id]))
        self._scores[visit.id] = [scores]
        return visit, scores.rows(slice(visit.samples.seen.sum()))

    def _end(self, part: Visit) -> list[Candidate]:
        visit, scores = self._whole(part)
        self._earlier.pop(visit.id, None)
        raw = self._rate(visit, scores.timing[:, 2])
        self._best, done = max(self._best, raw), len(scores.timing)
        is_kept = self.calibration.score(raw) >= self.keep_from
        if is_kept and not visit.is_over:
            # A live search has reported its older events by now, and must not grow all day.
            is_trimmed = self.is_live and self.sought.phrases.has_changes
            self._earlier[visit.id] = part if is_trimmed else visit
            done -= self._earlier[visit.id].samples.seen.sum()
        (held,) = self._scores.pop(visit.id)
        if not visit.is_over:
            self._scores[visit.id] = [held.rows(slice(done, None))]
        if visit.id in self._earlier or not (is_kept or self._is_among_best_weak(raw)):
            return []
        return [*self._stays(visit, scores)]

    def _is_among_best_weak(self, raw: float) -> bool:
        insort(self._weak, raw)
        self._weak = self._weak[-MAX_POSSIBLE:]
        return raw >= self._weak[0]

    def _rate(self, visit: Visit, logits: Array) -> float:
        """A visit is scored by its best views. A sparse sample counts for all of its time."""
        seen = visit.sightings
        frames = np.where(seen.is_idle, 1, np.diff(seen.span_s)[:, 0] * self.fps).round()
        return _RATING.score(
            sigmoid(logits).repeat(frames.clip(1, self.fps * PaceConfig.pause_s[1]).astype(int)),
            self.fps,
        )

    def _stays(self, visit: Visit, scores: Scores) -> Iterator[Candidate]:
        """A visit is one stay, unless the query names an activity, which may be a part of it."""
        phrases, spans = self.sought.phrases, [(0, len(scores.timing) - 1)]
        is_whole = phrases.is_description or phrases.has_changes or phrases.companions
        if self.sought.steps and not is_whole:
            start, end, inside = scores.timing.T.astype(float)
            spans = [*best_spans(start, end, inside, self.fps)]
        for first, last in spans:
            its, part = scores.rows(rows := slice(first, last + 1)), visit.part(rows)
            score = self.calibration.score(self._rate(part, its.timing[:, 2]))
            stay = part.tube(score, self.recording.size_px, its.box)
            weight = sigmoid(its.timing[:, 2]) + 1e-9
            detected, words = (
                float(np.average(x, weights=weight)) for x in (its.detected, its.words)
            )
            company, seen, size_px = None, part.sightings, self.recording.size_px
            if self.neighbours_in:
                neighbours = unpacked(its.neighbours, size_px)
                company = Company(
                    seen.time_s.round(3), seen.box * np.array(size_px * 2), neighbours
                )
            yield Candidate(
                self.alternative,
                self.query,
                part,
                stay,
                stay,
                its.beside,
                detected,
                words,
                len(its.timing) >= _WHOLE_SHARE * len(scores.timing),
                company,
            )
