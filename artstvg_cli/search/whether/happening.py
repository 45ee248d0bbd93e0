"""Whether an event's steps happened: each state must be seen, and so must what is carried."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from artstvg_cli.core.arrays import sigmoid
from artstvg_cli.core.results import Other, TimedBox, Tube
from artstvg_cli.core.tubes import hull_of
from artstvg_cli.runtime.array_cache import Vector
from artstvg_cli.search.candidate import MIN_CLAIMED_LOGIT, Candidate
from artstvg_cli.search.crops.cache import Question
from artstvg_cli.search.crops.framing import FOR_A_VERDICT, Crop, crop_around
from artstvg_cli.search.whether.calibration import Happening
from artstvg_cli.search.whether.things import SeenThing, ThingFinder
from artstvg_cli.steps.kind import Carried, Claim
from artstvg_cli.steps.lasting import movement_of

_STATE_LOGITS = -4.0, 0.0  # a verdict by itself counts only against a state, and by this at most
_CLEAR_YES_LOGIT = 2.0
_CONTRAST_LOGITS = -1.0, 4.0
_ACTION_LOGITS = -8.0, 4.0
_MIN_SEEN_SURENESS = 0.5  # of a thing that gets a box


class Checked(NamedTuple):
    happening: Happening | float  # for an activity alone, only the verifier's logit
    scores: dict[str, float]  # for the evidence
    others: tuple[Other, ...]


def checked_times_s(event: Candidate) -> list[float]:
    claimed_s = (t for x in event.claims for t in (x.time_s, x.contrast_s) if t is not None)
    return [*claimed_s, *(time_s for thing in event.carried for time_s in thing.times_s)]


def without_verdicts(event: Candidate, things: Sequence[SeenThing] = ()) -> Happening | None:
    """Return the evidence for its changes that needs no verifier. None if it has no changes."""
    if event.change is None:
        return None
    return Happening(
        event.change,
        thing_unseen=1 - min((thing.sureness for thing in things), default=1.0),
        action=float(np.clip(event.action or 0.0, *_ACTION_LOGITS)),
        amid_others=event.crowding,
    )


def at_best(event: Candidate, things: Sequence[SeenThing] = ()) -> Happening | None:
    """Return that evidence as it would be if the verifier bore out every change."""
    known = without_verdicts(event, things)
    if known and _is_worth_checking(event) and any(x.contrast_s is not None for x in event.claims):
        return known._replace(contrasted=1.0, contrast=_CONTRAST_LOGITS[1])
    return known


@dataclass
class StepChecker:
    things: ThingFinder

    def questions(self, event: Candidate) -> list[Question]:
        claims = event.claims if _is_worth_checking(event) else ()
        return [question for claim in claims for question in self._about(event, claim)]

    def crops_for(self, event: Candidate) -> list[Crop]:
        of_things = (self.things.crops_for(_holder(event, x), x) for x in event.carried)
        return [*(crop for crop, _ in self.questions(event)), *chain.from_iterable(of_things)]

    def find_things(self, events: Sequence[Candidate]) -> dict[Candidate, list[SeenThing]]:
        carried = [event.carried if _is_worth_checking(event) else () for event in events]
        asked = [
            (_holder(event, thing), thing, event.query.thing_named(thing.text))
            for event, some in zip(events, carried, strict=True)
            for thing in some
        ]
        seen = iter(self.things.find(asked))
        return {
            event: [*filter(None, [next(seen) for _ in some])]
            for event, some in zip(events, carried, strict=True)
        }

    def _about(self, event: Candidate, claim: Claim) -> list[Question]:
        times_s = (x for x in (claim.time_s, claim.contrast_s) if x is not None)
        is_of_all = event.members and claim.contrast_s is None
        shown, size_px = hull_of(event.tube) if is_of_all else event.stay, self.things.size_px
        return [(crop_around(shown, x, size_px, FOR_A_VERDICT), claim.text) for x in times_s]

    def check(
        self, event: Candidate, verdicts: Mapping[Question, Vector], things: Sequence[SeenThing]
    ) -> Checked:
        """`verdicts` hold the answers to its `questions`, wherever the frame could be had."""
        # No picture shows where someone is going, so a long sentence leaves that to the box.
        moving = ((x, movement_of(x)) for x in event.query.phrases.steps if x.may_be_missed)
        seen_by_box = {x.wording.claim for x, how in moving if how and how.is_travel}
        scores, states, yeses, contrasts = {}, [], [], []
        for claim in event.claims if _is_worth_checking(event) else ():
            questions = self._about(event, claim)
            if all(question in verdicts for question in questions):
                verdict, *otherwise = (float(verdicts[question][0]) for question in questions)
                scores[claim.text] = float(sigmoid(verdict))
                if claim.text not in seen_by_box:
                    states.append(verdict)
                yeses += [verdict for _ in otherwise]
                contrasts += [verdict - x for x in otherwise]
        boxes = defaultdict[str, list[TimedBox]](list)  # a thing that changes hands is seen twice
        for thing in things:
            name = f"{thing.other.text} is moved"
            scores[name] = min(thing.sureness, scores.get(name, 1))
            if thing.sureness >= _MIN_SEEN_SURENESS:
                boxes[thing.other.text] += thing.other.boxes
        others = tuple(
            Other(text, tuple(sorted({x.time: x for x in some}.values(), key=attrgetter("time"))))
            for text, some in boxes.items()
        )
        if event.action is not None:
            scores["the movement"] = float(sigmoid(event.action))
        if not (known := without_verdicts(event, things)):
            return Checked(min(states, default=0.0), scores, others)
        happening = known._replace(
            state_after=float(np.clip(min(states, default=0), *_STATE_LOGITS)),
            contrasted=float(bool(contrasts)),
            contrast=float(np.clip(min(contrasts, default=0), *_CONTRAST_LOGITS)),
            weak_yes=float(
                np.clip(_CLEAR_YES_LOGIT - min(yeses, default=np.inf), 0, _CLEAR_YES_LOGIT)
            ),
        )
        return Checked(happening, scores, others)


def _holder(event: Candidate, thing: Carried) -> Tube:
    return event.tube.of_other(event.tube.others[0]) if thing.is_by_partner else event.stay


def _is_worth_checking(event: Candidate) -> bool:
    return event.change is None or event.change >= MIN_CLAIMED_LOGIT
