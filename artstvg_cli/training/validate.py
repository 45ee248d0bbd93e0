"""Scoring a model on held-out training videos, and fitting its scores and threshold there."""

from dataclasses import replace

import numpy as np

from artstvg_cli.core.listener import NO_LISTENER
from artstvg_cli.core.platt import PlattScaling
from artstvg_cli.core.request import MAX_QUERIES, Request
from artstvg_cli.core.results import QueryResult
from artstvg_cli.evaluation.overlap import best_overlap, is_right
from artstvg_cli.search.checkpoint import Checkpoint
from artstvg_cli.search.config import ModelConfig
from artstvg_cli.search.grounder import OpenGrounder
from artstvg_cli.search.pipeline import search
from artstvg_cli.search.wiring import stages_for
from artstvg_cli.session import Session
from artstvg_cli.training.corpus import LabelledVideo, QuestionSet
from artstvg_cli.training.questions import as_written
from artstvg_cli.video import FileFootage, Recording, probe

_ABSENT_ODDS = 1 / 4  # scores assume that one query in five has no answer
_GROUP_S = 60  # short videos are searched together, as one of about this length


def validate(
    checkpoint: Checkpoint, session: Session, questions: QuestionSet
) -> tuple[ModelConfig, dict[str, float]]:
    """Return the checkpoint's settings with a fitted calibration and threshold, and its figures.

    The threshold is the one that best tells a group's own sentences from other groups'.
    """
    # Nothing reaches this threshold, so each answer's `best_rejected` is its best tube.
    raw = replace(checkpoint.config, threshold=2.0, calibration=(1.0, 0.0), screening=None)
    grounder = session.with_options(
        model=replace(checkpoint, config=raw), verifier="none"
    ).open_grounder
    v_ious, present, absent, right = [], [], [], []
    for group in _groups(questions):
        labelled = [s for video in group for s in video.samples if s.events]
        wrong = [
            text
            for text in questions.sentences
            if len(as_written(text, labelled, questions.mean_alike).false_of) == len(labelled)
        ]
        wrong = wrong[:: len(wrong) // max(1, len(labelled)) + 1]
        texts = sorted({*wrong, *(sample.query for sample in labelled)})
        answers = [_ask(grounder, video, texts, questions) for video in group]
        absent += [max(_score(found[text]) for found in answers) for text in wrong]
        for sample in labelled:
            # Another video's look-alike may be as right as the labelled one: it is left out.
            tops = [
                (found[sample.query], sample in video.samples)
                for video, found in zip(group, answers, strict=True)
                if sample in video.samples
                or not any(questions.mean_alike(sample.query, s.query) for s in video.samples)
            ]
            best, is_its_video = max(tops, key=lambda top: _score(top[0]))
            present.append(_score(best))
            v_ious.append(best_overlap(best, sample)[0] * is_its_video)
            right.append(is_its_video and is_right(best, sample))
    figures = {"m_vIoU": round(100 * float(np.mean(v_ious)), 1)} if v_ious else {}
    if not (present and absent):
        return checkpoint.config, figures
    outcomes = np.array(right + [False] * len(absent), float)
    absent_count = _ABSENT_ODDS * len(present) / len(absent)
    counts = np.repeat([1, absent_count], [len(present), len(absent)])
    calibration = PlattScaling.fit(np.array(present + absent), outcomes, counts)
    present, absent = (list(map(calibration.score, scores)) for scores in (present, absent))
    figures |= choose_threshold(present, absent)
    return replace(
        checkpoint.config, threshold=figures["threshold"], calibration=(*calibration,)
    ), figures


def choose_threshold(present: list[float], absent: list[float]) -> dict[str, float]:
    """Take the middle of the thresholds within a point of the best balanced accuracy.

    The very best one would mostly be noise.
    """
    grid = np.arange(5, 96)[:, None] / 100
    accuracy = ((np.array(present) >= grid).mean(1) + (np.array(absent) < grid).mean(1)) / 2
    good = np.flatnonzero(accuracy >= accuracy.max() - 0.01)
    index = good[len(good) // 2]
    return {
        "threshold": float(grid[index, 0]),
        "balanced_accuracy": round(100 * float(accuracy[index]), 1),
    }


def _groups(questions: QuestionSet) -> list[list[LabelledVideo]]:
    groups: list[list[LabelledVideo]] = [[]]
    for video in questions.videos:
        if sum(member.end_s for member in groups[-1]) >= _GROUP_S * 0.8:
            groups.append([])
        groups[-1].append(video)
    return groups


def _ask(
    grounder: OpenGrounder, video: LabelledVideo, texts: list[str], questions: QuestionSet
) -> dict[str, QueryResult]:
    if not texts:
        return {}
    recording = Recording(FileFootage(probe(video.samples[0].video)))
    queries = [[questions.query(text, video)] for text in texts]
    stages = stages_for(grounder.models, recording, queries, Request(tuple(texts[:MAX_QUERIES])))
    return {answer.query: answer for (answer,) in search(recording, stages, NO_LISTENER)}


def _score(answer: QueryResult) -> float:
    return answer.best_rejected.score if answer.best_rejected else 0.0
