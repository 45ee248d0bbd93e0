"""The default model's whole way, from a recording to its answers.

    recording -> index (visits; no query) -+
    sentence  -> plan ---------------------+-> who -> when -> whether -> answers

The recording passes through the stages a few seconds at a time, so memory does not grow with its
length. Each stage takes candidates from the one before and returns its own; none calls back. All
that comes before whether is called the first pass. `grounder.py` chooses the stages for a request.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import torch

from artstvg_cli.core.listener import Listener
from artstvg_cli.core.results import QueryResult, Timeline, Tube
from artstvg_cli.index.reading import read_visits
from artstvg_cli.index.store import Index
from artstvg_cli.index.window import Window
from artstvg_cli.search.answers import AnswerBuilder
from artstvg_cli.search.candidate import Candidate
from artstvg_cli.search.crops.cache import CropCache
from artstvg_cli.search.faults import Faults
from artstvg_cli.search.when.stage import When
from artstvg_cli.search.whether.deciders import Decider
from artstvg_cli.search.who.scene import Scene
from artstvg_cli.search.who.screening import Nearest, Screening
from artstvg_cli.search.who.stage import Who
from artstvg_cli.video import Frame, Recording


@dataclass(frozen=True)
class Stages:
    """One search's stages. Each query has its own state, so that none depends on another."""

    index: Index
    scene_of: Callable[[Window], Scene]
    who: Sequence[Who]  # one for each alternative of each query
    when: When
    whether: Decider
    answers: Sequence[AnswerBuilder]  # one for each query
    crops: CropCache | None  # if a stage will go back to the frames
    faults: Faults
    screening: Screening | None = None
    on_decoding: Callable[[], None] = lambda: None  # lets a later stage get ready meanwhile

    def by_query(self) -> Iterator[tuple[AnswerBuilder, list[int]]]:
        """Yield each query's answer, with the numbers of its alternatives."""
        numbers = iter(range(len(self.who)))
        return ((answer, [*islice(numbers, len(answer.alternatives))]) for answer in self.answers)


@torch.inference_mode()
def search(recording: Recording, stages: Stages, listener: Listener) -> list[list[QueryResult]]:
    """Return each query's answers, one for each file."""
    faults, screening = stages.faults, stages.screening
    # Screening: the table of visits may show that an indexed recording holds none of the subjects.
    if screening and screening.read_table(stages.index, recording) and all(screening.is_ruled_out):
        for coverage in screening.coverages:
            recording.add(coverage)
    else:
        # Index, and who: a query scores each visit, by a prior that the cascade corrects.
        for stays, is_last in _stays(recording, stages, listener):
            if stages.crops:
                stages.crops.shows_progress = is_last
            # When: each step is placed where the states along a stay change, and in order.
            events = stages.when.add(stays, is_last)
            # Whether: the candidates are decided now, or wait to be verified at the end.
            *_, decided = map(partial(_preview, listener), stages.whether.add(events, is_last))
            for answer, numbers in stages.by_query():
                its, text = [x for x in decided if x.alternative in numbers], answer.query.text
                for hit in faults.run(text, partial(answer.add, its), list[Tube]()):
                    listener.on_hit(text, hit)
            if all(answer.query.text in faults for answer in stages.answers):
                recording.files[-1].stop.set()  # or a camera would be read for ever, for nothing
    return [_results(recording, stages, *pair) for pair in stages.by_query()]


def _stays(
    recording: Recording, stages: Stages, listener: Listener
) -> Iterator[tuple[list[Candidate], bool]]:
    """Yield the stays that each stretch of the recording ends, and whether all have now come."""
    screening, crops = stages.screening, stages.crops

    def on_frame(frame: Frame, is_idle: bool) -> None:
        if is_idle:  # this may last for hours, in which no window comes
            listener.on_progress(frame.time_s)
            return
        stages.on_decoding()
        if crops:
            crops.frames.add(frame)

    def on_tracks(window: Window) -> None:
        listener.on_progress(float(window.time_s[-1]))

    is_live = stages.when.is_live
    with closing(read_visits(stages.index, recording, is_live, on_frame, on_tracks)) as stretches:
        for stretch in stretches:
            w, stays = stretch.window, list[Candidate]()
            scene = stages.scene_of(w) if w else None
            for who in stages.who:
                stays += stages.faults.run(
                    who.query.text, partial(who.add, stretch, scene), stays[:0]
                )
            if screening and w:
                screening.add_window(w)
            elif screening:
                screening.finish()
                stays = [one for one in stays if not screening.is_ruled_out[one.alternative]]
            for one in stays if listener.on_candidate else ():
                is_likely = one.visit.is_over and one.tube.score >= stages.when.keep_from
                if listener.on_candidate and is_likely and stages.when.finder.in_zones(one):
                    listener.on_candidate(one.key, [one.tube])
            yield stays, False
            if crops and w:
                crops.frames.forget_old()
    # The end is a step of its own, so that the last stays can ask for frames before the next pass.
    yield [], True


def _preview(listener: Listener, decided: list[Candidate]) -> list[Candidate]:
    """Tell a listener what became of the stay that was just verified."""
    if (
        listener.on_candidate
        and len({one.key for one in decided}) == 1
        and decided[0].tube.measured
    ):
        listener.on_candidate(decided[0].key, [one.tube for one in decided if one.is_hit])
    return decided


def _results(
    recording: Recording, stages: Stages, answer: AnswerBuilder, numbers: list[int]
) -> list[QueryResult]:
    text, files, screening = answer.query.text, range(len(recording.files)), stages.screening
    if screening and all(screening.is_ruled_out[n] for n in numbers):
        # The closest miss is then one box, and the timeline is flat.
        miss = max(screening.nearest[n] for n in numbers).tube(recording.size_px, recording.end_s)
        return answer.ruled_out(recording, miss)

    def timeline(file: int) -> Timeline:
        timelines = [stages.who[n].timeline(file) for n in numbers]
        scores = map(max, zip(*(one.scores for one in timelines), strict=True))
        return replace(timelines[0], scores=tuple(scores))

    results = stages.faults.run(
        text, lambda: answer.finish(recording, [*map(timeline, files)]), None
    )
    return results or answer.finish(recording, [None for _ in files], stages.faults.errors[text])


@torch.inference_mode()
def best_sighting(recording: Recording, stages: Stages) -> tuple[float, Tube | None] | None:
    """Return the evidence of the visit that is most like a subject, and its best sighting.

    The evidence is minus infinity if the recording is ruled out. None if the table cannot say.
    """
    screening = stages.screening
    if not (screening and screening.read_table(stages.index, recording)):
        return None
    nearest = Nearest() if all(screening.is_ruled_out) else max(screening.nearest)
    return nearest.evidence, nearest.tube(recording.size_px, screening.coverages[0].end_s)


@torch.inference_mode()
def preview(recording: Recording, stages: Stages, listener: Listener) -> None:
    """Announce the candidates of an indexed video. No frame is decoded, so this is quick."""
    screening = stages.screening
    if not (
        screening and screening.read_table(stages.index, recording) and all(screening.is_ruled_out)
    ):
        for _ in _stays(recording, stages, listener):
            pass
