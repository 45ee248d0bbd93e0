"""Scoring a model on held-out training videos, and fitting its scores and threshold there."""

from dataclasses import replace

import numpy as np

from artstvg_cli.evaluation.overlap import best_overlap, is_right
from artstvg_cli.open.checkpoint import Model
from artstvg_cli.open.config import ModelConfig
from artstvg_cli.open.search import search
from artstvg_cli.open.spans.calibration import Calibration
from artstvg_cli.open.tracks.index import Index
from artstvg_cli.open.training.corpus import Asker, LabelledVideo
from artstvg_cli.open.training.questions import as_written
from artstvg_cli.results import QueryResult
from artstvg_cli.video import FileFootage, probe

_ABSENT_ODDS = 1 / 4  # scores assume that one query in five has no answer
_GROUP_S = 60  # short videos are searched together, as one of about this length


def validate(model: Model, index: Index, asker: Asker) -> tuple[ModelConfig, dict[str, float]]:
    """The model's settings with a calibration and a threshold fitted here, and its figures.

    The threshold is the one that best tells a group's own sentences from other groups'.
    """
    raw = replace(model.config, threshold=2.0, calibration=Calibration())  # yields each best tube
    never = replace(model, config=raw)
    v_ious, present, absent, right = [], [], [], []
    for group in _groups(asker):
        own = [s for video in group for s in video.samples if s.events]
        wrong = [
            text
            for text in asker.sentences
            if len(as_written(text, own, asker.mean_alike).false_of) == len(own)
        ]
        wrong = wrong[:: len(wrong) // max(1, len(own)) + 1]
        texts = sorted({*wrong, *(sample.query for sample in own)})
        answers = [_ask(never, index, video, texts, asker) for video in group]
        absent += [max(_score(found[text]) for found in answers) for text in wrong]
        for sample in own:
            # Another video's look-alike may be as right as the labelled one: it is left out.
            rivals = [
                (found[sample.query], sample in video.samples)
                for video, found in zip(group, answers, strict=True)
                if sample in video.samples
                or not any(asker.mean_alike(sample.query, s.query) for s in video.samples)
            ]
            best, is_home = max(rivals, key=lambda rival: _score(rival[0]))
            present.append(_score(best))
            v_ious.append(best_overlap(best, sample)[0] * is_home)
            right.append(is_home and is_right(best, sample))
    figures = {"m_vIoU": round(100 * float(np.mean(v_ious)), 1)} if v_ious else {}
    if not (present and absent):
        return model.config, figures
    outcomes = np.array(right + [False] * len(absent), float)
    absent_count = _ABSENT_ODDS * len(present) / len(absent)
    counts = np.repeat([1, absent_count], [len(present), len(absent)])
    calibration = Calibration.fit(np.array(present + absent), outcomes, counts)
    present, absent = (list(map(calibration.score, scores)) for scores in (present, absent))
    figures |= choose_threshold(present, absent)
    return replace(raw, threshold=figures["threshold"], calibration=calibration), figures


def choose_threshold(present: list[float], absent: list[float]) -> dict[str, float]:
    """The middle of those within a point of the best balanced accuracy: the peak is noise."""
    grid = np.arange(5, 96)[:, None] / 100
    accuracy = ((np.array(present) >= grid).mean(1) + (np.array(absent) < grid).mean(1)) / 2
    good = np.flatnonzero(accuracy >= accuracy.max() - 0.01)
    index = good[len(good) // 2]
    return {
        "threshold": float(grid[index, 0]),
        "balanced_accuracy": round(100 * float(accuracy[index]), 1),
    }


def _groups(asker: Asker) -> list[list[LabelledVideo]]:
    groups: list[list[LabelledVideo]] = [[]]
    for video in asker.videos:
        if sum(member.end_s for member in groups[-1]) >= _GROUP_S * 0.8:
            groups.append([])
        groups[-1].append(video)
    return groups


def _ask(
    model: Model, index: Index, video: LabelledVideo, texts: list[str], asker: Asker
) -> dict[str, QueryResult]:
    footage = FileFootage(probe(video.samples[0].video))
    queries = [asker.query(text, video) for text in texts]
    answers, _ = search(model, index, footage, queries)
    return {answer.query: answer for answer in answers}


def _score(answer: QueryResult) -> float:
    return answer.best_rejected.score if answer.best_rejected else 0.0
