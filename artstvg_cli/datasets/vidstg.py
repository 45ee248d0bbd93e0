"""VidSTG: sentences and spans from its own files, boxes from VidOR's or CG-STVG's."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.files import read_json
from artstvg_cli.core.request import check_queries
from artstvg_cli.core.validation import MALFORMED, explain, number
from artstvg_cli.datasets.layout import Files, plain
from artstvg_cli.datasets.samples import FrameLabels, Sample
from artstvg_cli.errors import ArtstvgError

_KINDS = {"captions": "declarative", "questions": "interrogative"}


def read_vidstg(path: Path, files: Files) -> tuple[list[Sample], dict[str, str]]:
    """Return the samples, and why any record is unusable. Without boxes, only times count."""
    records = read_json(path)
    try:
        asked = [
            (str(record["vid"]), f"{index}-{kind[0]}{n}", kind, record, sentence)
            for index, record in enumerate(records)
            for key, kind in _KINDS.items()
            for n, sentence in enumerate(record[key])
        ]
    except MALFORMED as error:
        raise ArtstvgError(f"{path}: not VidSTG labels: {explain(error)}") from error
    has_vidor = any(vid in files.json for vid, *_ in asked)
    merged = None if has_vidor else _merged_boxes(files, plain(path.stem))

    @lru_cache(maxsize=1)
    def tracks(vid: str) -> dict[int, NDArray[np.float32]]:
        if vid not in files.json:
            raise ValueError(f"VidOR's {vid}.json is missing")
        return _tracks(read_json(files.json[vid][0])["trajectories"])

    samples, unreadable = [], {}
    for vid, place, kind, record, sentence in sorted(asked, key=lambda item: item[0]):
        key = f"{vid}-{place}"
        try:
            check_queries([sentence["description"]])
            event, boxes = record["temporal_gt"], None
            if has_vidor:
                boxes = tracks(vid)[sentence["target_id"]][event["begin_fid"] :]
            elif merged is not None:
                if not (listed := merged.get(_pair(vid, event, sentence))):
                    raise ValueError("vstg_annos has no boxes for this sentence")
                boxes = _filled(
                    [[n, *_corners(box)] for n, box in enumerate(listed) if box], len(listed)
                )
            labels = _labels(record, boxes)
            used = record["used_segment"]  # its end is inclusive, unlike the event's
            span_s = used["begin_fid"] / labels.rate, (used["end_fid"] + 1) / labels.rate
            query = sentence["description"]
            samples.append(
                Sample(key, files.video(vid), query, (labels.event,), labels, span_s, kind)
            )
        except (*MALFORMED, ArtstvgError) as error:
            unreadable[key] = f"{path}: {explain(error)}"
    return samples, unreadable


def _labels(record: Any, track: NDArray[np.float32] | None) -> FrameLabels:
    """Make an event's labels from a `track` of boxes that starts on the event's first frame."""
    frames = range(record["temporal_gt"]["begin_fid"], record["temporal_gt"]["end_fid"])
    if not frames or number(record["fps"]) <= 0:
        raise ValueError("the event or the frame rate is empty")
    boxes = None if track is None else track[: len(frames)]
    if boxes is not None and len(boxes) != len(frames):
        raise ValueError("the boxes end before the event does")
    return FrameLabels(record["fps"], (int(record["width"]), int(record["height"])), frames, boxes)


def _merged_boxes(files: Files, labels_name: str) -> dict[tuple[Any, ...], Any] | None:
    """CG-STVG and STCAT hand out each sentence's boxes, from its event's start, in `vstg_annos`."""
    split = labels_name.removesuffix("annotations")
    paths = [p for p in files.json.get(split, ()) if plain(p.parent.name) == "vstgannos"]
    if not paths:
        return None
    try:
        return {
            _pair(str(pair["vid"]), pair["ori_temp_gt"], pair["sentence"]): pair["target_bboxs"]
            for pair in read_json(paths[0]).values()
        }
    except MALFORMED as error:
        raise ArtstvgError(f"{paths[0]}: not CG-STVG's labels: {explain(error)}") from error


def _pair(vid: str, event: Any, sentence: Any) -> tuple[Any, ...]:
    return vid, event["begin_fid"], event["end_fid"], sentence["target_id"]


def _tracks(trajectories: Any) -> dict[int, NDArray[np.float32]]:
    rows: dict[int, list[list[float]]] = {}
    for frame, things in enumerate(trajectories):
        for thing in things:
            rows.setdefault(thing["tid"], []).append([frame, *_corners(thing["bbox"])])
    return {target: _filled(known, len(trajectories)) for target, known in rows.items()}


def _corners(box: Any) -> list[float]:
    return [box[edge] for edge in ("xmin", "ymin", "xmax", "ymax")]


def _filled(known: list[list[float]], frames: int) -> NDArray[np.float32]:
    """Turn rows of [frame, x1, y1, x2, y2] into boxes [frames, 4], interpolating any gaps."""
    if not known:
        raise ValueError("the target has no box")
    at, *edges = np.array(known).T
    return np.stack([np.interp(np.arange(frames), at, e) for e in edges], 1, dtype=np.float32)
