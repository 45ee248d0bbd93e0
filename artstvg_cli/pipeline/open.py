"""The `open` preset on a video: tracks, scored for each query, and cut into tubes."""

from collections.abc import Iterable, Sequence
from contextlib import closing

import torch

from artstvg_cli.features import Coverage, FeatureSource
from artstvg_cli.model.checkpoint import Model
from artstvg_cli.model.device import Runtime
from artstvg_cli.model.encoders.evidence import Scene
from artstvg_cli.model.encoders.text import Query, embed_queries
from artstvg_cli.model.encoders.window import Window
from artstvg_cli.model.step import StreamState
from artstvg_cli.pipeline import OnProgress
from artstvg_cli.results import Result, Video
from artstvg_cli.tubes import Calibration, FrameScores, TubeBuilder
from artstvg_cli.video import VideoInfo


class OpenGrounder:
    def __init__(self, model: Model, runtime: Runtime, use_cache: bool) -> None:
        self.model = model
        self._features = FeatureSource(
            self.model.config.encoder, self.model.references, runtime, use_cache
        )
        self._queries: dict[str, Query] = {}

    def prepare(self, queries: Iterable[str]) -> None:
        """Embed queries ahead of time, so that the text models load once for many videos."""
        if new := sorted(set(queries) - self._queries.keys()):
            self._queries.update(
                zip(new, embed_queries(self.model.config.encoder, new), strict=True)
            )

    def ground(
        self, info: VideoInfo, queries: Sequence[str], on_progress: OnProgress | None = None
    ) -> Result:
        self.prepare(queries)
        coverage = Coverage()
        with closing(self._features.windows(info, coverage)) as windows:
            builders = decode(self.model, windows, [self._queries[q] for q in queries], on_progress)
        size_px = info.width, info.height
        return Result(
            Video(str(info.path.absolute()), *size_px, round(coverage.end_s, 3)),
            "partial" if coverage.damage else "complete",
            tuple(
                b.finish(q, size_px, coverage.end_s) for q, b in zip(queries, builders, strict=True)
            ),
            coverage.damage,
        )


@torch.no_grad()
def decode(
    model: Model,
    windows: Iterable[Window],
    queries: Sequence[Query],
    on_progress: OnProgress | None = None,
) -> list[TubeBuilder]:
    """Stream windows through the decoders, once for each query, so no answer depends on another."""
    threshold, calibration = model.config.threshold, Calibration(*model.config.calibration)
    builders = [TubeBuilder(threshold, calibration, query.phrases.is_brief) for query in queries]
    states: list[StreamState | None] = [None] * len(queries)
    for window in windows:
        scene = Scene(window, model.references)
        tracking = [x.numpy() for x in (window.time_s, window.after_cut, window.track, window.seen)]
        for index, query in enumerate(queries):
            prediction, states[index] = model.network.step(scene.evidence(query), states[index])
            by_frame = [x.transpose(0, 1).numpy() for x in (prediction.box, prediction.timing)]
            builders[index].add(FrameScores._make(tracking + by_frame))
        if on_progress:
            on_progress(float(window.time_s[-1]))
    return builders
