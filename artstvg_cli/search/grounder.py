"""The default model, loaded. It chooses the stages for each request, and runs the pipeline."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain

from artstvg_cli.core.listener import NO_LISTENER, Listener
from artstvg_cli.core.pace import Pace
from artstvg_cli.core.request import Example, Request
from artstvg_cli.core.results import QueryResult, Tube
from artstvg_cli.core.zones import EVERYWHERE
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.index.store import Index
from artstvg_cli.models.adapter import load_image_towers
from artstvg_cli.models.protocols import Verifier
from artstvg_cli.models.vlm import VlmVerifier
from artstvg_cli.query.embedding import NOUN, SUBJECT, Query, TextEmbedder
from artstvg_cli.runtime.array_cache import ArrayCache
from artstvg_cli.search import pipeline
from artstvg_cli.search.answers import AnswerBuilder
from artstvg_cli.search.checkpoint import Checkpoint
from artstvg_cli.search.crops.cache import CropCache
from artstvg_cli.search.crops.frames import MAX_FRAME_SIDE_PX, frame_source
from artstvg_cli.search.faults import Faults
from artstvg_cli.search.pipeline import Stages
from artstvg_cli.search.stays.builder import TubeBuilder
from artstvg_cli.search.stays.cutting import PEAK_SHARE
from artstvg_cli.search.stays.platt import PlattScaling
from artstvg_cli.search.subjects import Descriptor, Subjects
from artstvg_cli.search.values import Thresholds
from artstvg_cli.search.when.finder import EventFinder
from artstvg_cli.search.when.stage import When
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
_CROPS_VERSION = 2  # raise this whenever what is cached of a crop can no longer be trusted
# Between them they use each list of rival nouns, and all of the reader's tables.
_COMMON_QUERIES = "a man falls", "two cars stop", "a dog"


@dataclass
class OpenGrounder:
    checkpoint: Checkpoint
    index: Index
    embedder: TextEmbedder
    load_verifier: Callable[[], Verifier]  # called only if the checkpoint has `verification`
    is_thorough: bool = False  # verify every candidate itself, with no limit
    _queries: dict[str, list[Query]] = field(default_factory=dict, init=False)
    _rough_queries: dict[str, list[Query]] = field(default_factory=dict, init=False)
    _examples: dict[Example, list[Descriptor]] = field(default_factory=dict, init=False)

    def prepare(self, texts: Iterable[str], faults: Faults | None = None) -> None:
        """A query that cannot be read or embedded is left out, and fails when it is searched."""
        faults = Faults(is_tolerant=True) if faults is None else faults
        if new := sorted(set(texts) - self._queries.keys()):
            embedded = faults.run_batch(self.embedder.queries, new, str, list[Query]())
            self._queries.update(pair for pair in zip(new, embedded, strict=True) if pair[1])

    def answer(
        self, footage: Footage, request: Request, listener: Listener
    ) -> tuple[list[QueryResult], Coverage]:
        self.prepare(request.queries, faults := Faults(is_tolerant=True))
        errors = dict(faults.errors)
        sound = tuple(text for text in request.queries if text not in errors)
        if errors and not sound:
            raise ArtstvgError(
                'the search for "{}" failed ({})'.format(*next(iter(errors.items())))
            )
        prepared = [self._queries[text] for text in sound]
        stages = self._stages_for(
            footage, prepared, replace(request, queries=sound), listener, faults
        )
        results, coverage = pipeline.search(footage, stages, listener)
        for number, (text, name) in enumerate(zip(request.queries, request.names, strict=False)):
            if text in errors:
                results.insert(number, QueryResult(name, (), error=errors[text]))
        return results, coverage

    # These two guess at an indexed video's candidates, before a new query is wholly embedded.

    def best_sighting(self, footage: FileFootage, request: Request) -> tuple[float, Tube] | None:
        return pipeline.best_sighting(footage, self._rough_stages(footage, request, NO_LISTENER))

    def preview(self, footage: FileFootage, request: Request, listener: Listener) -> None:
        pipeline.preview(footage, self._rough_stages(footage, request, listener), listener)

    def warm_up(self) -> None:
        """Load every model now, and embed the phrases that most queries share."""
        self.prepare(_COMMON_QUERIES)
        load_image_towers(self.index.models)
        for model in filter(None, self.index.models):
            _ = [*model.embed_text(_COMMON_QUERIES[:1])]  # cached phrases leave its tower unloaded
        verifier = self.load_verifier() if self.checkpoint.config.verification else None
        if isinstance(verifier, VlmVerifier):
            verifier.load()

    def _rough_stages(self, footage: Footage, request: Request, listener: Listener) -> Stages:
        for text in {*request.queries} - self._rough_queries.keys():
            (self._rough_queries[text],) = self.embedder.queries([text], is_rough=True)
        rough = [self._rough_queries[text] for text in request.queries]
        return self._stages_for(footage, rough, request, listener, Faults(is_tolerant=True))

    def _stages_for(
        self,
        footage: Footage,
        embedded: Queries,
        request: Request,
        listener: Listener,
        faults: Faults,
    ) -> Stages:
        named = zip(embedded, request.names, strict=False)
        queries = [[x._replace(text=name) for x in alternatives] for alternatives, name in named]
        for query, *_ in queries:  # now, before hours are spent on a typo
            for warning in query.warnings:
                listener.on_warning(query.text, warning)
        if request.examples:
            return self._example_stages(footage, queries, request, listener, faults)
        stages = self.sentence_stages(footage, queries, request, listener, faults)
        return replace(stages, screening=self._screening(footage, request, stages))

    def sentence_stages(
        self,
        footage: Footage,
        queries: Queries,
        request: Request,
        listener: Listener,
        faults: Faults | None = None,
    ) -> Stages:
        faults = Faults() if faults is None else faults
        config, network = self.checkpoint.config, self.checkpoint.network
        every = [*chain(*queries)]
        tracked = [*map(self._tracked, every)]
        scorers = [SentenceScorer(network, query, config.scoring) for query in tracked]
        crops = self._crops(footage, request, listener)
        whether = self._decider(footage, every, request, crops, listener, faults)
        return self._stages(footage, queries, tracked, request, scorers, whether, crops, faults)

    def _tracked(self, query: Query) -> Query:
        """The first pass follows a part's owner, if verification can then find the part in it."""
        if not (query.owner and self.checkpoint.config.verification):
            return query
        return query.owner.with_steps_of(query)._replace(text=query.text)

    def _screening(self, footage: Footage, request: Request, stages: Stages) -> Screening | None:
        """A live search cannot wait for it, and a low threshold asks for the weakest matches."""
        config, thresholds = self.checkpoint.config.screening, stages.whether.thresholds
        wants_weak = thresholds.found < thresholds.possible
        if not (config and isinstance(footage, FileFootage)) or request.is_live or wants_weak:
            return None
        tracked = [self._tracked(x) for answer in stages.answers for x in answer.alternatives]
        detector = self.index.models.detector
        return Screening(
            tracked, detector, self.index.nouns, config, request.zones, footage.size_px
        )

    def _example_stages(
        self,
        footage: Footage,
        queries: Queries,
        request: Request,
        listener: Listener,
        faults: Faults,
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
        # An example matches a subject's whole stay, whatever the words say.
        tracked = [
            query._replace(steps=(), denied_steps=(), goal=None) for query in chain(*queries)
        ]
        crops = self._crops(footage, request, listener)
        return self._stages(footage, queries, tracked, request, scorers, whether, crops, faults)

    def _stages(
        self,
        footage: Footage,
        queries: Queries,
        tracked: Sequence[Query],  # what the first pass looks for, for each alternative
        request: Request,
        scorers: Sequence[Scorer],
        whether: Decider,
        crops: CropCache,
        faults: Faults,
    ) -> Stages:
        config, fps = self.checkpoint.config, self.index.config.fps
        detector, references = self.index.models.detector, self.checkpoint.references
        proposers = [
            NounProposer(detector, query.embeddings.detector[[NOUN, SUBJECT]])
            if query.is_unlisted and not request.examples
            else None
            for query in tracked
        ]
        goals = [query.goal for query in tracked]
        who = TrackScorer(scorers, proposers, goals, detector, references, fps, config.scoring)
        sampled_fps, thresholds = footage.sampling(fps), whether.thresholds
        is_prompt = request.is_live or not isinstance(footage, FileFootage)
        stays = [
            self._stay_builder(query, request, Pace(fps, sampled_fps), thresholds, is_prompt)
            for query in tracked
        ]
        finder = EventFinder(footage, sampled_fps, crops, self.checkpoint.steps, request.zones)
        when = When(tracked, finder, thresholds.keep, is_prompt, faults)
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
        goes_back = whether.has_verifier or any(query.steps for query in tracked)
        return Stages(
            self.index, who, stays, when, whether, answers, crops if goes_back else None, faults
        )

    def _stay_builder(
        self, query: Query, request: Request, pace: Pace, thresholds: Thresholds, is_prompt: bool
    ) -> TubeBuilder:
        config, phrases = self.checkpoint.config, query.phrases
        is_about_who = (phrases.is_description or phrases.is_told_by_steps) and not request.examples
        sought = (query, *query.denied_steps) if query.steps else ()
        # Whether a subject never does something is known only when its stay is over.
        has_events = any(step.phrases.step for step in query.steps) and not query.denied_steps
        return TubeBuilder(
            pace,
            thresholds,
            PlattScaling(*(config.like if request.examples else config).calibration),
            EVERYWHERE if query.steps else request.zones,  # who enters a zone was outside it
            config.description_peak_share if is_about_who else PEAK_SHARE,
            follows_changes=any(one.phrases.is_told_by_steps for one in sought),
            reports_ongoing=is_prompt and has_events,
        )

    def _decider(
        self,
        footage: Footage,
        queries: Sequence[Query],
        request: Request,
        crops: CropCache,
        listener: Listener,
        faults: Faults,
    ) -> Decider:
        config = self.checkpoint.config
        if not config.verification:
            threshold = config.threshold if request.threshold is None else request.threshold
            return NoVerification(threshold, config.possible_from)
        verifier, fps = self.load_verifier(), footage.sampling(self.index.config.fps)
        shared = None if self.is_thorough else SharedVerdicts(config.max_subject_distance)
        verification = Verification(
            footage, fps, crops, verifier, self.index.models.detector, shared
        )
        ranker = Ranker(config.verification.calibration, config.threshold, request)
        limit = math.inf if self.is_thorough else MAX_CANDIDATES
        if request.is_live:
            return LiveVerification(queries, verification, ranker, limit, faults)
        return FinalVerification(
            queries, verification, ranker, limit, faults, listener.on_candidate
        )

    def _crops(self, footage: Footage, request: Request, listener: Listener) -> CropCache:
        index = self.index

        @cache
        def cache_for(model_name: str | None) -> ArrayCache:
            if not (index.cache and model_name and isinstance(footage, FileFootage)):
                return ArrayCache(None, "")
            picture = footage.sha256, footage.info.track, MAX_FRAME_SIDE_PX
            crop = index.config.appearance_px, index.config.appearance_positions
            return ArrayCache(
                index.cache, f"crops {_CROPS_VERSION} {picture} {crop} {model_name}", footage.sha256
            )

        on_progress = NO_LISTENER.on_verifying if request.is_live else listener.on_verifying
        frames = frame_source(footage, footage.sampling(index.config.fps))
        is_batched = index.runtime.gpu is not None
        return CropCache(index.models.appearance, frames, cache_for, on_progress, is_batched)

    def _describe(self, example: Example, listener: Listener) -> list[Descriptor]:
        if example not in self._examples:
            described = (describe_example(x, self.index, self.embedder) for x in example.images)
            if not (subjects := [*filter(None, described)]):
                raise ArtstvgError(
                    f"{example.name}: no one and nothing can be made out in this picture"
                )
            self._examples[example] = [descriptor for descriptor, _ in subjects]
            if not example.images[0].box:
                listener.on_note(f"{example.name}: its main subject is {subjects[0][1]}")
        return self._examples[example]
