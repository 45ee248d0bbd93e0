"""MOTChallenge's boxes, for labelling tools: a line for each hit on each of the video's frames."""

import io
import zipfile
from contextlib import closing
from dataclasses import replace

import numpy as np

from artstvg_cli.core.results import Result
from artstvg_cli.core.text import one_line
from artstvg_cli.outputs.captions import NOT_VERIFIED
from artstvg_cli.video import FrameReader, VideoInfo

_MAX_LABEL_CHARACTERS = 64  # CVAT's


def to_mot(result: Result, info: VideoInfo) -> str:
    """Frames are counted by decoding them, since their rate may vary."""
    if not result.hits:
        return ""
    until_s = max(hit.tube.end for hit in result.hits)
    with closing(FrameReader(replace(info, span_s=(0, until_s)), None, 16).frames()) as frames:
        times_s = np.array([frame.time_s for frame in frames])
    rows = []
    for track, (query_number, _, tube) in enumerate(result.hits, 1):
        first, stop = times_s.searchsorted([tube.start - 1e-3, tube.end - 1e-3]).tolist()
        boxes = tube.boxes_at(times_s[first:stop]) if tube.boxes else np.empty((0, 4))
        for frame, (x1, y1, x2, y2) in enumerate(boxes, first + 1):
            if not tube.is_seen_at(times_s[frame - 1]):
                continue
            box = f"{x1:.1f},{y1:.1f},{x2 - x1:.1f},{y2 - y1:.1f}"
            rows.append((frame, track, f"{box},{tube.score},{query_number + 1},1"))
    return "".join(f"{frame},{track},{rest}\n" for frame, track, rest in sorted(rows))


def unverified_note(result: Result) -> str:
    """List the hits that are not verified, if any. MOT has no field for that."""
    ids = [str(track) for track, hit in enumerate(result.hits, 1) if not hit.tube.verified]
    return f"These ids are {NOT_VERIFIED}: {' '.join(ids)}\n" if ids else ""


def to_cvat(result: Result, info: VideoInfo) -> bytes:
    """The archive that CVAT takes as "MOT 1.1"."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("gt/gt.txt", to_mot(result, info))
        archive.writestr("gt/labels.txt", "".join(f"{label}\n" for label in labels(result)))
        if note := unverified_note(result):
            archive.writestr("unverified.txt", note)
    return data.getvalue()


def labels(result: Result) -> list[str]:
    """Return a unique label for each query, since readers refuse duplicates."""
    named: list[str] = []
    for number, answer in enumerate(result.results, 1):
        label = " ".join(one_line(answer.query).split())[:_MAX_LABEL_CHARACTERS].strip()
        while label in named:
            label = f"{label[: _MAX_LABEL_CHARACTERS - 8].strip()} ({number})"
            number += len(result.results)
        named.append(label)
    return named
