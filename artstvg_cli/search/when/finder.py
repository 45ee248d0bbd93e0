"""Finds the events in some stays: their states, then each step's spans, and then their order."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from artstvg_cli.core.arrays import sigmoid
from artstvg_cli.core.results import Evidence, TimedStep, Tube
from artstvg_cli.core.tubes import parts_in_zones
from artstvg_cli.core.zones import Zones
from artstvg_cli.query.embedding import Query, StepQuery
from artstvg_cli.query.steps import StepPhrases
from artstvg_cli.search.candidate import MIN_CLAIMED_LOGIT, Candidate, best_first
from artstvg_cli.search.crops.cache import CropCache
from artstvg_cli.search.when.decoder import StepDecoder
from artstvg_cli.search.when.motion import Motion, motion_of
from artstvg_cli.search.when.order import Chain, chains, first_unseen
from artstvg_cli.search.when.rule import NOTHING_LOGIT, States, rule_logits
from artstvg_cli.search.when.spans import Span, activity_spans, change_spans
from artstvg_cli.search.when.states import MOVEMENT_QUANTILE, read_states, wanted_crops
from artstvg_cli.video import Recording

UNSEEN_LOGIT = 1.5 * NOTHING_LOGIT  # of a stay in which the steps were not found at all
ZONE_GAP_S = 1.0  # a target that is out of its zone for less has not left it
_MAX_WRONG_TRAVEL = 0.5  # with more, the subject does not move as a denied activity needs
_MAX_SIGNS = 3  # of one denied step in one stay; the verifier is asked about each
_SETTLING_S = 0.5  # the state after a change is asked about this long after its span
_MOVEMENT_STATE = 0.1, 0.45  # it clearly does not move as was asked, and it may well
_MOVEMENT_TEXTS = {
    "still": "staying still",
    "left": "moving left",
    "right": "moving right",
    "toward": "moving toward it",
    "nearer": "coming closer",
    "away": "moving away",
}


class Reading(NamedTuple):
    """A stay's motion, and the states of each of a query's steps along it."""

    motion: Motion
    states: list[States]


@dataclass
class EventFinder:
    recording: Recording
    fps: float  # at which the video is sampled
    crops: CropCache
    decoder: StepDecoder
    zones: Zones

    def find(self, asked: Sequence[tuple[Query, Candidate]]) -> list[list[Candidate]]:
        """Return each stay's events, however unlikely. A stay with none gets an unseen one."""
        # What a query denies is looked for just as if it had been asked for.
        every = [(x, stay) for query, stay in asked for x in (query, *query.denied_steps)]
        readings, found = self.read(every), []
        for query, stay in asked:
            reading = next(readings)
            events = [*self.events(query, stay, reading)] or [self._unseen(query, stay, reading)]
            denied = [_signs(self.events(x, stay, next(readings))) for x in query.denied_steps]
            found.append([replace(event, denied=tuple(chain(*denied))) for event in events])
        return found

    def read(self, asked: Sequence[tuple[Query, Candidate]]) -> Iterator[Reading]:
        """The video is decoded once for all of the crops."""
        motions, wanted = [motion_of(one, self.recording.size_px) for _, one in asked], []
        for (query, one), motion in zip(asked, motions, strict=True):
            wanted.append([wanted_crops(step, one.stay, motion, self.fps) for step in query.steps])
        known = self.crops.embeddings(chain.from_iterable(chain.from_iterable(wanted)))
        for (query, _), motion, by_step in zip(asked, motions, wanted, strict=True):
            embeddings = ({x.time_s: known[x] for x in some if x in known} for some in by_step)
            pairs = zip(query.steps, embeddings, strict=True)
            yield Reading(motion, [read_states(s, motion, self.zones, x) for s, x in pairs])

    def events(self, query: Query, stay: Candidate, reading: Reading) -> Iterator[Candidate]:
        spans, steps = self._spans_by_step(query, stay.stay, reading), query.phrases.steps
        optional = [n for n, step in enumerate(steps) if step.may_be_missed]
        for found, logit in chains(spans, [step.kind for step in steps], optional):
            event = _event(stay, steps, found, reading)
            if not query.phrases.has_changes:
                yield from (part.with_steps_scored() for part in self.in_zones(event))
            elif self.in_zones(event):
                yield replace(event, change=logit).with_steps_scored()

    def in_zones(self, one: Candidate) -> list[Candidate]:
        parts = parts_in_zones(one.tube, self.zones, self.recording.size_px, ZONE_GAP_S)
        return [replace(one, tube=part) for part in parts]

    def _unseen(self, query: Query, stay: Candidate, reading: Reading) -> Candidate:
        """Name the steps that the stay lacks, or else the first that is out of order."""
        spans, steps = self._spans_by_step(query, stay.stay, reading), query.phrases.steps
        lacking = [
            n for n, its_spans in enumerate(spans) if not any(x.logit > 0 for x in its_spans)
        ]
        if not lacking and (first := first_unseen(spans, [x.kind for x in steps])) is not None:
            lacking = [first]
        return unseen_event(query, stay, [steps[n] for n in lacking] or steps)

    def _spans_by_step(self, query: Query, stay: Tube, reading: Reading) -> list[list[Span]]:
        pairs = zip(query.steps, reading.states, strict=True)
        return [self._spans(step, states, reading.motion, stay) for step, states in pairs]

    def _spans(self, step: StepQuery, states: States, motion: Motion, stay: Tube) -> list[Span]:
        kind = step.phrases.kind
        if kind.is_lasting:
            return activity_spans(motion.time_s, rule_logits(states, kind), stay)
        return change_spans(motion.time_s, self.decoder.logits(states, kind), states, kind)


