"""Verification goes back to the frames of some candidates, with the query in hand.

Many crops along a candidate say when the action is. A verifier says whether the best crop shows
each thing that was asked, and optical flow says which way the subject moves.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from artstvg_cli.core.arrays import Array, logit, sigmoid
from artstvg_cli.core.results import Evidence, Tube
from artstvg_cli.index.config import Framing
from artstvg_cli.models.protocols import Detector
from artstvg_cli.query.embedding import SENTENCE, SUBJECT, Query
from artstvg_cli.runtime.array_cache import Vector
from artstvg_cli.search.crops.cache import CropCache
from artstvg_cli.search.crops.frames import FrameSource
from artstvg_cli.search.crops.framing import Crop, crop_around, crop_times
from artstvg_cli.search.values import Candidate
from artstvg_cli.search.when.occurrences import occurrences
from artstvg_cli.search.whether.calibration import Measurements, Occurrence
from artstvg_cli.search.whether.parts import PartFinder
from artstvg_cli.search.whether.rivals import MIN_SIDE_PX, best_rival
from artstvg_cli.search.whether.travel import Step, measure_steps, travel_contradiction
from artstvg_cli.search.whether.verdicts import SharedVerdicts, Verdict
from artstvg_cli.video import Footage

_ACTION_CROPS = 20  # at most, of a candidate whose query says what it does
_OTHER_CROPS = 6
_CROP_FRAMING = Framing(1.3, 1.5, 16)
# Enlarged alone, a small target is only a blur, so the verifier is shown what is around it too.
_VERDICT_FRAMING = Framing(1.4, 1.5, 96)
_BEST_ONE_IN = 3  # the best third of a span's crops give its `likeness`
_TRAVEL_TEXTS = {
    "still": "staying still",
    "moving": "moving",
    "left": "moving left",
    "right": "moving right",
}
_WHOLE_PICTURE = 0.0, 0.0, 1.0, 1.0
_CLEAR_NO_LOGITS = 3.0  # a verdict this far under zero says clearly that the scene is another


class _Placed(NamedTuple):
    """A candidate's spans, before the verifier has been asked."""

    spans: list[tuple[Tube, Array]]  # each with its crops' cosines to the sentence
    verdict: Verdict  # on the crop that best matches the sentence; it stands for every span
    rival: tuple[str, float] | None  # see `best_rival`


