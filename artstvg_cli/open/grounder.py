"""The default model, loaded: what lasts from one video to the next."""

from collections.abc import Iterable

from artstvg_cli.grounder import Grounder, Listener
from artstvg_cli.open.checkpoint import Model
from artstvg_cli.open.query.embedding import Query, embed_queries
from artstvg_cli.open.search import search
from artstvg_cli.open.tracks.index import Index
from artstvg_cli.queries import Quality, Search
from artstvg_cli.results import QueryResult
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.video import Extent, Footage


class OpenGrounder(Grounder):
    def __init__(self, model: Model, runtime: Runtime, use_cache: bool, quality: Quality) -> None:
        self.model, self.runtime = model, runtime
        config, nouns = model.config.at(quality), model.references.for_detector
        self.index = Index(config.encoder, config.tracks, nouns, runtime, use_cache)
        self._queries: dict[str, Query] = {}

    def prepare(self, queries: Iterable[str]) -> None:
        """Embed queries ahead of time, so that the text models load once for many videos."""
        if new := sorted(set(queries) - self._queries.keys()):
            embedded = embed_queries(self.model.config.encoder, new, self.runtime)
            self._queries.update(zip(new, embedded, strict=True))

    def _answer(
        self, footage: Footage, asked: Search, listener: Listener
    ) -> tuple[list[QueryResult], Extent]:
        self.prepare(asked.queries)
        queries = [self._queries[text] for text in asked.queries]
        threshold = self.model.config.threshold if asked.threshold is None else asked.threshold
        return search(self.model, self.index, footage, queries, threshold, listener)
