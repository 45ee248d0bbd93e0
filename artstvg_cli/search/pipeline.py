"""The default model's whole way, from a video to its answers.

    video    -> index (tracks; cached) -+
    sentence -> plan -------------------+-> who -> stays -> when -> whether -> answers

The video passes through the stages one window at a time, so memory does not grow with its length.
Each stage takes the values of the one before and returns its own; none calls back. All that comes
before whether is called the first pass. `grounder.py` chooses the stages for a request.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TypeVar

import torch

from artstvg_cli.core.listener import Listener, OnCandidate
from artstvg_cli.core.results import QueryResult, Tube
from artstvg_cli.index.sightings import Sightings, SightingsBuilder
from artstvg_cli.index.store import Index
from artstvg_cli.index.window import Window
from artstvg_cli.search.answers import AnswerBuilder
from artstvg_cli.search.crops.cache import CropCache
from artstvg_cli.search.faults import Faults
from artstvg_cli.search.stays.builder import TubeBuilder
from artstvg_cli.search.values import Decision, Shortlist
from artstvg_cli.search.when.stage import When
from artstvg_cli.search.whether.deciders import Decider
from artstvg_cli.search.whether.ranking import MIN_FIRST_ROUND_SCORE
from artstvg_cli.search.who.screening import Screening
from artstvg_cli.search.who.track_scorer import TrackScorer
from artstvg_cli.video import Coverage, Footage, Frame

T = TypeVar("T")


@dataclass(frozen=True)
class Stages:
    """One search's stages. Each query has its own state, so that none depends on another."""

    index: Index
    who: TrackScorer
    stays: Sequence[TubeBuilder]  # one for each alternative of each query
    when: When
    whether: Decider
    answers: Sequence[AnswerBuilder]  # one for each query
    crops: CropCache | None  # if a stage will go back to the frames
    faults: Faults
    screening: Screening | None = None

    def each_alternative(self, work: Callable[[int], Shortlist]) -> list[Shortlist]:
        """Call `work` with each alternative's number. One whose query has failed has no stays."""
        texts = (query.text for answer in self.answers for query in answer.alternatives)
        nothing = Shortlist([], [])
        return [self.faults.run(text, partial(work, n), nothing) for n, text in enumerate(texts)]

    def by_query(self, by_alternative: Iterable[T]) -> Iterator[tuple[AnswerBuilder, list[T]]]:
        values = iter(by_alternative)
        return ((answer, [*islice(values, len(answer.alternatives))]) for answer in self.answers)


@torch.inference_mode()
def search(
    footage: Footage, stages: Stages, listener: Listener
) -> tuple[list[QueryResult], Coverage]:
    stays, when, whether, faults = stages.stays, stages.when, stages.whether, stages.faults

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
        elif stages.crops:
            stages.crops.frames.add(frame)

    def add_to_answers(decisions: Sequence[Decision]) -> None:
        for answer, its_decisions in stages.by_query(decisions):
            for hit in faults.run(
                answer.query.text, partial(answer.add, its_decisions), list[Tube]()
            ):
                listener.on_hit(answer.query.text, hit)
        if all(answer.query.text in faults for answer in stages.answers):
            footage.stop.set()  # or a camera would be read for ever, for nothing

    # Index: a detector proposes boxes, a tracker links them, and their crops are embedded.
    with closing(stages.index.read(footage, on_frame)) as windows:
        for window in windows:
            if sightings:
                screen(sightings.add(window))
            shortlists = _who_and_stays(window, footage, stages)
            _announce(shortlists, stages, listener.on_candidate)
            # When: each step is placed where the states along a stay change, and in order.
            shortlists = when.add(shortlists)
            # Whether: the candidates are decided now, or wait to be verified at the end.
            add_to_answers(whether.add(shortlists))
            if stages.crops:
                stages.crops.frames.forget_old()
            listener.on_progress(float(window.time_s[-1]))

    if stages.crops:
        stages.crops.shows_progress = True
    if sightings:
        screen(sightings.finish())
    ruled_out = _ruled_out(stages, footage, coverage := windows.coverage)
    shortlists = stages.each_alternative(lambda n: stays[n].finish(footage.size_px, coverage.end_s))
    if screening:
        pairs = zip(shortlists, screening.is_ruled_out, strict=True)
        shortlists = [shortlist._replace(is_ruled_out=is_out) for shortlist, is_out in pairs]
    _announce(shortlists, stages, listener.on_candidate, is_last=True)
    add_to_answers(whether.finish(when.finish(shortlists)))
    answers = enumerate(stages.by_query(stays))
    return [ruled_out.get(n) or _result(*pair, faults) for n, pair in answers], coverage


