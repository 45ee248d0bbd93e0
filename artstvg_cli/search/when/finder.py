"""Finds the events in some stays: their states, then each step's spans, and then their order."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from artstvg_cli.core.arrays import moving_max, sigmoid
from artstvg_cli.core.pace import frames_in
from artstvg_cli.core.results import Evidence, Other, TimedStep
from artstvg_cli.core.traits import MOTION
from artstvg_cli.core.tubes import parts_in_zones
from artstvg_cli.core.zones import Zones
from artstvg_cli.query.embedding import Query, StepQuery
from artstvg_cli.runtime.array_cache import Vector
from artstvg_cli.search.candidate import MIN_CLAIMED_LOGIT, Candidate, best_first
from artstvg_cli.search.crops.cache import CropCache
from artstvg_cli.search.crops.framing import Crop, crop_of
from artstvg_cli.search.when.order import Chain, chains, first_unseen
from artstvg_cli.search.when.watcher import Proposed, Watcher
from artstvg_cli.steps.kind import Carried, Claim, Looks, Placer, Span, StepPhrases
from artstvg_cli.steps.motion import STATE_FPS, Motion, motion_of
from artstvg_cli.steps.rule import NOTHING_LOGIT, States
from artstvg_cli.video import Recording

UNSEEN_LOGIT = 1.5 * NOTHING_LOGIT  # of a stay in which the steps were not found at all
ZONE_GAP_S = 1.0  # a target that is out of its zone for less has not left it
_MAX_WRONG_TRAVEL = 0.5  # with more, the subject does not move as a denied activity needs
_APART_S = 0.6  # a companion who is lost from sight still counts for this long, on either side
_MAX_SIGNS = 3  # of one denied step in one stay; the verifier is asked about each


class Reading(NamedTuple):
    """A stay's motion, and for each of a query's steps its states and where it may happen."""

    motion: Motion
    states: list[States]
    spans: list[list[Span]]


@dataclass
class EventFinder:
    recording: Recording
    fps: float  # at which the video is sampled
    crops: CropCache
    place: Placer
    zones: Zones
    watcher: Watcher | None = None  # without one, no clip is looked at
    is_verified: bool = False  # whether verification will read the same frames later

    def find(self, asked: Sequence[tuple[Query, Candidate]]) -> list[list[Candidate]]:
        """Return each stay's events, however unlikely. A stay with none gets an unseen one."""
        # What a query denies is looked for just as if it had been asked for.
        every = [(x, stay) for query, stay in asked for x in (query, *query.denied_steps)]
        if self.watcher or self.is_verified:  # those go back to the same frames
            self.crops.frames.expect(timed.time for _, one in asked for timed in one.stay.boxes)
        readings, found = self._watched(every, [*self.read(every)]), []
        for query, stay in asked:
            reading = next(readings)
            events = [*self.events(query, stay, reading)] or [self._unseen(query, stay, reading)]
            denied = [_signs(self.events(x, stay, next(readings))) for x in query.denied_steps]
            found.append([replace(event, denied=tuple(chain(*denied))) for event in events])
        return found

    def read(self, asked: Sequence[tuple[Query, Candidate]]) -> Iterator[Reading]:
        """All of the crops are cut in one pass over the frames."""
        motions = [self.motion(one) for _, one in asked]
        wanted = [
            [wanted_crops(step.phrases, motion) for step in query.steps]
            for (query, _), motion in zip(asked, motions, strict=True)
        ]
        known = self.crops.embeddings(chain.from_iterable(chain.from_iterable(wanted)))
        for (query, _), motion, by_step in zip(asked, motions, wanted, strict=True):
            pairs = zip(query.steps, by_step, strict=True)
            yield self.placed(
                query, motion, [_states(x, motion, crops, known) for x, crops in pairs]
            )

    def placed(self, query: Query, motion: Motion, states: list[States]) -> Reading:
        pairs = zip(query.phrases.steps, states, strict=True)
        return Reading(motion, states, [x.kind.spans(its, motion, self.place) for x, its in pairs])

    def _watched(
        self, asked: Sequence[tuple[Query, Candidate]], readings: Sequence[Reading]
    ) -> Iterator[Reading]:
        """All of the clips are cut in one more pass."""
        proposed = [
            Proposed(step, reading.motion, spans)
            for (query, _), reading in zip(asked, readings, strict=True)
            for step, spans in zip(query.phrases.steps, reading.spans, strict=True)
        ]
        if self.watcher:
            watched = zip(proposed, self.watcher.watch(proposed), strict=True)
            proposed = [one._replace(spans=spans) for one, spans in watched]
        spans = map(_with_members, proposed)
        return (x._replace(spans=[*islice(spans, len(x.spans))]) for x in readings)

    def motion(self, one: Candidate) -> Motion:
        size_px = self.recording.size_px
        return motion_of(
            one.stay, one.visit, one.company, one.beside, size_px, self.fps, self.zones
        )

    def events(self, query: Query, stay: Candidate, reading: Reading) -> Iterator[Candidate]:
        spans, steps = reading.spans, query.phrases.steps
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
        spans, steps = reading.spans, query.phrases.steps
        lacking = [
            n for n, its_spans in enumerate(spans) if not any(x.logit > 0 for x in its_spans)
        ]
        if not lacking and (first := first_unseen(spans, [x.kind for x in steps])) is not None:
            lacking = [first]
        return unseen_event(query, stay, [steps[n] for n in lacking] or steps)