@dataclass
class Verification:
    """Verifies candidates in one video."""

    footage: Footage
    fps: float
    crops: CropCache
    detector: Detector  # for parts
    shared: SharedVerdicts | None  # with None, the verifier sees every candidate itself

    @property
    def frames(self) -> FrameSource:
        return self.crops.frames

    def times_needed(self, query: Query, tube: Tube) -> list[float]:
        """Return the times of the frames that verifying this tube would read."""
        return self._crop_times(query, tube) + [t for _, t in self._travel_times(query, tube)]

    def verify(self, asked: Sequence[tuple[Query, Candidate]]) -> list[list[Occurrence]]:
        """Return each candidate's occurrences. It has none if its frames can no longer be had."""
        size_px, asked = self.footage.size_px, self._with_parts(asked)
        crops = [
            [
                crop_around(c.tube, t, size_px, _CROP_FRAMING)
                for t in self._crop_times(query, c.tube)
            ]
            for query, c in asked
        ]
        embeddings = self.crops.embeddings(chain.from_iterable(crops))
        placed = [
            self._place(
                query, candidate, {x.time_s: embeddings[x] for x in some if x in embeddings}
            )
            for (query, candidate), some in zip(asked, crops, strict=True)
        ]
        self._ask([one.verdict for one in placed if one and one.verdict.logits is None])
        travels = [(c.tube, self._travel_times(query, c.tube)) for query, c in asked]
        steps = measure_steps(travels, self.frames, size_px)
        return [
            _occurrences(query, candidate.tube, one, its_steps) if one else []
            for (query, candidate), one, its_steps in zip(asked, placed, steps, strict=True)
        ]

    def _with_parts(
        self, asked: Sequence[tuple[Query, Candidate]]
    ) -> list[tuple[Query, Candidate]]:
        """Where a query is for a part, move its candidate's boxes from the owner to the part."""
        owners = [(q, c.tube, self._crop_times(q, c.tube)) for q, c in asked if q.owner]
        parts = iter(PartFinder(self.detector, self.crops, self.footage.size_px).find(owners))
        return [(q, c._replace(tube=next(parts) or c.tube) if q.owner else c) for q, c in asked]

    def _place(
        self, query: Query, candidate: Candidate, embeddings: Mapping[float, Vector]
    ) -> _Placed | None:
        """Find when the action is, from the crops' `embeddings` by time, and what to ask about."""
        if not embeddings:
            return None
        tube, times_s, text = candidate.tube, np.array([*embeddings]), query.embeddings.appearance
        # A denial holds while the sentence fits better than what it denies.
        baseline = text[SUBJECT] if query.denied is None else query.denied
        table = np.stack([*embeddings.values()], dtype=np.float64)  # [N, D]
        sentence, subject = table @ text[SENTENCE].numpy(), table @ baseline.numpy()
        spans = [(tube, np.ones(len(times_s), bool))]
        if [*embeddings] == crop_times(tube, _crop_limit(query), self.fps):  # they cover the stay
            spans = occurrences(tube, times_s, sentence, subject, query.phrases.is_brief)
        is_in = np.any([mask for _, mask in spans], axis=0)
        best_s = float(times_s[is_in][sentence[is_in].argmax()])
        crop = crop_around(tube, best_s, self.footage.size_px, _VERDICT_FRAMING)
        phrases = query.phrases
        claims = dict.fromkeys([phrases.sentence, *phrases.claims, *phrases.denied])
        questions = [(crop, claim) for claim in claims]
        if phrases.scene:
            questions.append((Crop(best_s, _WHOLE_PICTURE), phrases.scene))
        verdict = Verdict(candidate, embeddings[best_s], questions)
        if self.shared:
            verdict = self.shared.find_or_add(query, verdict)
        is_large = np.ptp(tube.boxes_at(best_s).reshape(2, 2), axis=0).min() >= MIN_SIDE_PX
        rival = best_rival(query.rivals, table) if query.rivals and is_large else None
        return _Placed([(part, sentence[mask]) for part, mask in spans], verdict, rival)

    def _ask(self, waiting: Sequence[Verdict]) -> None:
        logits = self.crops.verdicts(question for one in waiting for question in one.questions)
        for verdict in waiting:
            if logits.keys() >= set(verdict.questions):
                verdict.logits = {asked[1]: float(logits[asked][0]) for asked in verdict.questions}

    def _crop_times(self, query: Query, tube: Tube) -> list[float]:
        limit, has = _crop_limit(query), self.frames.has
        times_s = crop_times(tube, limit, self.fps)
        if all(map(has, times_s)):
            return times_s
        # A stream keeps only the end of a long stay.
        kept = tuple(timed for timed in tube.boxes if has(timed.time))
        return crop_times(replace(tube, boxes=kept), limit, self.fps) if kept else []

    def _travel_times(self, query: Query, tube: Tube) -> list[tuple[float, float]]:
        """Pair each crop's time with the next sample's, if the query says how its subject moves."""
        cropped_s = self._crop_times(query, tube) if query.phrases.travel else []
        return [pair for pair in pairwise(b.time for b in tube.boxes) if pair[0] in cropped_s]


def _crop_limit(query: Query) -> int:
    has_action = not query.phrases.is_description or query.phrases.denied
    return _ACTION_CROPS if has_action else _OTHER_CROPS


def _occurrences(query: Query, tube: Tube, placed: _Placed, steps: list[Step]) -> list[Occurrence]:
    if not (logits := placed.verdict.logits):
        return []
    phrases, chance = query.phrases, {x: float(sigmoid(np.array(logits[x]))) for x in logits}
    scores = {claim: chance[claim] for claim in phrases.claims}
    scores |= {f"not {claim}": 1 - chance[claim] for claim in phrases.denied}
    wrong_travel = wrong_kind = wrong_scene = 0.0
    if placed.rival:
        name, wrong_kind = placed.rival
        scores[f"{phrases.kind}, not {name}"] = 1 - wrong_kind
    if phrases.travel and steps:
        wrong_travel = travel_contradiction(phrases.travel, steps)
        scores[_TRAVEL_TEXTS[phrases.travel]] = 1 - wrong_travel
    if phrases.scene:
        wrong_scene = float(np.clip(-logits[phrases.scene] / _CLEAR_NO_LOGITS, 0, 1))
        scores[phrases.scene] = chance[phrases.scene]
    evidence = tuple(Evidence(text, round(score, 4)) for text, score in scores.items())

    def measurements(cosines: Array) -> Measurements:
        return Measurements(
            first_pass=float(logit(np.array(tube.score))),
            behind=0.0,
            likeness=float(np.sort(cosines)[-max(1, len(cosines) // _BEST_ONE_IN) :].mean()),
            verdict=logits[phrases.sentence],
            denied=max((chance[claim] for claim in phrases.denied), default=0.0),
            wrong_travel=wrong_travel,
            wrong_kind=wrong_kind,
            wrong_scene=wrong_scene,
        )

    is_travel_unknown = bool(phrases.travel) and not steps
    return [
        Occurrence(replace(part, evidence=evidence), measurements(cosines), is_travel_unknown)
        for part, cosines in placed.spans
    ]
