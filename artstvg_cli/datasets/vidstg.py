"""VidSTG: sentences and spans from its own files, boxes from VidOR's."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.datasets.layout import Files
from artstvg_cli.datasets.samples import FrameLabels, Sample
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.files import read_json
from artstvg_cli.queries import check_queries
from artstvg_cli.results import MALFORMED, explain, number

_KINDS = {"captions": "declarative", "questions": "interrogative"}


def read_vidstg(path: Path, files: Files) -> tuple[list[Sample], dict[str, str]]:
    """The samples, and why each other is unusable. With no VidOR file at all, only times count."""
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
    has_boxes = any(vid in files.json for vid, *_ in asked)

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
            labels = _labels(record, tracks(vid)[sentence["target_id"]] if has_boxes else None)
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
    frames = range(record["temporal_gt"]["begin_fid"], record["temporal_gt"]["end_fid"])
    if not frames or number(record["fps"]) <= 0:
        raise ValueError("the event or the frame rate is empty")
    boxes = None if track is None else track[frames.start : frames.stop]
    if boxes is not None and len(boxes) != len(frames):
        raise ValueError("VidOR's boxes end before the event does")
    return FrameLabels(record["fps"], (int(record["width"]), int(record["height"])), frames, boxes)


def _tracks(trajectories: Any) -> dict[int, NDArray[np.float32]]:
    """Each target's boxes [frames, 4], interpolated where it has none."""
    rows: dict[int, list[list[float]]] = {}
    for frame, things in enumerate(trajectories):
        for thing in things:
            corners = (thing["bbox"][edge] for edge in ("xmin", "ymin", "xmax", "ymax"))
            rows.setdefault(thing["tid"], []).append([frame, *corners])
    every, tracks = np.arange(len(trajectories)), {}
    for target, known in rows.items():
        frames, *edges = np.array(known).T
        tracks[target] = np.stack([np.interp(every, frames, e) for e in edges], 1, dtype=np.float32)
    return tracks
