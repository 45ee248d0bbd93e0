"""Labelled queries are searched once. Their candidates can then be decided with any calibration."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

from artstvg_cli.core.listener import NO_LISTENER
from artstvg_cli.core.progress import progress
from artstvg_cli.core.request import Request
from artstvg_cli.core.results import QueryResult, Thresholds
from artstvg_cli.datasets.samples import Sample, by_input
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.query.embedding import Query
from artstvg_cli.search.answers import AnswerBuilder
from artstvg_cli.search.candidate import Candidate
from artstvg_cli.search.grounder import OpenGrounder
from artstvg_cli.search.pipeline import search
from artstvg_cli.search.when.actions import ActionConfig, ActionHead
from artstvg_cli.search.when.watcher import ActionModel
from artstvg_cli.search.whether.calibration import Measured, VerificationCalibration
from artstvg_cli.search.whether.deciders import FinalVerification
from artstvg_cli.search.whether.ranking import Ranking
from artstvg_cli.search.wiring import stages_for
from artstvg_cli.training.actions.examples import Example
from artstvg_cli.training.actions.fit import fit_head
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


def held_out_cases(
    grounder: OpenGrounder,
    samples: Sequence[Sample],
    examples: Sequence[Example],
    fit: Callable[[ActionConfig, Sequence[Example]], ActionHead] = fit_head,
) -> list[Case]:
    """Search each scene with an action head that was trained on none of that scene's clips."""
    video_model, shipped = grounder.models.load_actions()
    trained_on, cases = {scene_of(example.video) for example in examples}, []
    by_scene = defaultdict[str | None, list[Sample]](list)
    for sample in samples:
        scene = scene_of(sample.video)
        by_scene[scene if scene in trained_on else None].append(sample)
    for left_out, some in by_scene.items():
        head = fit(shipped.config, [x for x in examples if scene_of(x.video) != left_out])
        models = replace(grounder.models, load_actions=partial(ActionModel, video_model, head))
        cases += cases_of(replace(grounder, models=models), some)
    return cases


def scene_of(video: Path) -> str:
    """Videos whose names differ only in a final "-N" show one scene."""
    return re.sub(r"-\d+$", "", video.stem)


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
