"""HC-STVG v1 and v2, and the long-form sets, which keep their layout."""

from pathlib import Path
from typing import Any

import numpy as np

from artstvg_cli.core.files import read_json
from artstvg_cli.core.request import check_queries
from artstvg_cli.core.validation import MALFORMED, explain, number
from artstvg_cli.datasets.layout import Files
from artstvg_cli.datasets.samples import FrameLabels, Sample
from artstvg_cli.errors import ArtstvgError, UsageError

CLIP_S = 20  # a long-form record has its own `duration`


def read_hcstvg(path: Path, files: Files) -> tuple[list[Sample], dict[str, str]]:
    """Return the samples, and for each record that cannot be used, the reason."""
    records = read_json(path)
    if not isinstance(records, dict):
        raise ArtstvgError(f"{path}: not HC-STVG labels, which are one object keyed by clip")
    samples, unreadable = [], {}
    for clip, record in records.items():
        try:
            if "unreadable" in record:  # `dataset build` left this clip out
                raise ValueError(record["unreadable"])
            query = record["English" if "English" in record else "caption"]
            check_queries([query])
            labels = _labels(record)
            samples.append(
                Sample(clip, files.video(Path(clip).stem), query, (labels.event,), labels)
            )
        except (*MALFORMED, UsageError) as error:
            unreadable[clip] = f"{path}: {explain(error)}"
    return samples, unreadable


def to_record(query: str, labels: FrameLabels, frames: int) -> dict[str, Any]:
    """Make a record in HC-STVG v2's format, which `read_hcstvg` can read."""
    assert labels.boxes is not None
    corner, far = np.split(labels.boxes.astype(float), 2, 1)
    return {
        "English": query,
        "img_size": [*labels.size_px[::-1], 3],
        "img_num": frames,
        "duration": frames / labels.rate,
        "st_frame": labels.frames.start + 1,
        "ed_frame": labels.frames.stop,
        "st_time": labels.event.start,
        "ed_time": labels.event.end,
        "bbox": np.hstack([corner, far - corner]).round(2).tolist(),
    }


def _labels(record: Any) -> FrameLabels:
    size = (
        record["img_size"][1::-1] if "img_size" in record else (record["width"], record["height"])
    )
    width, height = (round(number(side)) for side in size)
    frames, duration_s = number(record["img_num"]), number(record.get("duration", CLIP_S))
    if min(width, height, frames, duration_s) <= 0:
        raise ValueError("the clip's size or length is not positive")
    boxes = np.array(record["bbox"], np.float32)
    if boxes.ndim != 2 or boxes.shape[1] != 4 or not np.isfinite(boxes).all():
        raise ValueError("bbox is not a list of [left, top, width, height]")
    boxes[:, 2:] += boxes[:, :2]
    first = round(number(record["st_frame"])) - 1
    return FrameLabels(
        frames / duration_s, (width, height), range(first, first + len(boxes)), boxes
    )