def _who_and_stays(window: Window, footage: Footage, stages: Stages) -> list[Shortlist]:
    scene = stages.who.scene(window)

    def shortlist(number: int) -> Shortlist:
        # Who: similarities and geometry give each box a prior, which the cascade corrects.
        scores = stages.who.score(number, scene, stages.stays[number].floor)
        # Stays: a track is cut where its score falls, and joined where the tracker broke it.
        return stages.stays[number].add(scores, footage.size_px, bool(window.is_idle))

    return stages.each_alternative(shortlist)


def _result(answer: AnswerBuilder, stays: Sequence[TubeBuilder], faults: Faults) -> QueryResult:
    text = answer.query.text
    result = faults.run(text, lambda: answer.finish([x.timeline() for x in stays]), None)
    return result or answer.failed(faults.errors[text])


@torch.inference_mode()
def best_sighting(footage: Footage, stages: Stages) -> tuple[float, Tube] | None:
    """Return the sighting in an indexed video that is most like a subject, and its evidence."""
    screening = stages.screening
    if not (screening and (coverage := stages.index.sightings(footage, screening.add))):
        return None
    tube = (nearest := max(screening.nearest)).tube(footage.size_px, coverage.end_s)
    return (nearest.evidence, tube) if tube and not all(screening.is_ruled_out) else None


@torch.inference_mode()
def preview(footage: Footage, stages: Stages, listener: Listener) -> None:
    """Announce the candidates of an indexed video. No frame is decoded, so this is quick."""
    screening = stages.screening
    if screening and stages.index.sightings(footage, screening.add) and all(screening.is_ruled_out):
        return
    with closing(stages.index.read(footage)) as windows:
        for window in windows:
            _announce(_who_and_stays(window, footage, stages), stages, listener.on_candidate)
            listener.on_progress(float(window.time_s[-1]))
    end_s = windows.coverage.end_s
    shortlists = stages.each_alternative(lambda n: stages.stays[n].finish(footage.size_px, end_s))
    _announce(shortlists, stages, listener.on_candidate, is_last=True)


def _announce(
    shortlists: Sequence[Shortlist], stages: Stages, tell: OnCandidate | None, is_last: bool = False
) -> None:
    """Tell of the stays that have ended. At the last, the best weak one may be verified too."""
    for number, shortlist in enumerate(shortlists):
        if not tell or shortlist.is_ruled_out:
            continue
        weak = [x for x in shortlist.weak[:1] if is_last and x.tube.score >= MIN_FIRST_ROUND_SCORE]
        for stay in (*shortlist.finished, *weak):
            if stages.when.finder.is_in_zones(stay.tube):
                tell((number, stay.key), [stay.tube])


def _ruled_out(stages: Stages, footage: Footage, coverage: Coverage) -> dict[int, QueryResult]:
    """Return the answers of the queries that screening has ruled out, by their numbers."""
    if not (screening := stages.screening):
        return {}
    screened = stages.by_query(zip(screening.is_ruled_out, screening.nearest, strict=True))
    return {
        n: answer.ruled_out(max(nearest for _, nearest in pairs), footage, coverage.end_s)
        for n, (answer, pairs) in enumerate(screened)
        if all(is_ruled_out for is_ruled_out, _ in pairs)
    }
