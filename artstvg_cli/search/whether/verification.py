"""Verification goes back to the frames of some candidates, with the query in hand.

A verifier says whether a candidate's best crop shows each thing that was asked, and whether each of
its steps leaves the state that it should.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Array, logit, sigmoid
from artstvg_cli.core.results import Evidence, Tube
from artstvg_cli.index.config import Framing
from artstvg_cli.models.protocols import Detector, Verifier
from artstvg_cli.query.embedding import SENTENCE, Query
from artstvg_cli.runtime.array_cache import Vector
from artstvg_cli.search.crops.cache import CropCache, Question
from artstvg_cli.search.crops.frames import FrameSource
from artstvg_cli.search.crops.framing import BODY, Crop, crop_around, crop_times
from artstvg_cli.search.values import MIN_CLAIMED_LOGIT, Candidate, Event
from artstvg_cli.search.whether.calibration import Measurements, Occurrence
from artstvg_cli.search.whether.parts import PartFinder
from artstvg_cli.search.whether.rivals import MIN_SIDE_PX, best_rival
from artstvg_cli.search.whether.verdicts import SharedVerdicts, Verdict
from artstvg_cli.video import Footage

_ACTION_CROPS = 20  # at most, of a candidate whose query says what it does
_OTHER_CROPS = 6
# Enlarged alone, a small target is only a blur, so the verifier is shown what is around it too.
_VERDICT_FRAMING = Framing(1.4, 1.5, 96)
_BEST_ONE_IN = 3  # the best third of a span's crops give its `likeness`
_STATE_LOGITS = -4.0, 0.0  # a verdict on a state counts only against it, and by this much at most
_WHOLE_PICTURE = 0.0, 0.0, 1.0, 1.0
_CLEAR_NO_LOGITS = 3.0  # a verdict this far under zero says clearly that the scene is another


class _Placed(NamedTuple):
    """A candidate's events, before the verifier has been asked."""

    events: list[tuple[Event, Array]]  # each with its crops' cosines to the sentence
    verdict: Verdict  # on the crop that best matches the sentence; it stands for every event
    rival: tuple[str, float] | None  # see `best_rival`


