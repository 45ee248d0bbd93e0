"""How well one tube fits one labelled event. docs/evaluation.md defines the measures."""

import numpy as np

from artstvg_cli.core.boxes import box_iou
from artstvg_cli.core.results import QueryResult, TimedBox, Tube
from artstvg_cli.datasets.samples import Sample
from artstvg_cli.evaluation.official import frame_overlap

_RIGHT_FROM = 0.3


def overlap(tube: Tube, event: Tube) -> tuple[float, float]:
    """Return (vIoU, tIoU). A tube's best event is the one for which this pair is greatest."""
    shared_s = max(0.0, min(tube.end, event.end) - max(tube.start, event.start))
    t_iou = shared_s / (tube.end - tube.start + event.end - event.start - shared_s)
    return t_iou * _mean_box_iou(tube, _labels_inside(tube, event)), t_iou


def best_overlap(answer: QueryResult, sample: Sample) -> tuple[float, float]:
    if not (top := answer.top):
        return 0.0, 0.0
    if sample.labels:
        return frame_overlap(top, sample.labels)
    return max(overlap(top, event) for event in sample.events)


def right_for(tube: Tube, sample: Sample) -> list[int]:
    """Return the events that this tube is right for, as docs/evaluation.md defines it."""
    if sample.labels:
        v_iou, t_iou = frame_overlap(tube, sample.labels)
        is_placed = not sample.has_boxes or v_iou >= _RIGHT_FROM * t_iou
        return [0] if t_iou >= _RIGHT_FROM and is_placed else []
    return [
        number
        for number, event in enumerate(sample.events)
        if overlap(tube, event)[1] >= _RIGHT_FROM
        if not event.boxes
        or _mean_box_iou(tube, _labels_inside(tube, event) or event.boxes) >= _RIGHT_FROM
    ]


def is_right(answer: QueryResult, sample: Sample) -> bool:
    """Whether the top tube is right. Its score is meant to be the chance of that."""
    return bool(answer.top and right_for(answer.top, sample))


def _labels_inside(tube: Tube, event: Tube) -> tuple[TimedBox, ...]:
    return tuple(timed for timed in event.boxes if tube.start <= timed.time < tube.end)


def _mean_box_iou(tube: Tube, labels: tuple[TimedBox, ...]) -> float:
    if not labels or not tube.boxes:
        return 0.0
    truth = np.array([timed.box for timed in labels])
    return float(box_iou(truth, tube.boxes_at([timed.time for timed in labels])).mean())
