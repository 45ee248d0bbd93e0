"""The default model, loaded: what lasts from one video to the next."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from artstvg_cli.errors import UsageError
from artstvg_cli.grounder import Grounder, Listener
from artstvg_cli.open.checkpoint import Model
from artstvg_cli.open.like import search_like
from artstvg_cli.open.look.examiner import Examiner
from artstvg_cli.open.look.example import describe
from artstvg_cli.open.look.eyes import Eyes
from artstvg_cli.open.look.frames import Buffer, FileRecall, Recall
from artstvg_cli.open.look.second_look import SecondLook, SecondLookConfig
from artstvg_cli.open.look.verdicts import Inquiries
from artstvg_cli.open.look.verifier import Verifier
from artstvg_cli.open.query.embedding import Query, embed_queries
from artstvg_cli.open.search import search
from artstvg_cli.open.spans.subjects import Sighting
from artstvg_cli.open.tracks.index import Index
from artstvg_cli.queries import Example, Quality, Search
from artstvg_cli.results import QueryResult
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.runtime.hub import announce_downloads
from artstvg_cli.runtime.notes import Notes
from artstvg_cli.sampled import frames_in
from artstvg_cli.video import Extent, FileFootage, Footage

_MAX_BUFFERED_FPS = 30.0  # `--fps all` asks for far more frames than a stream has


class OpenGrounder(Grounder):
    def __init__(
        self,
        model: Model,
        runtime: Runtime,
        use_cache: bool,
        quality: Quality,
        verifier: str | None = None,
    ) -> None:
        """`verifier` names another than the model's own, or is "none"."""
        self.model, self.runtime, self.quality = model, runtime, quality
        self._verifier_name, self.look = verifier, model.config.second_look
        if verifier == "none" or (quality == "fast" and not verifier):
            self.look = None
        elif verifier:
            self.look = self.look or SecondLookConfig()
        announce_downloads(
            replace(model.config, second_look=None if verifier else self.look).backbones
        )
        config, nouns = model.config.at(quality), model.references.for_detector
        self.index = Index(config.encoder, config.tracks, nouns, runtime, use_cache)
        self._queries: dict[str, Query] = {}
        self._examples: dict[Example, list[Sighting]] = {}

    def prepare(self, queries: Iterable[str]) -> None:
        """Embed queries ahead of time, so that the text models load once for many videos."""
        if new := sorted(set(queries) - self._queries.keys()):
            embedded = embed_queries(
                self.model.config.encoder, new, self.runtime, self.index.use_cache
            )
            self._queries.update(zip(new, embedded, strict=True))

    def _answer(
        self, footage: Footage, asked: Search, listener: Listener
    ) -> tuple[list[QueryResult], Extent]:
        self.prepare(asked.queries)
        queries = [self._queries[text] for text in asked.queries]
        names = zip(queries, asked.names, strict=False)
        queries = [query._replace(text=name) for query, name in names]
        for query in queries:  # before hours are spent on a typo
            for warning in query.claims.warnings:
                listener.on_warning(query.text, warning)
        if asked.examples:
            return self._like(footage, queries, asked, listener)
        look = self._second_look(footage, asked)
        return search(
            self.model, self.index, footage, queries, asked.threshold, look, listener, asked.zones
        )

    def _like(
        self, footage: Footage, queries: list[Query], asked: Search, listener: Listener
    ) -> tuple[list[QueryResult], Extent]:
        if self._verifier_name not in (None, "none"):
            raise UsageError("a search by example has no second look, and so takes no verifier")
        for example in asked.examples:
            if example not in self._examples:
                seen = [
                    describe(view, self.index, self.model.config.like) for view in example.views
                ]
                self._examples[example] = [sighting for sighting, _ in seen]
                if not example.views[0].box:
                    listener.on_note(f"{example.name}: its main subject is {seen[0][1]}")
        sightings = [one for example in asked.examples for one in self._examples[example]]
        queries = queries or [Query.wordless(asked.names[0])]
        return search_like(self.model, self.index, footage, sightings, queries, asked, listener)

    @cached_property
    def _verifier(self) -> Verifier:
        assert self.look
        return Verifier(self.look.verifier, self.runtime, self._verifier_name)

    def _second_look(self, footage: Footage, asked: Search) -> SecondLook | None:
        if not (config := self.look):
            return None
        fps, model = footage.sampling(self.index.config.fps), self.model.config
        recall: Recall = Buffer(frames_in(config.buffer_s, min(fps, _MAX_BUFFERED_FPS)))
        scope = None
        if isinstance(footage, FileFootage):
            recall = FileRecall(footage.info, fps, config.examine.max_side_px)
            # What a verifier's name stands for may change.
            if self.index.use_cache and not self._verifier_name:
                scope = f"{self.index.key(footage)} {config.verifier} {config.examine.max_side_px}"
        eyes = Eyes(lambda: self.index.appearance, self._verifier, recall, Notes(scope))
        saves_time = self.quality != "best"
        inquiries = Inquiries(model.spans.subjects, config.examine.same_view_cosine)
        examiner = Examiner(config.examine, eyes, fps, inquiries if saves_time else None)
        return SecondLook(config, examiner, model.threshold, saves_time, asked.threshold, asked.top)
