"""The default model's whole way, from a video to its answers.

    video    -> index (tracks; cached) -+
    sentence -> query ------------------+-> who -> when -> whether -> answers

The video passes through the stages one window at a time, so memory does not grow with its length.
Each stage takes the values of the one before and returns its own; none calls back. Index, who and
when are together called the first pass. `grounder.py` chooses the stages for a request.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import torch

from artstvg_cli.core.listener import Listener
from artstvg_cli.core.results import QueryResult
from artstvg_cli.index.store import Index
from artstvg_cli.search.answers import AnswerBuilder
from artstvg_cli.search.values import Decision
from artstvg_cli.search.when.builder import TubeBuilder
from artstvg_cli.search.whether.deciders import Decider
from artstvg_cli.search.who.track_scorer import TrackScorer
from artstvg_cli.video import Coverage, Footage, Frame


@dataclass(frozen=True)
class Stages:
    """One search's stages. Each query has its own state, so that none depends on another."""

    index: Index
    who: TrackScorer
    when: Sequence[TubeBuilder]  # one for each query
    whether: Decider
    answers: Sequence[AnswerBuilder]  # one for each query


@torch.inference_mode()
def search(
    footage: Footage, stages: Stages, listener: Listener
) -> tuple[list[QueryResult], Coverage]:
    who, when, whether, answers = stages.who, stages.when, stages.whether, stages.answers

    def on_frame(frame: Frame, is_idle: bool) -> None:
        if is_idle:  # this may last for hours, in which no window comes
            listener.on_progress(frame.time_s)
        else:
            whether.keep(frame)

    def add_to_answers(decisions: Sequence[Decision]) -> None:
        for answer, decision in zip(answers, decisions, strict=True):
            for hit in answer.add(decision):
                listener.on_hit(answer.query.text, hit)

    # Index: a detector proposes boxes, a tracker links them, and their crops are embedded.
    with closing(stages.index.read(footage, on_frame)) as windows:
        for window in windows:
            # Who: similarities and geometry give each box a prior, which the cascade corrects.
            scores = who.score(window, [builder.floor for builder in when])
            # When: a track is cut where its score falls, and joined where the tracker broke it.
            shortlists = [
                builder.add(of_query, footage.size_px, bool(window.is_idle))
                for builder, of_query in zip(when, scores, strict=True)
            ]
            # Whether: the candidates are decided now, or wait to be verified at the end.
            add_to_answers(whether.add(shortlists))
            listener.on_progress(float(window.time_s[-1]))

    shortlists = [builder.finish(footage.size_px, windows.coverage.end_s) for builder in when]
    add_to_answers(whether.finish(shortlists))
    results = [
        answer.finish(builder.timeline()) for answer, builder in zip(answers, when, strict=True)
    ]
    return results, windows.coverage
