"""tIoU, vIoU, found/absent accuracy and calibration. docs/evaluation.md defines them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from artstvg_cli.datasets.samples import Sample
from artstvg_cli.evaluation.official import box_iou, frame_overlap, top_tube
from artstvg_cli.results import QueryResult, Tube

HEADLINE = ("m_tIoU", "m_vIoU", "vIoU@0.3", "vIoU@0.5")
_RIGHT_ABOVE = 0.3


def overlap(tube: Tube, event: Tube) -> tuple[float, float]:
    """(vIoU, tIoU), in the order by which a tube picks its event."""
    shared_s = max(0.0, min(tube.end, event.end) - max(tube.start, event.start))
    t_iou = shared_s / (tube.end - tube.start + event.end - event.start - shared_s)
    labels = [timed for timed in event.boxes if tube.start <= timed.time < tube.end]
    if not labels or not tube.boxes:
        return 0.0, t_iou
    truth = np.array([timed.box for timed in labels])
    guess = tube.boxes_at([timed.time for timed in labels])
    return t_iou * float(box_iou(truth, guess).mean()), t_iou


def best_overlap(answer: QueryResult, sample: Sample) -> tuple[float, float]:
    top = top_tube(answer)
    if not top:
        return 0.0, 0.0
    if sample.labels:
        return frame_overlap(top, sample.labels)
    return max(overlap(top, event) for event in sample.events)


def is_right(answer: QueryResult, sample: Sample) -> bool:
    """What a tube's score is the chance of: vIoU above 0.3, or tIoU where there are no boxes."""
    return bool(sample.events) and best_overlap(answer, sample)[not sample.has_boxes] > _RIGHT_ABOVE


def calibration_error(scores: Sequence[float], outcomes: Sequence[bool]) -> float | None:
    """The mean gap between score and share right, in percent, over five bins of equal width."""
    if not scores:
        return None
    bins = np.minimum(np.array(scores) * 5, 4).clip(min=0).astype(int)
    gaps = np.bincount(bins, np.array(scores) - np.array(outcomes))
    return round(100 * float(np.abs(gaps).sum()) / len(scores), 2)


def score(
    samples: Sequence[Sample], predictions: Mapping[str, QueryResult | str]
) -> dict[str, Any]:
    """Percentages; None for one that the labels cannot give, such as vIoU without boxes.

    A sample whose video was unreadable is left out, never scored as a miss.
    """
    answers = {key: one for key, one in predictions.items() if isinstance(one, QueryResult)}
    samples = [sample for sample in samples if sample.id in answers]
    present = [sample for sample in samples if sample.events]
    absent = [sample for sample in samples if not sample.events]
    overlaps = {s.id: best_overlap(answers[s.id], s) for s in present}
    t_ious = [t_iou for _, t_iou in overlaps.values()]
    v_ious = [overlaps[s.id][0] for s in present if s.has_boxes]
    found = [bool(answers[s.id].tubes) for s in present]
    refused = [not answers[s.id].tubes for s in absent]
    balanced = [np.mean(found), np.mean(refused)] if found and refused else []
    tops = [(top, s) for s in samples if (top := top_tube(answers[s.id]))]
    repeats = [
        any(overlap(tube, event)[1] > 0.5 for tube in answers[s.id].tubes)
        for s in present
        if len(s.events) > 1
        for event in s.events
    ]
    return {
        "m_tIoU": _percent(t_ious),
        "m_vIoU": _percent(v_ious),
        "vIoU@0.3": _percent([value > 0.3 for value in v_ious]),
        "vIoU@0.5": _percent([value > 0.5 for value in v_ious]),
        "m_tIoU_interval": interval(t_ious),
        "m_vIoU_interval": interval(v_ious),
        "balanced_accuracy": _percent(balanced),
        "calibration_error": calibration_error(
            [top.score for top, _ in tops], [is_right(answers[s.id], s) for _, s in tops]
        ),
        "repeat_recall": _percent(repeats),
        "queries": len(samples),
        "absent": len(absent),
    }


def _percent(values: Sequence[Any]) -> float | None:
    return round(100 * float(np.mean(values)), 2) if values else None


def interval(values: Sequence[float]) -> list[float] | None:
    """95% for the mean, by a seeded bootstrap over queries."""
    if len(values) < 2:
        return None
    rng, data = np.random.default_rng(0), np.array(values)
    means = [rng.choice(data, len(data)).mean() for _ in range(2000)]
    return [round(100 * float(bound), 2) for bound in np.percentile(means, [2.5, 97.5])]
