"""A COCO data set: a JPEG of each frame in which a hit has a box, and one file of annotations."""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from artstvg_cli.core.arrays import Picture
from artstvg_cli.core.files import read_json, remove, require_writable, write_bytes, write_text
from artstvg_cli.core.results import Hit, Result
from artstvg_cli.core.text import one_line
from artstvg_cli.core.validation import MALFORMED
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.outputs.excerpt import pictures_of_runs
from artstvg_cli.outputs.names import shortened
from artstvg_cli.video import VideoInfo

ANNOTATIONS = "_annotations.coco.json"
_INFO = {"description": "artstvg hits", "version": "1"}
_JPEG_QUALITY, _MAX_STEM_BYTES = 92, 100
_SEEK_FROM_S = 10.0  # a shorter gap is quicker to decode than to seek over
Json = dict[str, Any]


class CocoFolder:
    """It is sent on whole, so it keeps no frame of an earlier export."""

    def __init__(self, path: Path) -> None:
        require_writable(path)
        self._path, self._earlier = path, _earlier_frames(path / ANNOTATIONS)
        self._tables: dict[str, list[Json]] = {"videos": [], "images": [], "annotations": []}
        self._categories: dict[str, int] = {}
        self._tracks: dict[tuple[int, int | None, int], int] = defaultdict(count(1).__next__)

    def add(self, result: Result, info: VideoInfo, stem: str, name: str) -> None:
        """`name` is the video's, as others may see it. The frames' names begin with `stem`."""
        video_id = self._append("videos", name=one_line(name), sha256=result.video.sha256)
        hits = [hit for hit in result.hits if hit.tube.boxes]
        sampled = ((x.time, hit.tube) for hit in hits for x in hit.tube.boxes)
        times_s = sorted({time_s for time_s, tube in sampled if tube.start <= time_s < tube.end})
        waiting, current = hits[::-1], list[Hit]()
        for time_s, rgb in _pictures(info, times_s):
            while waiting and waiting[-1].tube.start <= time_s:
                current.append(waiting.pop())
            current = [hit for hit in current if time_s < hit.tube.end]
            image_id = self._append(
                "images",
                file_name=self._save(
                    rgb, f"{shortened(stem, _MAX_STEM_BYTES)}-v{video_id}", time_s
                ),
                width=info.width,
                height=info.height,
                video_id=video_id,
                time=time_s,
            )
            for hit in (hit for hit in current if hit.tube.is_seen_at(time_s)):
                self._annotate(hit, time_s, image_id, video_id, info)

    def finish(self) -> Path:
        categories = [{"id": number, "name": name} for name, number in self._categories.items()]
        data = {"info": _INFO, "categories": categories, **self._tables}
        write_text(path := self._path / ANNOTATIONS, json.dumps(data) + "\n")
        for name in self._earlier - {image["file_name"] for image in self._tables["images"]}:
            remove(self._path / name)
        return path

    def _annotate(
        self, hit: Hit, time_s: float, image_id: int, video_id: int, info: VideoInfo
    ) -> None:
        tube = hit.tube
        others = ((other.text, tube.of_other(other)) for other in tube.others if other.boxes)
        for part, (label, one) in enumerate([(hit.query, tube), *others]):
            x1, y1, x2, y2 = one.boxes_at(time_s).clip(0, (info.width, info.height) * 2).tolist()
            track_id = self._tracks[video_id, tube.number, part]
            self._append(
                "annotations",
                image_id=image_id,
                category_id=self._categories.setdefault(one_line(label), len(self._categories) + 1),
                bbox=[round(x, 1) for x in (x1, y1, x2 - x1, y2 - y1)],
                area=round((x2 - x1) * (y2 - y1), 1),
                iscrowd=0,
                track_id=track_id,
                score=tube.score,
                attributes={"track_id": track_id, "hit": tube.number, "verified": tube.verified},
            )

    def _append(self, table: str, **fields: Any) -> int:
        rows = self._tables[table]
        rows.append({"id": len(rows) + 1, **fields})
        return len(rows)

    def _save(self, rgb: Picture, stem: str, time_s: float) -> str:
        path = self._path / f"{stem}-{round(1000 * time_s):09}ms.jpg"
        bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
        _, jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
        write_bytes(path, jpeg.tobytes())
        return path.name


def _pictures(info: VideoInfo, times_s: list[float]) -> Iterator[tuple[float, Picture]]:
    seeks = np.flatnonzero(np.diff(times_s) > _SEEK_FROM_S) + 1
    return pictures_of_runs(info, (run_s.tolist() for run_s in np.split(np.array(times_s), seeks)))


def _earlier_frames(annotations: Path) -> set[str]:
    if not annotations.exists():
        return set()
    try:
        if (data := read_json(annotations))["info"] != _INFO:
            raise ValueError
        return {Path(image["file_name"]).name for image in data["images"]}
    except MALFORMED as error:
        raise ArtstvgError(
            f"{annotations}: artstvg did not write this data set; give another folder"
        ) from error
