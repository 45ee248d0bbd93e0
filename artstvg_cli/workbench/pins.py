"""The standing questions, and which of their hits have been seen."""

import json
from collections.abc import Callable, Collection, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock

from artstvg_cli.core.arrays import Array
from artstvg_cli.core.boxes import box_iou
from artstvg_cli.core.files import read_json, write_text
from artstvg_cli.core.results import Tube
from artstvg_cli.core.validation import MALFORMED, Number, explain, validated
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.outputs.review.matching import MIN_BOX_IOU
from artstvg_cli.workbench.job import Job, Progress

_VERSION = 1
_Spot = tuple[Number, Number, Number, Number, Number]  # a hit's middle, and its box there


@dataclass(frozen=True)
class _Seen:
    """One video's hits. They go by place, since a file that grows gives each a new id."""

    footage: str
    spots: tuple[_Spot, ...]


_Pins = dict[str, dict[str, _Seen]]  # by the search's id, and then by the video's


class Pins:
    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, FileLock(path.with_suffix(".lock"))
        self.seen = self._read()  # it is replaced and not changed, so any thread can read it
        self._new: dict[str, tuple[object, list[str]]] = {}  # and what they were worked out from

    def unpin(self, search_id: str) -> None:
        self._change(lambda pins: {key: x for key, x in pins.items() if key != search_id})

    def mark_seen(self, job: Job, hits: Collection[str] | None = None) -> None:
        """This pins the search too. `hits` are each "section/hit"; None means all of them."""

        def marked(pins: _Pins) -> _Pins:
            seen = {**pins.get(job.asked.id, {})}
            for video, earlier, new in _unseen(job, seen):
                spots = [_spot(tube) for key, tube in new.items() if hits is None or key in hits]
                if spots and video.result:
                    seen[video.item.id] = _Seen(video.result.video.sha256 or "", (*earlier, *spots))
            return pins | {job.asked.id: seen}

        self._change(marked)

    def new_hits(self, job: Job) -> list[str]:
        """Return "section/hit" for each hit that has not been seen."""
        if (seen := self.seen.get(job.asked.id)) is None:
            return []
        source, known = (job.revision, seen), self._new.get(job.asked.id)
        if not known or known[0] != source:
            known = source, [key for _, _, new in _unseen(job, seen) for key in new]
            self._new[job.asked.id] = known
        return known[1]

    def _change(self, change: Callable[[_Pins], _Pins]) -> None:
        with self._lock:  # another server may have the same folder
            pins = change(self._read())
            stored = {key: {x: asdict(y) for x, y in seen.items()} for key, seen in pins.items()}
            write_text(self._path, json.dumps({"pins": _VERSION, "searches": stored}))
            self.seen = pins

    def _read(self) -> _Pins:
        if not self._path.exists():
            return {}
        try:
            if (data := read_json(self._path))["pins"] != _VERSION:
                raise ValueError(f"it is version {data['pins']!r}; this release reads {_VERSION}")
            return validated(_Pins, data["searches"])
        except MALFORMED as error:
            raise ArtstvgError(f"{self._path}: not a list of pins: {explain(error)}") from error


def _unseen(
    job: Job, seen: dict[str, _Seen]
) -> Iterator[tuple[Progress, tuple[_Spot, ...], dict[str, Tube]]]:
    """Yield each video, with what has been seen of it, and its other hits by "section/hit"."""
    videos = job.finished()
    here = {video.item.id for video in videos if not video.item.is_missing}
    renamed = {one.footage: one for key, one in seen.items() if key not in here}
    for video in videos:
        checksum = video.result.video.sha256 if video.result else None
        known = seen.get(video.item.id) or renamed.get(checksum or "")
        is_same = known and known.footage in (checksum, *video.item.growth.checksums)
        earlier = known.spots if known and is_same else ()
        spots = np.reshape(earlier, (-1, 5))
        with job.lock:
            listed = video.tubes if job.section(video) else {}
        new = {
            f"{video.item.id}/{key}": tube
            for key, (tube, kind) in listed.items()
            if kind == "hit" and not tube.continued and not _is_among(tube, spots)
        }
        yield video, earlier, new


def _spot(tube: Tube) -> _Spot:
    x1, y1, x2, y2 = tube.boxes_at(tube.middle).round(1).tolist()
    return round(tube.middle, 3), x1, y1, x2, y2


def _is_among(tube: Tube, spots: Array) -> bool:
    """`spots` are [N, 5]."""
    then = spots[(tube.start <= spots[:, 0]) & (spots[:, 0] <= tube.end)]
    return bool((box_iou(then[:, 1:], tube.boxes_at(then[:, 0])) >= MIN_BOX_IOU).any())