def _with_members(proposed: Proposed) -> list[Span]:
    """Say who takes part in each span, and drop those that lack someone."""
    step, motion, spans = proposed
    spans = [x._replace(members=motion.members(x.start_s, x.end_s, step.reach)) for x in spans]
    return [x for x in spans if x.members or not step.reach or step.reach.is_optional]


def wanted_crops(step: StepPhrases, motion: Motion) -> list[Crop]:
    kind, stay = step.kind, motion.stay
    return [
        crop_of(kind.part_shown(stay.boxes_at(time_s)), time_s, motion.picture_px, kind.framing)
        for time_s in kind.crop_times(step, motion)
    ]


def _states(
    step: StepQuery, motion: Motion, crops: Sequence[Crop], embeddings: Mapping[Crop, Vector]
) -> States:
    crops = [crop for crop in crops if crop in embeddings]
    table = np.array([embeddings[x] for x in crops], float).reshape(-1, len(step.clause))  # [N, D]
    cosines = (table @ x.numpy().T for x in (step.clause, step.baseline, step.states))
    looks = Looks(np.array([crop.time_s for crop in crops]), *cosines)
    states, reach = step.phrases.kind.states(step.phrases, motion, looks), step.phrases.reach
    if motion.company and reach and not reach.is_optional:
        together = motion.of_sightings(motion.company.together(reach))
        together = moving_max(together, frames_in(_APART_S, STATE_FPS))
        return states._replace(possible=states.possible * together)
    return states


def unseen_event(query: Query, stay: Candidate, lacking: Sequence[StepPhrases]) -> Candidate:
    """A stay without its change is a miss. One without its activity is left to the verifier."""
    if not (query.phrases.has_changes or query.phrases.companions):
        return replace(
            stay, change=UNSEEN_LOGIT if query.denied_steps else None
        ).with_steps_scored()
    missing = tuple(step.step.text if step.step else step.clause for step in lacking)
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
    stay, motion = one.stay, reading.motion
    timed, evidence, checks, wrong_travels = [], [], list[Claim | Carried](), list[float | None]()
    for step, span, states in zip(steps, found, reading.states, strict=True):
        if step.step and not (span and step.kind.is_lasting):
            chance = float(sigmoid(np.array(span.logit))) if span else 0.0
            evidence.append(Evidence(step.step.text, round(chance, 4)))
        if not span:
            continue
        if step.step:
            times_s = round(float(span.start_s), 3), round(float(span.end_s), 3)
            is_whole = step.kind.is_lasting and one.is_whole_visit
            is_whole &= times_s == (stay.start, stay.end)
            timed.append(TimedStep(step.step.kind, step.step.text, *times_s, is_whole))
        checks += step.kind.checks(step, span, states, motion)
        if travel := step.kind.travel(span, states, motion):
            wrong_travels.append(travel.wrong)
            if travel.wrong is not None:
                evidence.append(Evidence(travel.text, round(1 - travel.wrong, 4)))
    seen = [*filter(None, found)]
    tube = stay.between(float(seen[0].start_s), float(seen[-1].end_s))
    missing = [x.step.text for x, span in zip(steps, found, strict=True) if x.step and not span]
    known = [wrong for wrong in wrong_travels if wrong is not None]
    members, others = next((span.members for span in seen if span.members), ()), []
    for member, who in zip(members, one.query.phrases.companions, strict=False):
        assert motion.company
        others.append(
            Other(who.subject, motion.company.tube_of(member, tube.start, tube.end).boxes)
        )
    if watched := [span for span in seen if span.motion]:
        tube = replace(tube, traits={MOTION: min(watched, key=lambda span: span.logit).motion})
    return replace(
        one,
        action=min((span.action for span in seen if span.action is not None), default=None),
        members=members,
        tube=replace(tube, steps=tuple(timed), evidence=tuple(evidence), missing=tuple(missing)),
        wrong_travel=max(known, default=None if wrong_travels else 0.0),
        claims=tuple(x for x in checks if isinstance(x, Claim)),
        carried=tuple(x for x in checks if isinstance(x, Carried)),
    ).with_others(others)
