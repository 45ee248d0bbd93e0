"""The real material: the states along labelled stays, and what can be made by replaying them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from artstvg_cli.core.arrays import Array
from artstvg_cli.core.boxes import box_iou
from artstvg_cli.core.listener import NO_LISTENER
from artstvg_cli.core.progress import progress
from artstvg_cli.core.request import MAX_QUERIES, Request
from artstvg_cli.core.results import Tube
from artstvg_cli.datasets.samples import Sample, by_video
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.query.embedding import Query
from artstvg_cli.query.phrases import alternatives
from artstvg_cli.query.reader import read
from artstvg_cli.search.candidate import Candidate
from artstvg_cli.search.grounder import OpenGrounder
from artstvg_cli.search.pipeline import search
from artstvg_cli.search.when.finder import EventFinder, Reading
from artstvg_cli.search.wiring import stages_for
from artstvg_cli.steps.change import Change
from artstvg_cli.steps.families import posture
from artstvg_cli.steps.rule import Rule, States, rule_logits
from artstvg_cli.video import FileFootage, Recording, probe

_MIN_SUBJECT_SCORE = 0.25
_MIN_BOX_IOU = 0.3
_MIN_TRACE_LOGIT = -1.0  # under this the states missed the event, and could teach only noise
_SLOWER = 3.0  # a fall that is played this much slower is lying down on purpose


class Stay(NamedTuple):
    query: Query
    candidate: Candidate
    reading: Reading


class Piece(NamedTuple):
    """One step's states over T frames, and where the step happens."""

    rule: Rule
    states: States
    inside: Array  # [T] 1 or 0; NaN where it is not known

    def stretched(self, factor: float) -> "Piece":
        frames = len(self.inside)
        at = np.linspace(0, frames - 1, max(2, round(frames * factor)))
        states = States._make(np.interp(at, np.arange(frames), x) for x in self.states)
        return Piece(self.rule, states, self.inside[at.round().astype(int)])


def names_one_change(query: str) -> bool:
    """Whether a label for this query gives the time of one step that the decoder places."""
    first, *others = alternatives(read(query))
    return not others and len(first.steps) == 1 and not first.steps[0].kind.is_lasting


def labelled_pieces(grounder: OpenGrounder, samples: Sequence[Sample]) -> dict[str, list[Piece]]:
    """Return the pieces of each sample, by its id. Each query must name one change."""
    pieces: dict[str, list[Piece]] = {}
    for path, group in progress(by_video(samples).items(), "Reading states", "videos"):
        stays = read_stays(grounder, path, sorted({sample.query for sample in group}))
        pieces |= {sample.id: [*_pieces(sample, stays[sample.query])] for sample in group}
    return pieces


def read_stays(grounder: OpenGrounder, path: Path, texts: list[str]) -> dict[str, list[Stay]]:
    """Search a video, and return by query the stays that "when" is given."""
    recording, request = Recording(FileFootage(probe(path))), Request(tuple(texts[:MAX_QUERIES]))
    queries = grounder.embedder.queries(texts)
    stages = replace(stages_for(grounder.models, recording, queries, request), screening=None)
    stages.when.finder = recorder = _Recorder(**vars(stages.when.finder))
    search(recording, stages, NO_LISTENER)
    if damage := recording.coverages[0].damage:
        raise ArtstvgError(f"{path}: the video is damaged ({damage})")
    return {text: [x for x in recorder.stays if x.query.text == text] for text in texts}


def replays(piece: Piece) -> Iterator[Piece]:
    """Yield a piece, and what it shows when it is played backwards or slowly."""
    yield piece
    rule, (geometry, look, match, possible), inside = piece
    if not inside.any():
        return
    if rule.pace == "sudden":
        slow = piece.stretched(_SLOWER)
        fall, lying = posture.KINDS["fall"], posture.KINDS["lie-down"]
        yield slow._replace(inside=0 * slow.inside)
        scaled = slow.states._replace(geometry=slow.states.geometry * fall.drop / lying.drop)
        yield Piece(lying.rule, scaled, slow.inside)
    if not (rule.is_held or rule.is_either_way):
        backwards = States._make(x[::-1] for x in piece.states)
        yield Piece(rule, backwards, 0 * inside)  # standing up is not sitting down,
        if rule.pace == "any":  # but it is standing up
            opposite = -geometry, look.max() + look.min() - look, match, possible
            yield Piece(rule, States._make(x[::-1] for x in opposite), inside[::-1])


@dataclass
class _Recorder(EventFinder):
    stays: list[Stay] = field(default_factory=list)

    def events(self, query: Query, stay: Candidate, reading: Reading) -> Iterator[Candidate]:
        self.stays.append(Stay(query, stay, reading))
        return iter(())


def _pieces(sample: Sample, stays: Sequence[Stay]) -> Iterator[Piece]:
    stays = [stay for stay in stays if stay.candidate.stay.score >= _MIN_SUBJECT_SCORE]
    if not sample.events:
        yield from (_piece(stay, []) for stay in stays)
    by_stay = defaultdict[int, list[Tube]](list)
    for event in sample.events:
        logits = [_clearest_change(stay, event) for stay in stays]
        if max(logits, default=-np.inf) >= _MIN_TRACE_LOGIT:
            by_stay[int(np.argmax(logits))].append(event)
    yield from (_piece(stays[number], events) for number, events in by_stay.items())


def _piece(stay: Stay, events: Sequence[Tube]) -> Piece:
    time_s = stay.reading.motion.time_s
    inside = np.zeros(len(time_s))
    for event in events:
        inside[(time_s >= event.start) & (time_s < event.end)] = 1
    kind = stay.query.phrases.steps[0].kind
    assert isinstance(kind, Change)
    return Piece(kind.rule, stay.reading.states[0], inside)


def _clearest_change(stay: Stay, event: Tube) -> float:
    """A label without boxes does not say whose event it is, so it goes to who changes most."""
    rule, states, inside = _piece(stay, [event])
    if not len(times_s := stay.reading.motion.time_s[inside > 0]):
        return -np.inf
    if event.boxes:
        overlap = box_iou(event.boxes_at(times_s), stay.candidate.stay.boxes_at(times_s))
        if overlap.mean() < _MIN_BOX_IOU:
            return -np.inf
    return float(rule_logits(states, rule)[inside > 0].max())
