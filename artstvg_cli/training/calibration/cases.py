"""Labelled queries are searched once. Their candidates can then be decided with any calibration."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from artstvg_cli.core.listener import NO_LISTENER
from artstvg_cli.core.progress import progress
from artstvg_cli.core.request import Request
from artstvg_cli.core.results import QueryResult
from artstvg_cli.datasets.samples import Sample, by_input
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.query.embedding import Query
from artstvg_cli.search.answers import AnswerBuilder
from artstvg_cli.search.candidate import Candidate, Thresholds
from artstvg_cli.search.grounder import OpenGrounder
from artstvg_cli.search.pipeline import search
from artstvg_cli.search.whether.calibration import Measured, VerificationCalibration
from artstvg_cli.search.whether.deciders import FinalVerification
from artstvg_cli.search.whether.ranking import Ranking
from artstvg_cli.search.wiring import stages_for
from artstvg_cli.video import FileFootage, Recording, probe


@dataclass(frozen=True)
class Case:
    sample: Sample
    recording: Recording
    alternatives: Sequence[Query]
    rankings: Sequence[Ranking]  # one for each alternative that has candidates

    def measured(self, calibration: VerificationCalibration) -> list[Measured]:
        """An event that lacks a step is never a hit, whatever its score, so it is left out."""
        rankings = (replace(x, calibration=calibration) for x in self.rankings)
        every = chain.from_iterable(ranking.measured().values() for ranking in rankings)
        return [one for one in every if not one.candidate.tube.missing]

    def answer(self, calibration: VerificationCalibration) -> QueryResult:
        thresholds = Thresholds(calibration.threshold, calibration.possible_from)
        builder = AnswerBuilder(self.alternatives, thresholds, "")
        decided = (replace(x, calibration=calibration).decide() for x in self.rankings)
        builder.add([*chain.from_iterable(decided)])
        return builder.finish(self.recording, [None])[0]


def cases_of(grounder: OpenGrounder, samples: Sequence[Sample]) -> list[Case]:
    groups = progress(by_input(samples), "Verifying", "videos")
    return [case for group in groups for case in _searched(grounder, group)]


def _searched(grounder: OpenGrounder, group: Sequence[Sample]) -> Iterator[Case]:
    recording = Recording(FileFootage(probe(group[0].video, group[0].span_s)))
    texts = tuple(dict.fromkeys(sample.query for sample in group))
    queries = grounder.embedder.queries(texts)
    stages = stages_for(grounder.models, recording, queries, Request(texts))
    assert isinstance(stages.whether, FinalVerification)
    rank, rankings = stages.whether.rank, list[Ranking]()

    def rank_and_keep(candidates: list[Candidate]) -> Ranking:
        rankings.append(rank(candidates))
        return rankings[-1]

    stages.whether.rank = rank_and_keep
    search(recording, stages, NO_LISTENER)
    if fault := recording.coverages[0].damage or next(iter(stages.faults.errors.values()), None):
        raise ArtstvgError(f"{group[0].video}: {fault}")
    for sample in group:
        its = [x for x in rankings if x.candidates[0].query.text == sample.query]
        yield Case(sample, recording, queries[texts.index(sample.query)], its)
