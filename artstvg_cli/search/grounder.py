"""The default model, loaded. It chooses the stages for each request, and runs the pipeline."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from artstvg_cli.core.listener import NO_LISTENER, Listener
from artstvg_cli.core.pace import Pace
from artstvg_cli.core.request import Example, Request
from artstvg_cli.core.results import QueryResult
from artstvg_cli.index.store import Index
from artstvg_cli.models.protocols import Verifier
from artstvg_cli.query.embedding import NOUN, SUBJECT, Query, TextEmbedder
from artstvg_cli.runtime.array_cache import ArrayCache
from artstvg_cli.search import pipeline
from artstvg_cli.search.answers import AnswerBuilder
from artstvg_cli.search.checkpoint import Checkpoint
from artstvg_cli.search.crops.cache import CropCache
from artstvg_cli.search.crops.frames import MAX_FRAME_SIDE_PX, frame_source
from artstvg_cli.search.pipeline import Stages
from artstvg_cli.search.stays.builder import TubeBuilder
from artstvg_cli.search.stays.cutting import PEAK_SHARE
from artstvg_cli.search.stays.platt import PlattScaling
from artstvg_cli.search.subjects import Descriptor, Subjects
from artstvg_cli.search.whether.deciders import (
    Decider,
    FinalVerification,
    LiveVerification,
    NoVerification,
)
from artstvg_cli.search.whether.ranking import MAX_CANDIDATES, Ranker
from artstvg_cli.search.whether.verdicts import SharedVerdicts
from artstvg_cli.search.whether.verification import Verification
from artstvg_cli.search.who.example import describe_example
from artstvg_cli.search.who.example_scorer import ExampleScorer
from artstvg_cli.search.who.scorer import Scorer, SentenceScorer
from artstvg_cli.search.who.screening import Screening
from artstvg_cli.search.who.track_scorer import TrackScorer
from artstvg_cli.search.who.unlisted import NounProposer
from artstvg_cli.video import Coverage, FileFootage, Footage

Queries = Sequence[Sequence[Query]]  # each query's alternatives


@dataclass
class OpenGrounder:
    checkpoint: Checkpoint
    index: Index
    embedder: TextEmbedder
    load_verifier: Callable[[], Verifier]  # called only if the checkpoint has `verification`
    is_thorough: bool = False  # verify every candidate itself, with no limit
    _queries: dict[str, list[Query]] = field(default_factory=dict, init=False)
    _examples: dict[Example, list[Descriptor]] = field(default_factory=dict, init=False)

    def prepare(self, texts: Iterable[str]) -> None:
        if new := sorted(set(texts) - self._queries.keys()):
            self._queries.update(zip(new, self.embedder.queries(new), strict=True))

    def answer(
        self, footage: Footage, request: Request, listener: Listener
    ) -> tuple[list[QueryResult], Coverage]:
        self.prepare(request.queries)
        named = zip(request.queries, request.names, strict=False)
        queries = [[x._replace(text=name) for x in self._queries[text]] for text, name in named]
        for query, *_ in queries:  # now, before hours are spent on a typo
            for warning in query.warnings:
                listener.on_warning(query.text, warning)
        if request.examples:
            stages = self._example_stages(footage, queries, request, listener)
        else:
            stages = self.sentence_stages(footage, queries, request, listener)
            stages = replace(stages, screening=self._screening(footage, request, stages))
        return pipeline.search(footage, stages, listener)

    def sentence_stages(
        self, footage: Footage, queries: Queries, request: Request, listener: Listener
    ) -> Stages:
        config, network = self.checkpoint.config, self.checkpoint.network
        every = [*chain(*queries)]
        tracked = [*map(self._tracked, every)]
        scorers = [SentenceScorer(network, query, config.scoring) for query in tracked]
        whether = self._decider(footage, every, request, listener)
        return self._stages(
            footage, queries, tracked, request, scorers, whether, config.calibration
        )

    def _tracked(self, query: Query) -> Query:
        """The first pass follows a part's owner, if verification can then find the part in it."""
        return query.owner if query.owner and self.checkpoint.config.verification else query

    def _screening(self, footage: Footage, request: Request, stages: Stages) -> Screening | None:
        """A live search cannot wait for it, and a low threshold asks for the weakest matches."""
        config, thresholds = self.checkpoint.config.screening, stages.whether.thresholds
        wants_weak = thresholds.found < thresholds.possible
        if not (config and isinstance(footage, FileFootage)) or request.is_live or wants_weak:
            return None
        tracked = [self._tracked(x) for answer in stages.answers for x in answer.alternatives]
        detector = self.index.models.detector
        return Screening(tracked, detector, config, request.zones, footage.size_px)

    def _example_stages(
        self, footage: Footage, queries: Queries, request: Request, listener: Listener
    ) -> Stages:
        config, network = self.checkpoint.config, self.checkpoint.network
        examples = [x for example in request.examples for x in self._describe(example, listener)]
        enough = PlattScaling(*config.calibration).raw(config.possible_from)
        scorers = [
            ExampleScorer(examples, SentenceScorer(network, query, config.scoring), enough)
            for query in chain(*queries)
        ] or [ExampleScorer(examples)]
        like = config.like
        threshold = like.threshold if request.threshold is None else request.threshold
        whether = NoVerification(threshold, like.possible_from)
        queries = queries or [[Query.wordless(request.names[0])]]
        tracked = [*chain(*queries)]
        return self._stages(footage, queries, tracked, request, scorers, whether, like.calibration)

    def _stages(
        self,
        footage: Footage,
        queries: Queries,
        tracked: Sequence[Query],  # what the first pass looks for, for each alternative
        request: Request,
        scorers: Sequence[Scorer],
        whether: Decider,
        calibration: tuple[float, float],
    ) -> Stages:
        config, fps = self.checkpoint.config, self.index.config.fps
        detector, references = self.index.models.detector, self.checkpoint.references
        proposers = [
            NounProposer(detector, query.embeddings.detector[[NOUN, SUBJECT]])
            if query.is_unlisted and not request.examples
            else None
            for query in tracked
        ]
        who = TrackScorer(
            scorers, proposers, [None] * len(tracked), detector, references, fps, config.scoring
        )
        pace, thresholds = Pace(fps, footage.sampling(fps)), whether.thresholds
        when = [
            TubeBuilder(
                pace,
                thresholds,
                PlattScaling(*calibration),
                request.zones,
                config.description_peak_share
                if query.phrases.is_description and not request.examples
                else PEAK_SHARE,
            )
            for query in tracked
        ]
        answers = [
            AnswerBuilder(
                alternatives,
                thresholds,
                Subjects(config.max_subject_distance),
                whether.has_verifier,
                whether.limit,
            )
            for alternatives in queries
        ]
        return Stages(self.index, who, when, whether, answers)

    def _decider(
        self, footage: Footage, queries: Sequence[Query], request: Request, listener: Listener
    ) -> Decider:
        config = self.checkpoint.config
        if not config.verification:
            threshold = config.threshold if request.threshold is None else request.threshold
            return NoVerification(threshold, config.possible_from)
        verifier, fps = self.load_verifier(), footage.sampling(self.index.config.fps)
        cached = ArrayCache(None, "")
        if self.index.cache and verifier.name and isinstance(footage, FileFootage):
            scope = f"{self.index.key(footage)} {verifier.name} {MAX_FRAME_SIDE_PX}"
            cached = ArrayCache(self.index.cache, scope, footage.sha256)
        on_progress = NO_LISTENER.on_verifying if request.is_live else listener.on_verifying
        frames = frame_source(footage, fps)
        appearance, is_batched = self.index.models.appearance, self.index.runtime.gpu is not None
        crops = CropCache(appearance, verifier, frames, cached, on_progress, is_batched)
        shared = None if self.is_thorough else SharedVerdicts(config.max_subject_distance)
        verification = Verification(footage, fps, crops, self.index.models.detector, shared)
        ranker = Ranker(config.verification.calibration, config.threshold, request)
        kind = LiveVerification if request.is_live else FinalVerification
        return kind(queries, verification, ranker, math.inf if self.is_thorough else MAX_CANDIDATES)

    def _describe(self, example: Example, listener: Listener) -> list[Descriptor]:
        if example not in self._examples:
            described = [describe_example(image, self.index) for image in example.images]
            self._examples[example] = [descriptor for descriptor, _ in described]
            if not example.images[0].box:
                listener.on_note(f"{example.name}: its main subject is {described[0][1]}")
        return self._examples[example]