def unseen_event(query: Query, stay: Candidate, lacking: Sequence[StepPhrases]) -> Candidate:
    """A stay without its change is a miss. One without its activity is left to the verifier."""
    if not query.phrases.has_changes:
        return replace(
            stay, change=UNSEEN_LOGIT if query.denied_steps else None
        ).with_steps_scored()
    missing = tuple(step.step.text for step in lacking if step.step)
    tube = replace(stay.tube, missing=missing, evidence=tuple(Evidence(x, 0.0) for x in missing))
    return replace(stay, tube=tube, change=UNSEEN_LOGIT).with_steps_scored()


def _signs(of_denied_step: Iterable[Candidate]) -> list[Candidate]:
    """Keep the likeliest of a denied step's occurrences in one stay."""
    return [
        sign
        for sign in best_first(of_denied_step)
        if (sign.change or 0) >= MIN_CLAIMED_LOGIT
        and (sign.wrong_travel or 0) <= _MAX_WRONG_TRAVEL
        and not sign.tube.missing
    ][:_MAX_SIGNS]


def _event(
    one: Candidate, steps: Sequence[StepPhrases], found: Chain, reading: Reading
) -> Candidate:
    stay = one.stay
    timed, evidence, claims, wrong_travels = [], [], [], list[float | None]()
    for step, span, states in zip(steps, found, reading.states, strict=True):
        if step.step and not (span and step.kind.is_lasting):
            chance = float(sigmoid(np.array(span.logit))) if span else 0.0
            evidence.append(Evidence(step.step.text, round(chance, 4)))
        if not span:
            continue
        if step.step:
            times_s = round(float(span.start_s), 3), round(float(span.end_s), 3)
            timed.append(TimedStep(step.step.kind, step.step.text, *times_s))
        if step.claim:
            claims.append((_claim_time_s(step, span, states, reading.motion, stay), step.claim))
        if step.kind.is_lasting and step.kind.geometry:
            wrong_travels.append(wrong := _wrong_travel(span, states, reading.motion))
            text = _MOVEMENT_TEXTS.get(step.kind.geometry, "moving")
            evidence += [] if wrong is None else [Evidence(text, round(1 - wrong, 4))]
    seen = [*filter(None, found)]
    tube = stay.between(float(seen[0].start_s), float(seen[-1].end_s))
    missing = [x.step.text for x, span in zip(steps, found, strict=True) if x.step and not span]
    known = [wrong for wrong in wrong_travels if wrong is not None]
    return replace(
        one,
        tube=replace(tube, steps=tuple(timed), evidence=tuple(evidence), missing=tuple(missing)),
        wrong_travel=max(known, default=None if wrong_travels else 0.0),
        claims=tuple(claims),
    )


def _within(span: Span, motion: Motion) -> slice:
    first, stop = motion.time_s.searchsorted([span.start_s, span.end_s]).tolist()
    first = min(first, len(motion.time_s) - 1)
    return slice(first, max(stop, first + 1))


def _claim_time_s(
    step: StepPhrases, span: Span, states: States, motion: Motion, stay: Tube
) -> float:
    """Return the time of the sample that should show a step's claim best."""
    if step.kind.is_lasting:
        at = _within(span, motion)
        time_s = motion.time_s[at][states.match[at].argmax()]
    elif step.kind.claim_at == "start":
        time_s = span.start_s - _SETTLING_S
    else:
        time_s = span.end_s + _SETTLING_S
    return min((timed.time for timed in stay.boxes), key=lambda t: abs(t - time_s))


def _wrong_travel(span: Span, states: States, motion: Motion) -> float | None:
    at = _within(span, motion)
    if not (is_known := motion.is_known[at] & motion.is_there[at]).any():
        return None
    state = np.quantile(states.geometry[at][is_known], MOVEMENT_QUANTILE)
    return float(np.interp(state, _MOVEMENT_STATE, (1, 0)))
