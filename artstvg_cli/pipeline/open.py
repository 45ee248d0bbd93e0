"""The `open` preset on a video: tracks, scored for each query, and cut into tubes."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing

import torch

from artstvg_cli.features import FeatureSource
from artstvg_cli.model.checkpoint import Model
from artstvg_cli.model.config import Quality
from artstvg_cli.model.device import Runtime
from artstvg_cli.model.encoders.evidence import Scene
from artstvg_cli.model.encoders.text import Query, embed_queries
from artstvg_cli.model.encoders.window import Window
from artstvg_cli.model.step import StreamState
from artstvg_cli.pipeline.grounder import Grounder, Listener
from artstvg_cli.queries import Search
from artstvg_cli.results import QueryResult, Tube
from artstvg_cli.tubes import Calibration, FrameScores, TubeBuilder
from artstvg_cli.video import Footage

Hits = list[tuple[int, Tube]]  # each with the number of its query


class OpenGrounder(Grounder):
    def __init__(self, model: Model, runtime: Runtime, use_cache: bool, quality: Quality) -> None:
        self.model, self.runtime = model, runtime
        config = model.config.encoder.at(quality)
        self.features = FeatureSource(config, model.references, runtime, use_cache)
        self._queries: dict[str, Query] = {}

    def prepare(self, queries: Iterable[str]) -> None:
        """Embed queries ahead of time, so that the text models load once for many videos."""
        if new := sorted(set(queries) - self._queries.keys()):
            embedded = embed_queries(self.model.config.encoder, new, self.runtime)
            self._queries.update(zip(new, embedded, strict=True))

    def _answer(self, footage: Footage, search: Search, listener: Listener) -> list[QueryResult]:
        def announce(hits: Hits) -> None:
            for number, tube in hits:
                listener.on_hit(search.queries[number], tube)

        self.prepare(search.queries)
        decoding = Decoding(
            self.model, [self._queries[q] for q in search.queries], search.threshold
        )
        with closing(self.features.windows(footage)) as windows:
            for window in windows:
                announce(decoding.add(window, footage.size_px))
                listener.on_progress(float(window.time_s[-1]))
        announce(decoding.end(footage.size_px, footage.end_s))
        return list(decoding.answers(search.queries))


class Decoding:
    """One stream through the decoders, once for each query, so no answer depends on another."""

    def __init__(
        self, model: Model, queries: Sequence[Query], threshold: float | None = None
    ) -> None:
        self.model, self.queries = model, queries
        threshold = model.config.threshold if threshold is None else threshold
        calibration = Calibration(*model.config.calibration)
        self._builders = [TubeBuilder(threshold, calibration, q.phrases.is_brief) for q in queries]
        self._states: list[StreamState | None] = [None] * len(queries)

    @torch.inference_mode()
    def add(self, window: Window, size_px: tuple[int, int]) -> Hits:
        scene, hits = Scene(window, self.model.references), Hits()
        tracking = [x.numpy() for x in (window.time_s, window.after_cut, window.track, window.seen)]
        for n, query in enumerate(self.queries):
            guess, self._states[n] = self.model.network.step(scene.evidence(query), self._states[n])
            by_frame = [x.transpose(0, 1).numpy() for x in (guess.box, guess.timing)]
            scores = FrameScores._make(tracking + by_frame)
            hits += ((n, tube) for tube in self._builders[n].add(scores, size_px))
        return hits

    def end(self, size_px: tuple[int, int], end_s: float) -> Hits:
        return [(n, tube) for n, b in enumerate(self._builders) for tube in b.end(size_px, end_s)]

    def answers(self, texts: Sequence[str]) -> Iterator[QueryResult]:
        return map(TubeBuilder.answer, self._builders, texts)
