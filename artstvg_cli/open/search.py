"""The default model's whole way: frames → tracks → scores → spans → answer."""

from collections.abc import Sequence
from contextlib import closing

import torch

from artstvg_cli.cascade.step import Prediction, StreamState
from artstvg_cli.grounder import SILENT, Listener
from artstvg_cli.open.checkpoint import Model
from artstvg_cli.open.query.embedding import Query
from artstvg_cli.open.scoring.features import evidence
from artstvg_cli.open.scoring.scene import Scene
from artstvg_cli.open.spans.builder import FrameScores, TubeBuilder
from artstvg_cli.open.spans.calibration import Calibration
from artstvg_cli.open.tracks.index import Index
from artstvg_cli.open.tracks.window import Window
from artstvg_cli.results import QueryResult
from artstvg_cli.video import Extent, Footage


@torch.inference_mode()
def search(
    model: Model,
    index: Index,
    footage: Footage,
    queries: Sequence[Query],
    threshold: float,
    listener: Listener = SILENT,
) -> tuple[list[QueryResult], Extent]:
    """One pass over the footage. Each query has its own state, so none depends on another."""
    config, fps = model.config, index.config.fps
    scoring, calibration = config.scoring, Calibration(*config.calibration)
    memories: list[StreamState | None] = [None] * len(queries)
    builders = [
        TubeBuilder(config.spans, fps, threshold, calibration, query.phrases.is_brief)
        for query in queries
    ]

    # Frames → tracks, a few seconds at a time. A detector proposes boxes, a tracker links them, and
    # crop models embed the most salient (tracks/encoder.py). No query is heard, so it is cached.
    with closing(index.read(footage)) as reading:
        for window in reading:
            scene = Scene(window, model.references, fps, scoring.scene, scoring.relations)
            for n, (query, builder) in enumerate(zip(queries, builders, strict=True)):
                # Tracks → scores. Named similarities and geometry give a training-free prior, and
                # ART-STVG's cascade corrects it, refines the box, and says where an event ends.
                guess, memories[n] = model.network.step(
                    evidence(scene, query, scoring), memories[n]
                )
                # Scores → spans. A track is cut where its score falls, and mended where the tracker
                # broke it. A span comes out once no live track could continue or replace it.
                for hit in builder.add(_by_frame(window, guess), footage.size_px):
                    listener.on_hit(query.text, hit)
            listener.on_progress(float(window.time_s[-1]))

    # Spans → answer: those that reach the threshold, best first, or else the closest miss.
    answers = []
    for query, builder in zip(queries, builders, strict=True):
        for hit in builder.end(footage.size_px, reading.extent.end_s):
            listener.on_hit(query.text, hit)
        answers.append(builder.answer(query.text))
    return answers, reading.extent


def _by_frame(window: Window, guess: Prediction) -> FrameScores:
    tracking = window.time_s, window.after_cut, window.track, window.seen
    decoded = guess.box.transpose(0, 1), guess.timing.transpose(0, 1)
    return FrameScores._make(x.numpy() for x in (*tracking, *decoded))
