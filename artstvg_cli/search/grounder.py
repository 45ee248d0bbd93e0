"""The default model, loaded. It embeds queries and examples, and runs the pipeline."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from artstvg_cli.core.listener import NO_LISTENER, Listener
from artstvg_cli.core.nouns import CATEGORY_OF
from artstvg_cli.core.request import ActionExample, Example, Request
from artstvg_cli.core.results import QueryResult, Tube
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.index.store import Index
from artstvg_cli.models.adapter import load_image_towers
from artstvg_cli.models.vlm import VlmVerifier
from artstvg_cli.query.embedding import Query, TextEmbedder
from artstvg_cli.query.english import with_article
from artstvg_cli.search import pipeline
from artstvg_cli.search.faults import Faults
from artstvg_cli.search.imitation import Movement, describe_action, imitating
from artstvg_cli.search.who.example import ExampleSubject, describe_example
from artstvg_cli.search.wiring import Models, Queries, stages_for
from artstvg_cli.steps.kind import ClipView
from artstvg_cli.video import FileFootage, Recording

# Between them they use each list of other kinds, and all of the reader's tables.
_COMMON_QUERIES = "a man falls", "two cars stop", "a dog"


@dataclass
class OpenGrounder:
    models: Models
    embedder: TextEmbedder
    _queries: dict[str, list[Query]] = field(default_factory=dict, init=False)
    _rough_queries: dict[str, list[Query]] = field(default_factory=dict, init=False)
    _examples: dict[Example, list[ExampleSubject]] = field(default_factory=dict, init=False)
    _movements: dict[tuple[ActionExample, ClipView | None], Movement] = field(
        default_factory=dict, init=False
    )

    @property
    def index(self) -> Index:
        return self.models.index

    def prepare(self, texts: Iterable[str], faults: Faults | None = None) -> None:
        """A query that cannot be read or embedded is left out, and fails when it is searched."""
        faults = Faults(is_tolerant=True) if faults is None else faults
        if new := sorted(set(texts) - self._queries.keys()):
            embedded = faults.run_batch(self.embedder.queries, new, str, list[Query]())
            self._queries.update(pair for pair in zip(new, embedded, strict=True) if pair[1])

    def answer(
        self, recording: Recording, request: Request, listener: Listener
    ) -> list[list[QueryResult]]:
        self.prepare(request.queries, faults := Faults(is_tolerant=True))
        errors = dict(faults.errors)
        sound = tuple(text for text in request.queries if text not in errors)
        if errors and not sound:
            raise ArtstvgError(
                'the search for "{}" failed ({})'.format(*next(iter(errors.items())))
            )
        prepared, asked = [self._queries[text] for text in sound], replace(request, queries=sound)
        stages = self._stages(recording, prepared, asked, listener, faults)
        results = pipeline.search(recording, stages, listener)
        for number, (text, name) in enumerate(zip(request.queries, request.names, strict=False)):
            if text in errors:
                results.insert(
                    number, [QueryResult(name, (), error=errors[text])] * len(recording.files)
                )
        return results

    def evidence(self, recording: Recording, request: Request) -> float | None:
        """See `pipeline.best_sighting`. A query that fails is left to the search itself."""
        self.prepare(request.queries)
        sound = tuple(text for text in request.queries if text in self._queries)
        if not sound or request.examples or request.actions:
            return None
        prepared, asked = [self._queries[text] for text in sound], replace(request, queries=sound)
        stages = self._stages(recording, prepared, asked, NO_LISTENER, Faults(is_tolerant=True))
        best = pipeline.best_sighting(recording, stages)
        return best[0] if best else None

    # These two guess at an indexed video's candidates, before a new query is wholly embedded.

    def best_sighting(
        self, footage: FileFootage, request: Request
    ) -> tuple[float, Tube | None] | None:
        recording = Recording(footage)
        return pipeline.best_sighting(
            recording, self._rough_stages(recording, request, NO_LISTENER)
        )

    def preview(self, footage: FileFootage, request: Request, listener: Listener) -> None:
        recording = Recording(footage)
        pipeline.preview(recording, self._rough_stages(recording, request, listener), listener)

    def warm_up(self) -> None:
        """Load every model now, and embed the phrases that most queries share."""
        self.prepare(_COMMON_QUERIES)
        load_image_towers(self.index.models)
        for model in self.index.models:
            _ = [*model.embed_text(_COMMON_QUERIES[:1])]  # cached phrases leave its tower unloaded
        has_verifier = self.models.checkpoint.config.verification
        if has_verifier and isinstance(verifier := self.models.load_verifier(), VlmVerifier):
            verifier.load()

    def _rough_stages(
        self, recording: Recording, request: Request, listener: Listener
    ) -> pipeline.Stages:
        for text in {*request.queries} - self._rough_queries.keys():
            (self._rough_queries[text],) = self.embedder.queries([text], is_rough=True)
        rough = [self._rough_queries[text] for text in request.queries]
        return self._stages(recording, rough, request, listener, Faults(is_tolerant=True))

    def _stages(
        self,
        recording: Recording,
        embedded: Queries,
        request: Request,
        listener: Listener,
        faults: Faults,
    ) -> pipeline.Stages:
        if request.actions:
            embedded = self._imitating(embedded, request.actions)
        named = zip(embedded, request.names, strict=False)
        queries = [[x._replace(text=name) for x in alternatives] for alternatives, name in named]
        for query, *_ in queries:  # now, before hours are spent on a typo
            for warning in query.warnings:
                listener.on_warning(query.text, warning)
        examples = [x for example in request.examples for x in self._describe(example, listener)]
        queries = queries or [[Query.wordless(request.names[0])]]
        return stages_for(self.models, recording, queries, request, listener, faults, examples)

    def _imitating(self, queries: Queries, actions: Sequence[ActionExample]) -> Queries:
        """With no sentence, it may be anyone of the kind that the first example shows."""

        def describe(example: ActionExample, view: ClipView | None) -> Movement:
            if (example, view) not in self._movements:
                self._movements[example, view] = describe_action(example, self.models, view)
            return self._movements[example, view]

        first = describe(actions[0], None)
        movements = [first, *(describe(example, first.view) for example in actions[1:])]
        self.prepare([anyone := with_article(CATEGORY_OF[first.kind])], Faults())
        (partner,) = self._queries[anyone]
        return [[imitating(x, movements, partner) for x in some] for some in queries or [[partner]]]

    def _describe(self, example: Example, listener: Listener) -> list[ExampleSubject]:
        if example not in self._examples:
            described = (describe_example(x, self.index, self.embedder) for x in example.images)
            if not (subjects := [*filter(None, described)]):
                raise ArtstvgError(
                    f"{example.name}: no one and nothing can be made out in this picture"
                )
            self._examples[example] = subjects
            if not example.images[0].box:
                listener.on_note(f"{example.name}: its main subject is {subjects[0].text}")
        return self._examples[example]