@dataclass
class Verification:
    """Verifies candidates in one video."""

    footage: Footage
    fps: float
    crops: CropCache
    verifier: Verifier
    detector: Detector  # for parts
    shared: SharedVerdicts | None  # with None, the verifier sees every candidate itself

    @property
    def frames(self) -> FrameSource:
        return self.crops.frames

    def times_needed(self, query: Query, candidate: Candidate) -> list[float]:
        """Return the times of the frames that verifying this candidate would read."""
        events = (one for event in candidate.events for one in (event, *event.denied))
        claimed_s = [time_s for event in events for time_s, _ in event.claims]
        return self._crop_times(query, candidate.tube) + claimed_s

    def verify(self, asked: Sequence[tuple[Query, Candidate]]) -> list[list[Occurrence]]:
        """Return each candidate's occurrences. It has none if its frames can no longer be had."""
        size_px, asked = self.footage.size_px, self._with_parts(asked)
        crops = [
            [crop_around(c.tube, t, size_px, BODY) for t in self._crop_times(query, c.tube)]
            for query, c in asked
        ]
        embeddings = self.crops.embeddings(chain.from_iterable(crops))
        placed = [
            self._place(
                query, candidate, {x.time_s: embeddings[x] for x in some if x in embeddings}
            )
            for (query, candidate), some in zip(asked, crops, strict=True)
        ]
        waiting = [one.verdict for one in placed if one and one.verdict.logits is None]
        of_states = [
            [
                self._state_questions(candidate.tube, event)
                for event, _ in (one.events if one else ())
            ]
            for (_, candidate), one in zip(asked, placed, strict=True)
        ]
        questions = chain(*(one.questions for one in waiting), *chain(*chain(*of_states)))
        logits = {q: float(x[0]) for q, x in self.crops.verdicts(self.verifier, questions).items()}
        for verdict in waiting:
            if logits.keys() >= set(verdict.questions):
                verdict.logits = {question[1]: logits[question] for question in verdict.questions}

        def answered(some: Sequence[Question]) -> dict[str, float]:
            return {question[1]: logits[question] for question in some if question in logits}

        return [
            _occurrences(query, one, [[*map(answered, x)] for x in by_event]) if one else []
            for (query, _), one, by_event in zip(asked, placed, of_states, strict=True)
        ]

    def _state_questions(self, stay: Tube, event: Event) -> list[list[Question]]:
        """Return those about the event's own steps, and then those about each denied sign."""

        def about(tube: Tube, claims: Sequence[tuple[float, str]]) -> list[Question]:
            size_px = self.footage.size_px
            return [(crop_around(tube, t, size_px, _VERDICT_FRAMING), x) for t, x in claims]

        is_likely = event.logit is not None and event.logit >= MIN_CLAIMED_LOGIT
        own = about(stay, event.claims if is_likely else ())
        return [own, *(about(sign.tube, sign.claims) for sign in event.denied)]

    def _with_parts(
        self, asked: Sequence[tuple[Query, Candidate]]
    ) -> list[tuple[Query, Candidate]]:
        """Where a query is for a part, move its candidate's boxes from the owner to the part."""
        owners = [(q, c.tube, self._crop_times(q, c.tube)) for q, c in asked if q.owner]
        parts = iter(PartFinder(self.detector, self.crops, self.footage.size_px).find(owners))
        return [(q, _moved(c, next(parts)) if q.owner else c) for q, c in asked]

    def _place(
        self, query: Query, candidate: Candidate, embeddings: Mapping[float, Vector]
    ) -> _Placed | None:
        """Choose what to ask about, from the crops' `embeddings` by time."""
        if not embeddings:
            return None
        tube, times_s = candidate.tube, np.array([*embeddings])
        table = np.stack([*embeddings.values()], dtype=np.float64)  # [N, D]
        sentence = table @ query.embeddings.appearance[SENTENCE].numpy()
        events = candidate.events or (Event(tube),)
        masks = [_shown_by(event, times_s) for event in events]
        is_in = np.any(masks, axis=0)
        best_s = float(times_s[is_in][sentence[is_in].argmax()])
        crop = crop_around(tube, best_s, self.footage.size_px, _VERDICT_FRAMING)
        phrases = query.phrases
        claims = dict.fromkeys([phrases.sentence, *phrases.claims, *phrases.denied_in_a_crop])
        questions = [(crop, claim) for claim in claims]
        if phrases.scene:
            questions.append((Crop(best_s, _WHOLE_PICTURE), phrases.scene))
        verdict = Verdict(candidate, embeddings[best_s], questions)
        if self.shared:
            verdict = self.shared.find_or_add(query, verdict)
        is_large = np.ptp(tube.boxes_at(best_s).reshape(2, 2), axis=0).min() >= MIN_SIDE_PX
        rival = best_rival(query.rivals, table) if query.rivals and is_large else None
        pairs = [(event, sentence[mask]) for event, mask in zip(events, masks, strict=True)]
        return _Placed(pairs, verdict, rival)

    def _crop_times(self, query: Query, tube: Tube) -> list[float]:
        limit, has = _crop_limit(query), self.frames.has
        times_s = crop_times(tube, limit, self.fps)
        if all(map(has, times_s)):
            return times_s
        # A stream keeps only the end of a long stay.
        kept = tuple(timed for timed in tube.boxes if has(timed.time))
        return crop_times(replace(tube, boxes=kept), limit, self.fps) if kept else []


