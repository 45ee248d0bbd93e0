"""The default model's whole way: frames → tracks → scores → spans → second look → answer."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing

import torch

from artstvg_cli.grounder import SILENT, Listener
from artstvg_cli.open.answers import Answers
from artstvg_cli.open.checkpoint import Model
from artstvg_cli.open.look.frames import Buffer
from artstvg_cli.open.look.second_look import SecondLook
from artstvg_cli.open.query.embedding import Query
from artstvg_cli.open.scoring.scene import Scene
from artstvg_cli.open.scoring.scorer import Scorer, Scores
from artstvg_cli.open.spans.builder import FrameScores, TubeBuilder
from artstvg_cli.open.spans.calibration import Calibration
from artstvg_cli.open.spans.subjects import sightings_in
from artstvg_cli.open.tracks.index import Index
from artstvg_cli.pace import Pace
from artstvg_cli.results import QueryResult
from artstvg_cli.video import Extent, Footage, Frame
from artstvg_cli.zones import EVERYWHERE, Zones

Scoring = Callable[[Scene, float], Scores]  # told the probability under which no track matters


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
    scorers: Sequence[Scoring] = (),
) -> tuple[list[QueryResult], Extent]:
    """Each query has its own state, so none depends on another. `scorers` replace the model's."""
    config, fps, scoring = model.config, index.config.fps, model.config.scoring
    answers = Answers(config, queries, threshold, look, listener)
    pace = Pace(config.tracks.pace, fps, footage.sampling(fps))
    scorers = scorers or [Scorer(model.network, query, scoring) for query in queries]
    scale = config.spans, pace, answers.first_threshold, Calibration(*config.calibration)
    builders = [
        TubeBuilder(*scale, _narrow_from_s(query, look), zones, answers.keep_from)
        for query in queries
    ]
    recall = look.examiner.eyes.recall if look else None
    buffer = recall if isinstance(recall, Buffer) else None

    def on_frame(frame: Frame, is_idle: bool) -> None:
        if is_idle:  # which may last for hours, with no window
            listener.on_progress(frame.time_s)
        elif buffer:
            buffer.add(frame)

    # Frames → tracks, a few seconds at a time. Unless the picture is idle, a detector proposes
    # boxes, a tracker links them, and crop models embed the most salient (tracks/encoder.py). No
    # query is heard, so it is cached.
    with closing(index.read(footage, on_frame)) as reading:
        for window in reading:
            scene = Scene(window, model.references, fps, scoring.scene, scoring.relations)
            tracked = [x.numpy() for x in (window.time_s, window.after_cut, window.track)]
            for n, (scorer, builder) in enumerate(zip(scorers, builders, strict=True)):
                # Tracks → scores. Named similarities and geometry give a training-free prior, and
                # ART-STVG's cascade corrects it, refines the box, and says where an event ends.
                counts, box, timing = (x.numpy() for x in scorer(scene, builder.floor))
                scores = FrameScores._make(
                    [*tracked, counts, box, timing, sightings_in(window, counts)]
                )
                # Scores → spans. A track is cut where its score falls, and mended where the tracker
                # broke it. A span comes out once no live track could continue or replace it.
                spans = builder.add(scores, footage.size_px, bool(window.is_idle))
                answers.add(n, spans, builder, footage.size_px, footage.is_behind)
                if look and buffer and not listener.is_live:  # a stream cannot be read again
                    for span in (*spans, *builder.misses[: look.config.candidates]):
                        buffer.hold(look.examiner.times_wanted(queries[n], span))
                listener.on_progress(float(window.time_s[-1]))
            if buffer:
                buffer.forget_old()
    for n, builder in enumerate(builders):
        spans = builder.end(footage.size_px, reading.extent.end_s)
        answers.add(n, spans, builder, footage.size_px, footage.is_behind)

    # Spans → answer. Those that could matter get a second look (look/examiner.py): many more crops
    # say when the action is, and a vision-language model says whether it is what was asked. Those
    # that look alike get one subject's number (spans/subjects.py).
    return answers.finish(builders, footage.size_px), reading.extent


def _narrow_from_s(query: Query, look: SecondLook | None) -> float:
    """The second look places an action better, in any stay that its views can cover."""
    if not query.phrases.is_brief:
        return math.inf
    return look.config.examine.when.max_stay_s if look else 0.0
