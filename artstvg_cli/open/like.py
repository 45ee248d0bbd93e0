"""Search by example: the first pass, scored by likeness to pictures instead of to a sentence."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray

from artstvg_cli.cascade.step import StreamState
from artstvg_cli.grounder import Listener
from artstvg_cli.open.answers import Answers
from artstvg_cli.open.checkpoint import Model
from artstvg_cli.open.query.embedding import Query
from artstvg_cli.open.scoring.features import evidence
from artstvg_cli.open.scoring.scene import Scene
from artstvg_cli.open.spans.builder import FrameScores, TubeBuilder
from artstvg_cli.open.spans.calibration import Calibration
from artstvg_cli.open.spans.subjects import Sighting, sightings_in
from artstvg_cli.open.tracks.index import Index
from artstvg_cli.open.tracks.window import Window
from artstvg_cli.pace import Pace
from artstvg_cli.queries import Search
from artstvg_cli.results import QueryResult
from artstvg_cli.sampled import Array, logit, sigmoid
from artstvg_cli.video import Extent, Footage


@torch.inference_mode()
def search_like(
    model: Model,
    index: Index,
    footage: Footage,
    examples: Sequence[Sighting],
    queries: Sequence[Query],
    asked: Search,
    listener: Listener,
) -> tuple[list[QueryResult], Extent]:
    """A query with words narrows the search: it lowers the frames that it would not find itself."""
    config, like, scoring = model.config, model.config.like, model.config.scoring
    bounds = replace(config, threshold=like.threshold, possible_from=like.possible_from)
    answers = Answers(bounds, queries, asked.threshold, None, listener)
    pace = Pace(config.tracks.pace, index.config.fps, footage.sampling(index.config.fps))
    scale = answers.threshold, Calibration(*like.calibration)
    builders = [TubeBuilder(config.spans, pace, *scale, zones=asked.zones) for _ in queries]
    memories: list[StreamState | None] = [None] * len(queries)
    enough = Calibration(*config.calibration).raw(config.possible_from)

    with closing(index.read(footage)) as reading:
        for window in reading:
            seen = _all_of(window)
            distance = np.min([seen.distance(one, like.weights) for one in examples], 0)  # [T, H]
            likeness = sigmoid((like.even_distance - distance) / like.distance_per_logit)
            sightings, scene = sightings_in(window), None
            if asked.queries:
                scene = Scene(window, model.references, pace.fps, scoring.scene, scoring.relations)
            for n, (query, builder) in enumerate(zip(queries, builders, strict=True)):
                fit: Array | float = 1.0
                if scene is not None:
                    features = evidence(scene, query, scoring)
                    guess, memories[n] = model.network.step(features, memories[n])
                    fit = (guess.timing[..., 2].T.sigmoid().numpy() / enough).clip(max=1)
                spans = builder.add(_by_frame(window, likeness * fit, sightings), footage.size_px)
                answers.add(n, spans, builder, footage.size_px)
            listener.on_progress(float(window.time_s[-1]))
    for n, builder in enumerate(builders):
        answers.add(n, builder.end(footage.size_px, reading.extent.end_s), builder, footage.size_px)
    return answers.finish(builders, footage.size_px), reading.extent


def _all_of(window: Window) -> Sighting:
    """With leading dimensions [T, H]."""
    appearance = F.pad(window.appearance, (0, 0, 0, 1))[window.appearance_row]  # row -1 is zeros
    return Sighting(*(x.float().numpy() for x in (window.embedding, window.colours, appearance)))


def _by_frame(window: Window, probability: Array, sightings: NDArray[np.object_]) -> FrameScores:
    tracking = window.time_s, window.after_cut, window.track, window.seen, window.box
    timing = np.pad(logit(probability)[..., None], ((0, 0), (0, 0), (2, 0)))  # no start or end
    return FrameScores._make([*(x.numpy() for x in tracking), timing, sightings])