def _moved(owner: Candidate, part: Tube | None) -> Candidate:
    """Give an owner's stay and its events the boxes of its part."""
    if not part:
        return owner

    def moved(tube: Tube) -> Tube:
        boxes = part.between(tube.start, tube.end).boxes
        return replace(tube, boxes=boxes, score=min(tube.score, part.score))

    events = tuple(event._replace(tube=moved(event.tube)) for event in owner.events)
    return owner._replace(tube=part, events=events)


def _shown_by(event: Event, times_s: Array) -> NDArray[np.bool_]:
    """Say which crops could show the sentence. If that says only who, all of a stay's can."""
    if event.logit is not None:
        return np.ones(len(times_s), bool)
    outside_s = np.maximum(event.tube.start - times_s, times_s - event.tube.end).clip(min=0)
    return np.asarray(outside_s == outside_s.min())


def _crop_limit(query: Query) -> int:
    has_action = not query.phrases.is_description or query.phrases.denied_in_a_crop
    return _ACTION_CROPS if has_action else _OTHER_CROPS


def _occurrences(
    query: Query, placed: _Placed, of_states: Sequence[Sequence[Mapping[str, float]]]
) -> list[Occurrence]:
    """`of_states` has, for each event, the verifier's logits for its `_state_questions`."""
    if not (logits := placed.verdict.logits):
        return []
    phrases, chance = query.phrases, {x: _chance(logits[x]) for x in logits}
    scores = {claim: chance[claim] for claim in phrases.claims}
    scores |= {f"not {claim}": 1 - chance[claim] for claim in phrases.denied_in_a_crop}
    # One picture says little of where someone is going, so a long sentence leaves that to the box.
    seen_by_box = {x.claim for x in phrases.steps if x.may_be_missed and x.kind.is_travel}
    wrong_kind = wrong_scene = 0.0
    if placed.rival:
        name, wrong_kind = placed.rival
        scores[f"{phrases.kind}, not {name}"] = 1 - wrong_kind
    if phrases.scene:
        wrong_scene = float(np.clip(-logits[phrases.scene] / _CLEAR_NO_LOGITS, 0, 1))
        scores[phrases.scene] = chance[phrases.scene]

    def occurrence(
        event: Event, cosines: Array, asked: Sequence[Mapping[str, float]]
    ) -> Occurrence:
        states, *of_signs = asked
        signs = [
            (
                sign.logit,
                min(its.values(), default=0) if sign.logit is None else _against(its.values()),
            )
            for sign, its in zip(event.denied, of_signs, strict=True)
        ]
        measurements = Measurements(
            first_pass=float(logit(np.array(event.tube.score))),
            behind=0.0,
            likeness=float(np.sort(cosines)[-max(1, len(cosines) // _BEST_ONE_IN) :].mean()),
            verdict=logits[phrases.sentence],
            denied=max((chance[claim] for claim in phrases.denied_in_a_crop), default=0.0),
            wrong_travel=event.wrong_travel or 0.0,
            wrong_kind=wrong_kind,
            wrong_scene=wrong_scene,
            only_who=float(phrases.is_told_by_steps),
            change=event.logit,
            state_after=_against(x for claim, x in states.items() if claim not in seen_by_box),
            denied_steps=tuple(signs),
        )
        judged = scores | {claim: _chance(x) for claim, x in states.items()}
        for sign, (change, verdict) in zip(event.denied, signs, strict=True):
            not_so = _chance(-(change or 0) - verdict)
            judged[sign.denial_text] = min(not_so, judged.get(sign.denial_text, 1))
        evidence = (Evidence(text, round(score, 4)) for text, score in judged.items())
        tube = replace(event.tube, evidence=(*evidence, *event.tube.evidence))
        return Occurrence(tube, measurements, is_travel_unknown=event.wrong_travel is None)

    return [occurrence(*pair, x) for pair, x in zip(placed.events, of_states, strict=True)]


def _against(verdicts: Iterable[float]) -> float:
    return float(np.clip(min(verdicts, default=0), *_STATE_LOGITS))


def _chance(verdict: float) -> float:
    return float(sigmoid(np.array(verdict)))
