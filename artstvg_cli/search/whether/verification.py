"""Verification goes back to the frames of some candidates, with the query in hand.

A verifier says whether a candidate's best crop shows each thing that was asked. `happening.py`
checks its steps.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from artstvg_cli.core.arrays import Array, logit, sigmoid
from artstvg_cli.core.nouns import VEHICLES
from artstvg_cli.core.results import Evidence, Tube
from artstvg_cli.models.confidence import SURE_LOGIT
from artstvg_cli.models.protocols import Detector, Verifier
from artstvg_cli.query.embedding import SENTENCE, OtherKinds
from artstvg_cli.runtime.array_cache import Vector
from artstvg_cli.search.candidate import Candidate
from artstvg_cli.search.crops.cache import CropCache, Question
from artstvg_cli.search.crops.framing import FOR_A_VERDICT, WHOLE_PICTURE, Crop, crop_around
from artstvg_cli.search.whether.calibration import Happening, Measured, Measurements
from artstvg_cli.search.whether.happening import Checked, StepChecker, at_best, checked_times_s
from artstvg_cli.search.whether.parts import PartFinder
from artstvg_cli.search.whether.things import ThingFinder
from artstvg_cli.steps.sampling import BODY, crop_times
from artstvg_cli.video import Recording

_ACTION_CROPS = 20  # at most, of a candidate whose query says what it does
_OTHER_CROPS = 6
_BEST_ONE_IN = 3  # the best third of a span's crops give its `likeness`
# The detector's logit is calibrated only for these. It is far lower for "a man", say.
_DETECTED_NOUNS = "person", *VEHICLES
_DETECTED_LOGITS = -1.5, 1.0  # the bounds of `Measurements.detected`
_ENOUGH_VIEWS = 5  # a visit with fewer sightings may be a scrap of someone else's
_UNASKED_VERDICT = -1.0  # about what the verifier says of those whose crops fit the sentence poorly
_CLEAR_NO_LOGITS = 3.0  # a verdict this far under zero says clearly that the scene is another
_CLEAR_LEAD = 0.02  # in cosine: another kind that is this far ahead has won outright
_MIN_KIND_SIDE_PX = 40  # a smaller target is a blur, which looks like any kind
_SAME_POSE_COSINE = 0.9  # two crops of one subject that are this similar share a verdict
_REMEMBERED_VERDICTS = 256  # of each alternative


class _Asked(NamedTuple):
    """What the verifier is asked about one candidate."""

    from_crops: Measurements  # all that is known before it answers
    other_kind: str | None  # see `best_other_kind`
    of_subject: list[Question]  # on the crop that best matches the sentence; none if it is hopeless


@dataclass
class Verification:
    """Verifies candidates in one recording."""

    recording: Recording
    fps: float
    crops: CropCache
    verifier: Verifier
    detector: Detector  # for parts
    shares_verdicts: bool  # between a subject's candidates, where it looks the same
    # By alternative: a subject, the embedding of its crop, and the questions about that crop.
    _earlier: dict[int, list[tuple[int, Vector, list[Question]]]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def hold_frames(self, one: Candidate) -> None:
        """Ask the source of frames to keep the crops that verifying this candidate will read."""
        events, size_px, own_s = (one, *one.denied), self.recording.size_px, self._crop_times(one)

        @cache
        def crops() -> list[Crop]:
            checked = [crop for event in events for crop in self._checker.crops_for(event)]
            if one.query.owner or one.query.phrases.scene:  # a part's place is not yet known
                return checked + [Crop(time_s, WHOLE_PICTURE) for time_s in own_s]
            framings = BODY, FOR_A_VERDICT
            return checked + [
                crop_around(one.shown, t, size_px, x) for t in own_s for x in framings
            ]

        self.crops.frames.hold({*own_s, *chain(*map(checked_times_s, events))}, crops)

    def verify(
        self,
        candidates: Sequence[Candidate],
        is_worth_asking: Callable[[Measurements], bool] = lambda from_crops: True,
    ) -> list[Measured | None]:
        """A candidate whose frames can no longer be had gives None.

        Its crops are embedded and its things looked for first, as both are far cheaper than asking
        the verifier. `is_worth_asking` is given what they showed, with the steps at their best.
        """
        size_px, candidates = self.recording.size_px, self._with_parts(candidates)
        crops = [
            [crop_around(one.shown, time_s, size_px, BODY) for time_s in self._crop_times(one)]
            for one in candidates
        ]
        embeddings = self.crops.embeddings(chain.from_iterable(crops))
        known = ({x.time_s: embeddings[x] for x in some if x in embeddings} for some in crops)
        checker = self._checker
        things = checker.find_things([x for one in candidates for x in (one, *one.denied)])
        asked = [
            self._choose(one, x, at_best(one, things[one]), is_worth_asking) if x else None
            for one, x in zip(candidates, known, strict=True)
        ]
        seen = (one for one, x in zip(candidates, asked, strict=True) if x and x.of_subject)
        events = [event for one in seen for event in (one, *one.denied)]
        questions = chain(*(x.of_subject for x in asked if x), *map(checker.questions, events))
        verdicts = self.crops.verdicts(self.verifier, questions)
        measured = list[Measured | None]()
        for one, x in zip(candidates, asked, strict=True):
            if x and not x.of_subject:
                measured.append(_unasked(one, x.from_crops, checker.check(one, {}, things[one])))
            elif x and verdicts.keys() >= set(x.of_subject):
                its = [checker.check(y, verdicts, things[y]) for y in (one, *one.denied)]
                logits = {question[1]: float(verdicts[question][0]) for question in x.of_subject}
                measured.append(_measure(one, x, logits, its))
            else:
                measured.append(None)
        return measured

    @property
    def _checker(self) -> StepChecker:
        return StepChecker(ThingFinder(self.detector, self.crops, self.recording.size_px))

    def _with_parts(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Where a query is for a part, move its candidate's boxes from the owner to the part."""
        owners = [(x.query, x.stay, self._crop_times(x)) for x in candidates if x.query.owner]
        parts = iter(PartFinder(self.detector, self.crops, self.recording.size_px).find(owners))
        return [_moved(one, next(parts)) if one.query.owner else one for one in candidates]

    def _choose(
        self,
        one: Candidate,
        embeddings: Mapping[float, Vector],
        steps_at_best: Happening | None,
        is_worth_asking: Callable[[Measurements], bool],
    ) -> _Asked:
        """Choose what to ask about, from the crops' `embeddings` by time."""
        query, times_s, size_px = one.query, np.array([*embeddings]), self.recording.size_px
        table = np.stack([*embeddings.values()], dtype=np.float64)  # [N, D]
        cosines, phrases = table @ query.embeddings.appearance[SENTENCE].numpy(), query.phrases
        if one.change is None:  # or else the sentence says only who, which all of the stay shows
            outside_s = np.maximum(one.tube.start - times_s, times_s - one.tube.end).clip(min=0)
            times_s, cosines = (x[outside_s == outside_s.min()] for x in (times_s, cosines))
        best_s = float(times_s[cosines.argmax()])
        crop = crop_around(one.shown, best_s, size_px, FOR_A_VERDICT)
        claims = dict.fromkeys([phrases.sentence, *phrases.claims, *phrases.denied_in_a_crop])
        questions = [(crop, claim) for claim in claims]
        questions += [(Crop(best_s, WHOLE_PICTURE), phrases.scene)] * bool(phrases.scene)
        is_large = (
            np.ptp(one.stay.boxes_at(best_s).reshape(2, 2), axis=0).min() >= _MIN_KIND_SIDE_PX
        )
        kinds = query.other_kinds
        other_kind, wrong_kind = best_other_kind(kinds, table) if kinds and is_large else (None, 0)
        from_crops = self._from_crops(one, cosines)._replace(wrong_kind=wrong_kind)
        if not is_worth_asking(from_crops._replace(happening=steps_at_best)):
            return _Asked(from_crops, other_kind, [])
        return _Asked(from_crops, other_kind, self._shared(one, embeddings[best_s], questions))

    def _from_crops(self, one: Candidate, cosines: Array) -> Measurements:
        """`cosines` are those of its crops to the sentence."""
        phrases, visit = one.query.phrases, one.visit
        best = np.sort(cosines)[-max(1, len(cosines) // _BEST_ONE_IN) :]
        is_known = phrases.noun.split(maxsplit=1)[-1] in _DETECTED_NOUNS  # without its article
        is_bare = phrases.is_bare and is_known and not (phrases.has_changes or one.query.owner)
        # No one in a short shot can be seen often.
        enough_views = min(_ENOUGH_VIEWS, np.ptp(visit.watched_s) * self.fps)
        few_views = float(np.log(max(1, enough_views / len(visit.sightings.time_s))))
        return Measurements(
            first_pass=float(logit(one.stay.score)),
            behind=0.0,
            likeness=0.0 if is_bare else float(best.mean()),
            verdict=0.0,
            denied=0.0,
            wrong_travel=one.wrong_travel or 0.0,
            only_who=float(phrases.has_changes),
            bare=float(is_bare),
            detected=is_bare * float(np.clip(one.detected - SURE_LOGIT, *_DETECTED_LOGITS)),
            crowding=0.0 if is_bare else one.crowding,
            few_views=0.0 if is_bare else few_views,
        )

    def _shared(self, one: Candidate, crop: Vector, questions: list[Question]) -> list[Question]:
        """The pose must match too: that a man stood says nothing of whether he fell."""
        earlier = self._earlier[one.alternative]
        for subject, other, asked in earlier if self.shares_verdicts else ():
            is_same = subject == one.visit.subject and crop @ other >= _SAME_POSE_COSINE
            if is_same and self.crops.frames.has(asked[0][0].time_s):
                return asked
        earlier[:] = [*earlier, (one.visit.subject, crop, questions)][-_REMEMBERED_VERDICTS:]
        return questions

    def _crop_times(self, one: Candidate) -> list[float]:
        phrases, has = one.query.phrases, self.crops.frames.has
        has_action = not phrases.is_description or phrases.denied_in_a_crop
        limit = _ACTION_CROPS if has_action else _OTHER_CROPS
        # A stream keeps only the end of a long stay.
        kept = tuple(timed for timed in one.shown.boxes if has(timed.time))
        return crop_times(replace(one.stay, boxes=kept), limit, self.fps) if kept else []


def _moved(owner: Candidate, part: Tube | None) -> Candidate:
    """Give an owner's candidate the boxes of its part."""
    if not part:
        return owner
    boxes = part.between(owner.tube.start, owner.tube.end).boxes
    return replace(owner, stay=part, tube=replace(owner.tube, boxes=boxes, kind=None))


def best_other_kind(kinds: OtherKinds, crops: Array) -> tuple[str, float]:
    """Return the kind of animal or vehicle that best fits crops [N, D], and how clearly it wins."""
    own, others = ((crops @ x.numpy().T).mean(0) for x in (kinds.own, kinds.others))
    lead = float(others.max() - own.max())
    return kinds.names[int(others.argmax())], float(np.clip(lead / _CLEAR_LEAD, 0, 1))


def _unasked(one: Candidate, from_crops: Measurements, steps: Checked) -> Measured:
    happening = steps.happening if isinstance(steps.happening, Happening) else None
    measurements = from_crops._replace(verdict=_UNASKED_VERDICT, happening=happening)
    return Measured(_with_evidence(one, steps.scores).unverified(), measurements, was_asked=False)


def _with_evidence(one: Candidate, scores: Mapping[str, float]) -> Candidate:
    evidence = (Evidence(text, round(score, 4)) for text, score in scores.items())
    return replace(one, tube=replace(one.tube, evidence=(*evidence, *one.tube.evidence)))


def _measure(
    one: Candidate,
    asked: _Asked,
    logits: Mapping[str, float],
    checked: Sequence[Checked],
) -> Measured:
    """`logits` are the verifier's, by claim. `checked` are its steps, and then each denied sign."""
    phrases, (steps, *signs) = one.query.phrases, checked
    chance = {claim: float(sigmoid(x)) for claim, x in logits.items()}
    # The sentence's parts are shown to users but not scored, as they add nothing to the whole.
    scores = {claim: chance[claim] for claim in phrases.claims}
    scores |= {f"not {claim}": 1 - chance[claim] for claim in phrases.denied_in_a_crop}
    wrong_scene = 0.0
    if asked.other_kind:
        scores[f"{phrases.kind}, not {asked.other_kind}"] = 1 - asked.from_crops.wrong_kind
    if phrases.scene:
        wrong_scene = float(np.clip(-logits[phrases.scene] / _CLEAR_NO_LOGITS, 0, 1))
        scores[phrases.scene] = chance[phrases.scene]
    scores |= steps.scores
    for sign, its in zip(one.denied, signs, strict=True):
        x = its.happening
        not_so = float(sigmoid(-(x.change + x.state_after if isinstance(x, Happening) else x)))
        scores[sign.denial_text] = min(not_so, scores.get(sign.denial_text, 1))
    measurements = asked.from_crops.with_verdict(logits[phrases.sentence])._replace(
        denied=max((chance[claim] for claim in phrases.denied_in_a_crop), default=0.0),
        wrong_scene=wrong_scene,
        happening=steps.happening if isinstance(steps.happening, Happening) else None,
        denied_steps=tuple(sign.happening for sign in signs),
    )
    return Measured(_with_evidence(one, scores).with_others(steps.others), measurements)
