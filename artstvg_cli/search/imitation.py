"""An action by example: who does what in the example, and a query for others who do the same."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from artstvg_cli.core.arrays import Array
from artstvg_cli.core.boxes import box_area, box_iou
from artstvg_cli.core.plan import Step
from artstvg_cli.core.request import ActionExample
from artstvg_cli.core.zones import EVERYWHERE
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.index.overview import is_worth_listing, whole_visits
from artstvg_cli.index.visit import Visit
from artstvg_cli.query.embedding import Query, StepQuery
from artstvg_cli.search.crops.clips import clip_of, clip_times_s
from artstvg_cli.search.when.actions import features_of
from artstvg_cli.search.wiring import Models, crop_cache
from artstvg_cli.steps.company import TOUCHING_LENGTHS, Company, Neighbours, Reach
from artstvg_cli.steps.families.together import strides_in
from artstvg_cli.steps.imitation import Imitation, outline
from artstvg_cli.steps.kind import CLIP_S, Action, ClipView, Span, StepPhrases
from artstvg_cli.steps.motion import Motion, motion_of
from artstvg_cli.steps.rule import Rule
from artstvg_cli.video import WHOLE, FileFootage, Recording, probe

_TOGETHER = Reach(TOUCHING_LENGTHS)
_MIN_HIT_IOU = 0.1  # with the visit that a hit is taken to be of
_EDGE_FALLOFF = 3.0  # an example's middle counts most, as people mark a stretch with room to spare
_NEIGHBOUR_WEIGHT = 0.5
_EVEN_COSINE, _COSINE_PER_LOGIT = 0.4, 0.08


class Movement(NamedTuple):
    """What an example shows."""

    kind: str  # of its subject
    view: ClipView
    direction: Array  # [D] see `ActionHead.directions`
    outline: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class _Likeness:
    directions: Array  # [E, D] of the examples

    def __call__(self, clips: Array) -> Array:
        """From one span's clips [T, D] to logits. Each is blended with those that overlap it."""
        padded = np.pad(clips, ((1, 1), (0, 0)))
        blended = clips + _NEIGHBOUR_WEIGHT * (padded[:-2] + padded[2:])
        cosines = (blended @ self.directions.T).max(1) / np.linalg.norm(blended, axis=1)
        return np.asarray((cosines - _EVEN_COSINE) / _COSINE_PER_LOGIT)


def imitating(query: Query, movements: Sequence[Movement], partner: Query) -> Query:
    """Return a query for the same subject, whose one step is any of these movements."""
    view, text = movements[0].view, "moves like the example"
    reach = _TOGETHER if view == "group" else None
    action = Action((), view, _Likeness(np.stack([x.direction for x in movements])))
    kind = Imitation(
        Rule(), action=action, reach=reach, outlines=tuple(x.outline for x in movements)
    )
    step = StepPhrases(Step("activity", text, text), kind, text, reach=reach)
    companions = (query.companions or (partner,)) if reach else ()
    phrases = replace(
        query.phrases,
        steps=(step,),
        denied_steps=(),
        companions=tuple(x.phrases for x in companions),
    )
    assert query.plan and step.step
    warnings = [
        f'"{x.text}" is left out, as the example says what is done' for x in query.plan.steps
    ]
    plan = replace(query.plan, steps=(step.step,), warnings=(*query.plan.warnings, *warnings))
    unused = query.embeddings.appearance[0]  # no crop is compared with the step's words
    return query._replace(
        plan=plan,
        phrases=phrases,
        steps=(StepQuery(step, unused, unused, unused[None][:0]),),
        denied_steps=(),
        companions=companions,
    )


def describe_action(example: ActionExample, models: Models, view: ClipView | None) -> Movement:
    """Without a `view`, the one that suits the example is taken."""
    (start_s, end_s), index = example.span_s, models.index
    around_s = WHOLE if end_s == math.inf else (max(0, start_s - CLIP_S / 2), end_s + CLIP_S / 2)
    recording = Recording(footage := FileFootage(probe(example.path, around_s, example.track)))
    visits = [*filter(is_worth_listing, whole_visits(index, recording))]
    if damage := recording.coverages[0].damage:
        raise ArtstvgError(f"{example.name}: the video is damaged ({damage})")
    fps = footage.sampling(index.config.fps)
    motions = [_motion(visit, visits, recording.size_px, fps) for visit in visits]
    motion = max(motions, key=lambda x: _prominence(x, example), default=None)
    if not motion or not _prominence(motion, example):
        raise ArtstvgError(f"{example.name}: no person, animal or vehicle is seen to move in it")

    start_s, end_s = max(start_s, motion.stay.start), min(end_s, motion.stay.end)
    whole = Span(start_s, end_s, (start_s + end_s) / 2, 0.0)
    video, head = models.load_actions()
    times_s = [clip_times_s(motion, middle_s, video.frames) for middle_s in strides_in(whole)]
    members = [motion.members(x[0], x[-1], _TOGETHER) for x in times_s]
    is_solo = bool(example.tube and example.tube.steps and not example.tube.others)
    if not view:
        view = "group" if not is_solo and 2 * sum(map(bool, members)) >= len(members) else "body"
    clips = [clip_of(motion, x, view, its) for x, its in zip(times_s, members, strict=True)]
    known = crop_cache(index, recording).clip_embeddings(video, clips)
    directions = head.directions(np.stack([features_of(known[x], motion, x) for x in clips]))
    direction = np.exp(-_EDGE_FALLOFF * np.linspace(-1, 1, len(clips) + 2)[1:-1] ** 2) @ directions
    at = motion.frames_of(start_s, end_s)
    outlined = tuple(np.median(outline(motion)[at], 0).tolist())
    return Movement(motion.visit.kind, view, direction / np.linalg.norm(direction), outlined)


def _prominence(motion: Motion, example: ActionExample) -> float:
    """The subject is the hit's, or else whoever is large and moves most."""
    time_s, (start_s, end_s) = motion.time_s, example.span_s
    is_there = motion.is_there & (time_s >= start_s) & (time_s < end_s)
    if example.tube and example.tube.boxes:
        overlap = box_iou(motion.box, example.tube.boxes_at(time_s))[is_there]
        return float(overlap[overlap >= _MIN_HIT_IOU].sum())
    return float((np.sqrt(box_area(motion.box) * motion.change) * motion.active)[is_there].sum())


def _motion(visit: Visit, every: Sequence[Visit], size_px: tuple[int, int], fps: float) -> Motion:
    """The neighbours of a person are all the other people."""
    seen, scale = visit.sightings, np.array(size_px * 2)
    people = [x for x in every if x is not visit and x.kind == visit.kind == "person"]
    ids = np.full((len(seen.time_s), len(people) + 1), -1)  # [N, K]; K may not be 0
    box = np.zeros((*ids.shape, 4))
    for column, other in enumerate(people):
        _, rows, its = np.intersect1d(seen.time_s, other.sightings.time_s, return_indices=True)
        ids[rows, column], box[rows, column] = other.id, other.sightings.box[its] * scale
    neighbours = Neighbours(ids, box, (ids >= 0)[..., None].astype(float), ids >= 0)
    company = Company(seen.time_s.round(3), seen.box * scale, neighbours)
    stay, beside = visit.tube(1.0, size_px), np.zeros(len(ids))
    return motion_of(stay, visit, company, beside, size_px, fps, EVERYWHERE)
