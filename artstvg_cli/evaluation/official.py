"""HC-STVG's own protocol, which counts whole frames, and its submission format."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from artstvg_cli.core.boxes import box_iou
from artstvg_cli.core.files import read_json
from artstvg_cli.core.results import QueryResult, Tube, make_tube
from artstvg_cli.core.validation import MALFORMED, explain
from artstvg_cli.datasets.manifest import Predictions
from artstvg_cli.datasets.samples import FrameLabels, Sample
from artstvg_cli.errors import ArtstvgError


def frames_of(tube: Tube, rate: float) -> range:
    first = math.floor(tube.start * rate + 0.5)
    return range(first, max(first + 1, math.floor(tube.end * rate + 0.5)))


def frame_overlap(tube: Tube, labels: FrameLabels) -> tuple[float, float]:
    """Return (vIoU, tIoU). The last true frame counts, though some papers' evaluators drop it."""
    guess, truth = frames_of(tube, labels.rate), labels.frames
    shared = np.arange(max(guess.start, truth.start), min(guess.stop, truth.stop))
    union = len(guess) + len(truth) - len(shared)
    if labels.boxes is None or not tube.boxes:
        return 0.0, len(shared) / union
    fit = box_iou(labels.boxes[shared - truth.start], tube.boxes_at(shared / labels.rate))
    return float(fit.sum()) / union, len(shared) / union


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
                tube = make_tube((record["st_frame"] - 1) / rate, record["ed_frame"] / rate, rows)
                answers[sample.id] = QueryResult(sample.query, (tube,), None)
        except MALFORMED as error:
            raise ArtstvgError(f"{path}, {sample.id}: {explain(error)}") from error
    return answers
