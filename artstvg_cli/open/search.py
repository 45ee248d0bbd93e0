"""The default model's whole way: frames → tracks → scores → spans → second look → answer."""

import math
from collections.abc import Sequence
from contextlib import closing

import numpy as np
import torch
from numpy.typing import NDArray

from artstvg_cli.cascade.step import Prediction, StreamState
from artstvg_cli.grounder import SILENT, Listener
from artstvg_cli.open.answers import Answers
from artstvg_cli.open.checkpoint import Model
from artstvg_cli.open.config import ModelConfig
from artstvg_cli.open.look.frames import Buffer
from artstvg_cli.open.look.second_look import SecondLook
from artstvg_cli.open.query.embedding import Query
from artstvg_cli.open.scoring.features import evidence
from artstvg_cli.open.scoring.scene import Scene
from artstvg_cli.open.spans.builder import FrameScores, TubeBuilder
from artstvg_cli.open.spans.calibration import Calibration
from artstvg_cli.open.spans.subjects import sightings_in
from artstvg_cli.open.tracks.index import Index
from artstvg_cli.open.tracks.window import Window
from artstvg_cli.pace import Pace
from artstvg_cli.results import QueryResult
from artstvg_cli.video import Extent, Footage
from artstvg_cli.zones import EVERYWHERE, Zones


@torch.inference_mode()
def search(
    model: Model,
    index: Index,
    footage: Footage,
    queries: Sequence[Query],
    threshold: float | None = None,
    look: SecondLook | None = None,
    listener: Listener = SILENT,
    zones: Zones = EVERYWHERE,
) -> tuple[list[QueryResult], Extent]:
    """Each query has its own state, so none depends on another."""
    config, fps, scoring = model.config, index.config.fps, model.config.scoring
    answers = Answers(config, queries, threshold, look, listener)
    pace = Pace(config.tracks.pace, fps, footage.sampling(fps))
    builders = [_builder(config, pace, answers.first_threshold, q, look, zones) for q in queries]
    memories: list[StreamState | None] = [None] * len(queries)
    buffer = look.examiner.recall if look and isinstance(look.examiner.recall, Buffer) else None

    # Frames → tracks, a few seconds at a time. A detector proposes boxes, a tracker links them, and
    # crop models embed the most salient (tracks/encoder.py). No query is heard, so it is cached.
    with closing(index.read(footage, buffer.add if buffer else None)) as reading:
        for window in reading:
            scene = Scene(window, model.references, fps, scoring.scene, scoring.relations)
            sightings = sightings_in(window)
            for n, (query, builder) in enumerate(zip(queries, builders, strict=True)):
                # Tracks → scores. Named similarities and geometry give a training-free prior, and
                # ART-STVG's cascade corrects it, refines the box, and says where an event ends.
                features = evidence(scene, query, scoring)
                guess, memories[n] = model.network.step(features, memories[n])
                # Scores → spans. A track is cut where its score falls, and mended where the tracker
                # broke it. A span comes out once no live track could continue or replace it.
                spans = builder.add(_by_frame(window, guess, sightings), footage.size_px)
                answers.add(n, spans, builder, footage.size_px)
            if buffer:  # a stream cannot be read again, so its best candidates' frames are kept
                buffer.keep(float(window.time_s[-1]), answers.frames_wanted_s(builders))
            listener.on_progress(float(window.time_s[-1]))
    for n, builder in enumerate(builders):
        answers.add(n, builder.end(footage.size_px, reading.extent.end_s), builder, footage.size_px)

    # Spans → answer. A query's best few get a second look (look/examiner.py): many more crops say
    # when the action is, and a vision-language model says whether it is what was asked. Those
    # that look alike get one subject's number (spans/subjects.py).
    return answers.finish(builders, footage.size_px), reading.extent


def _builder(
    config: ModelConfig,
    pace: Pace,
    threshold: float,
    query: Query,
    look: SecondLook | None,
    zones: Zones,
) -> TubeBuilder:
    """The second look places an action better, in any stay that its views can cover."""
    from_s = look.config.examine.when.max_stay_s if look else 0.0
    narrow_from_s = from_s if query.phrases.is_brief else math.inf
    return TubeBuilder(
        config.spans, pace, threshold, Calibration(*config.calibration), narrow_from_s, zones
    )


def _by_frame(window: Window, guess: Prediction, sightings: NDArray[np.object_]) -> FrameScores:
    tracking = window.time_s, window.after_cut, window.track, window.seen
    decoded = guess.box.transpose(0, 1), guess.timing.transpose(0, 1)
    return FrameScores._make([*(x.numpy() for x in (*tracking, *decoded)), sightings])
