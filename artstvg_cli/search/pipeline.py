"""The default model's whole way, from a video to its answers.

    video    -> index (tracks; cached) -+
    sentence -> query ------------------+-> who -> when -> whether -> answers

The video passes through the stages one window at a time, so memory does not grow with its length.
Each stage takes the values of the one before and returns its own; none calls back. Index, who and
when are together called the first pass. `grounder.py` chooses the stages for a request.
"""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass

import torch

from artstvg_cli.core.listener import Listener
from artstvg_cli.core.results import QueryResult
from artstvg_cli.index.sightings import Sightings, SightingsBuilder
from artstvg_cli.index.store import Index
from artstvg_cli.search.answers import AnswerBuilder
from artstvg_cli.search.values import Decision
from artstvg_cli.search.when.builder import TubeBuilder
from artstvg_cli.search.whether.deciders import Decider
from artstvg_cli.search.who.screening import Screening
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
    screening: Screening | None = None


@torch.inference_mode()
def search(
    footage: Footage, stages: Stages, listener: Listener
) -> tuple[list[QueryResult], Coverage]:
    who, when, whether, answers = stages.who, stages.when, stages.whether, stages.answers

    # Screening: the table of tracks may show that an indexed video holds none of the subjects.
    screening, sightings = stages.screening, None
    if screening and (coverage := stages.index.sightings(footage, screening.add)):
        if all(screening.is_ruled_out):
            return [*_ruled_out(stages, footage, coverage).values()], coverage
    elif screening:
        sightings = SightingsBuilder()  # they are not in the table, so they are gathered below

    def screen(parts: Iterable[Sightings]) -> None:
        assert screening
        for part in parts:
            screening.add(part)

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
            if sightings:
                screen(sightings.add(window))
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

    if sightings:
        screen(sightings.finish())
    ruled_out = _ruled_out(stages, footage, coverage := windows.coverage)
    shortlists = [
        builder.finish(footage.size_px, coverage.end_s)._replace(is_ruled_out=n in ruled_out)
        for n, builder in enumerate(when)
    ]
    add_to_answers(whether.finish(shortlists))
    results = [
        ruled_out.get(n) or answer.finish(when[n].timeline()) for n, answer in enumerate(answers)
    ]
    return results, coverage


def _ruled_out(stages: Stages, footage: Footage, coverage: Coverage) -> dict[int, QueryResult]:
    """Return the answers of the queries that screening has ruled out, by their numbers."""
    if not (screening := stages.screening):
        return {}
    return {
        n: stages.answers[n].ruled_out(screening.nearest[n], footage, coverage.end_s)
        for n, is_ruled_out in enumerate(screening.is_ruled_out)
        if is_ruled_out
    }
