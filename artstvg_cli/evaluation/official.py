"""HC-STVG's own protocol, which counts whole frames, and its submission format."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.datasets.manifest import Predictions
from artstvg_cli.datasets.samples import FrameLabels, Sample
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.files import read_json
from artstvg_cli.results import MALFORMED, QueryResult, Tube, explain, make_tube


def frames_of(tube: Tube, rate: float) -> range:
    first = math.floor(tube.start * rate + 0.5)
    return range(first, max(first + 1, math.floor(tube.end * rate + 0.5)))


def frame_overlap(tube: Tube, labels: FrameLabels) -> tuple[float, float]:
    """(vIoU, tIoU). The last true frame counts, though several papers' evaluators drop it."""
    guess, truth = frames_of(tube, labels.rate), labels.frames
    shared = np.arange(max(guess.start, truth.start), min(guess.stop, truth.stop))
    union = len(guess) + len(truth) - len(shared)
    if labels.boxes is None or not tube.boxes:
        return 0.0, len(shared) / union
    fit = box_iou(labels.boxes[shared - truth.start], tube.boxes_at(shared / labels.rate))
    return float(fit.sum()) / union, len(shared) / union


def box_iou(a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.float64]:
    """Of corners [N, 4]. No pixel is added to a side."""
    shared = (np.minimum(a[:, 2:], b[:, 2:]) - np.maximum(a[:, :2], b[:, :2])).clip(min=0).prod(1)
    areas = sum((box[:, 2:] - box[:, :2]).prod(1) for box in (a, b))
    return np.asarray(shared / np.maximum(areas - shared, 1e-9))


def to_submission(samples: Sequence[Sample], answers: Predictions) -> dict[str, Any]:
    """Frames count from 1, and the last is included. A sample with no tube is left out."""
    submission = {}
    for sample in samples:
        answer = answers[sample.id]
        tube = None if isinstance(answer, str) else answer.top
        if sample.labels and tube and tube.boxes:
            frames = frames_of(tube, sample.labels.rate)
            boxes = tube.boxes_at(np.array(frames) / sample.labels.rate).round(2).tolist()
            submission[sample.id] = {
                "st_frame": frames.start + 1,
                "ed_frame": frames.stop,
                "bbox": {str(frame + 1): box for frame, box in zip(frames, boxes, strict=True)},
            }
    return submission


def read_submission(path: Path, samples: Sequence[Sample]) -> dict[str, QueryResult]:
    records, answers = read_json(path), {}
    for sample in samples:
        try:
            if sample.labels and sample.id in records:
                record, rate = records[sample.id], sample.labels.rate
                rows = [[(int(frame) - 1) / rate, *box] for frame, box in record["bbox"].items()]
                tube = make_tube(
                    (record["st_frame"] - 1) / rate, record["ed_frame"] / rate, 1, rows
                )
                answers[sample.id] = QueryResult(sample.query, (tube,), None)
        except MALFORMED as error:
            raise ArtstvgError(f"{path}, {sample.id}: {explain(error)}") from error
    return answers
