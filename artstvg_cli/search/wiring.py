"""Chooses the stages for one request, and connects them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain

from artstvg_cli.core.arrays import Array
from artstvg_cli.core.listener import NO_LISTENER, Listener
from artstvg_cli.core.pace import Pace
from artstvg_cli.core.platt import PlattScaling
from artstvg_cli.core.request import Request
from artstvg_cli.core.results import Thresholds
from artstvg_cli.index.store import Index
from artstvg_cli.models.protocols import Verifier
from artstvg_cli.models.vlm import VlmVerifier
from artstvg_cli.query.embedding import NOUN, SUBJECT, Query
from artstvg_cli.runtime.array_cache import ArrayCache
from artstvg_cli.search.answers import AnswerBuilder
from artstvg_cli.search.checkpoint import Checkpoint
from artstvg_cli.search.crops.cache import CropCache
from artstvg_cli.search.crops.frames import MAX_FRAME_SIDE_PX, frame_source
from artstvg_cli.search.faults import Faults
from artstvg_cli.search.pipeline import Stages
from artstvg_cli.search.when.finder import EventFinder
from artstvg_cli.search.when.stage import When
from artstvg_cli.search.when.watcher import ActionModel, Watcher
from artstvg_cli.search.whether.deciders import (
    Decider,
    FinalVerification,
    LiveVerification,
    NoVerification,
)
from artstvg_cli.search.whether.ranking import MAX_CANDIDATES, MIN_CANDIDATE_SCORE, Ranking
from artstvg_cli.search.whether.verification import Verification
from artstvg_cli.search.who.example import ExampleScorer, ExampleSubject
from artstvg_cli.search.who.neighbours import Companion, neighbours_in
from artstvg_cli.search.who.scene import Scene
from artstvg_cli.search.who.scorer import Scorer, SentenceScorer
from artstvg_cli.search.who.screening import Screening
from artstvg_cli.search.who.stage import Who
from artstvg_cli.search.who.unlisted import NounProposer
from artstvg_cli.steps.rule import rule_logits
from artstvg_cli.video import FileFootage, Recording

Queries = Sequence[Sequence[Query]]  # each query's alternatives
_CROPS_VERSION = 2  # raise this whenever what is cached of a crop can no longer be trusted


@dataclass(frozen=True)
class Models:
    checkpoint: Checkpoint
    index: Index
    load_verifier: Callable[[], Verifier]  # called only if the checkpoint has `verification`
    load_actions: Callable[[], ActionModel]  # called only for a query that needs clips
    is_thorough: bool = False  # verify every candidate itself, with no limit


def stages_for(
    models: Models,
    recording: Recording,
    queries: Queries,
    request: Request,
    listener: Listener = NO_LISTENER,
    faults: Faults | None = None,
    examples: Sequence[ExampleSubject] = (),
) -> Stages:
    checkpoint, index, faults = models.checkpoint, models.index, faults or Faults()
    config, detector, first = checkpoint.config, index.models.detector, recording.files[0]
    pace = Pace(index.config.fps, first.sampling(index.config.fps))
    is_live = request.is_live or not isinstance(first, FileFootage)
    fitted = config.like if examples else config
    verification = None if examples or request.actions else config.verification
    final = verification.calibration if verification else fitted
    threshold = final.threshold if request.threshold is None else request.threshold
    keep_from = (
        min(threshold, MIN_CANDIDATE_SCORE) if verification else min(threshold, final.possible_from)
    )
    calibration = PlattScaling(*fitted.calibration)

    def who(number: int, query: Query) -> Who:
        sought, proposer = query, None
        if query.owner and verification:  # which then finds the part in its owner
            sought = query.owner.with_steps_of(query)._replace(text=query.text)
        sentence = SentenceScorer(checkpoint.network, sought.alone or sought, config.scoring)
        scorer: Scorer = sentence
        if examples:  # an example matches a subject's whole stay, whatever the words say
            enough = PlattScaling(*config.calibration).raw(config.possible_from)
            scorer = ExampleScorer(examples, sentence if query.plan else None, enough)
            if not request.actions:
                sought = query._replace(steps=(), denied_steps=(), companions=())
        elif sought.is_unlisted:
            text, noun = sought.embeddings.detector[[NOUN, SUBJECT]], sought.phrases.kind
            proposer = NounProposer(
                detector, text, noun.removeprefix("a ").removeprefix("an "), pace
            )
        return Who(
            number,
            query,
            sought,
            scorer,
            proposer,
            recording,
            calibration,
            keep_from,
            pace.fps,
            is_live,
            _neighbours(sought, checkpoint, calibration),
        )

    stages = [who(*pair) for pair in enumerate(chain(*queries))]
    sought = [x.sought for x in stages]
    crops = crop_cache(index, recording, NO_LISTENER if request.is_live else listener)
    steps = checkpoint.steps
    place = steps.logits if steps and steps.is_trained else rule_logits
    has_actions = any(step.kind.action for x in sought for step in x.phrases.every_step)
    watches = has_actions and (verification or request.actions)
    watcher = Watcher(models.load_actions(), crops) if watches else None
    if watcher and is_live:
        watcher.warm_up()
    finder = EventFinder(
        recording, pace.sampled_fps, crops, place, request.zones, watcher, bool(verification)
    )
    whether: Decider = NoVerification(threshold)
    limit_text = verifier = None
    if verification:
        limit = math.inf if models.is_thorough else MAX_CANDIDATES * len(recording.files)
        verifier, shares = models.load_verifier(), not models.is_thorough
        verify = Verification(recording, pace.sampled_fps, crops, verifier, detector, shares)
        rank = partial(
            Ranking,
            limit=limit,
            calibration=verification.calibration,
            first_pass_threshold=config.threshold,
            request=request,
        )
        previews = bool(listener.on_candidate) and crops.frames.can_seek and not request.is_live
        decider = LiveVerification if request.is_live else FinalVerification
        whether = decider(verify, rank, keep_from, faults, previews)
        limit_text = "as there was no time" if request.is_live else "and so are not found"
        if limit < math.inf and not request.is_live:
            limit_text += (
                f"; at most {MAX_CANDIDATES} are verified in a video, unless --quality is best"
            )

    # A live search cannot wait for screening, and a low threshold asks for the weakest matches.
    screening = None
    if config.screening and not (is_live or examples or threshold < final.possible_from):
        screening = Screening(
            sought,
            detector,
            checkpoint.references,
            config.screening,
            request.zones,
            recording.size_px,
        )
    thresholds = Thresholds(threshold, final.possible_from, bool(verification))
    scoring, teacher = config.scoring, request.teacher
    lessons = (teacher.lesson_for(query.text) if teacher else None for query, *_ in queries)
    return Stages(
        replace(index, is_live=True) if request.is_live else index,
        lambda w: Scene(
            w, detector, checkpoint.references, pace.fps, scoring.scene, scoring.relations
        ),
        stages,
        When(sought, finder, keep_from, is_live, faults),
        whether,
        [
            AnswerBuilder(alternatives, thresholds, limit_text, lesson)
            for alternatives, lesson in zip(queries, lessons, strict=True)
        ],
        crops if verification or any(query.steps for query in sought) else None,
        faults,
        screening,
        verifier.start_loading if isinstance(verifier, VlmVerifier) else lambda: None,
    )


def _neighbours(
    query: Query, checkpoint: Checkpoint, calibration: PlattScaling
) -> Callable[[Scene], Array] | None:
    """Only a query with further participants, or a thing that is carried, needs them."""
    if not (query.companions or any(step.thing is not None for step in query.steps)):
        return None
    distinct = {x.phrases: x for x in query.companions}
    scorers = (
        SentenceScorer(checkpoint.network, x, checkpoint.config.scoring) for x in distinct.values()
    )
    companions = [Companion(scorer, calibration) for scorer in scorers]
    which = [[*distinct].index(x.phrases) for x in query.companions]
    return partial(neighbours_in, companions=companions, which=which)


def crop_cache(index: Index, recording: Recording, listener: Listener = NO_LISTENER) -> CropCache:
    @cache
    def cache_for(file: int, model_name: str | None) -> ArrayCache:
        footage = recording.files[file]
        if not (index.cache and model_name and isinstance(footage, FileFootage)):
            return ArrayCache(None, "")
        picture = footage.sha256, footage.info.track, MAX_FRAME_SIDE_PX
        crop = index.config.appearance_px, "nearest-exact"
        scope = f"crops {_CROPS_VERSION} {picture} {crop} {model_name}"
        return ArrayCache(index.cache, scope, footage.sha256)

    on_progress = listener.on_verifying
    frames = frame_source(recording, recording.files[0].sampling(index.config.fps))
    is_batched = index.runtime.is_cuda
    return CropCache(index.models.appearance, frames, recording, cache_for, on_progress, is_batched)
