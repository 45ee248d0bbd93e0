"""Which of some files follow one another, and so are one recording."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from artstvg_cli.core.time_of_day import MAX_SEAM_S, RecordingStart, camera_of, recording_start
from artstvg_cli.errors import UnreadableError
from artstvg_cli.index.probing import cached_probe
from artstvg_cli.runtime.cache import Cache
from artstvg_cli.video import WHOLE, FrameReader, VideoInfo

_NUMBERED = re.compile(r"(.*?)(\d+)\D{0,2}")
_TINY_PX, _END_S = (16, 12), 2.0  # a file's ends are compared this small; the last lies this near
_NOISE_LEVELS, _MAX_CHANGED = 15, 0.2  # of 255, and the share of pixels that may differ by more
# A search gives no result until its recording ends, so an endless one is taken a day at a time. It
# ends at this quiet hour once it has lasted the first of these, and in any case after the second.
_QUIET_HOUR = timedelta(hours=4)
_LONG_S, _LONGEST_S = 12 * 3600.0, 36 * 3600.0


class _File(NamedTuple):
    path: Path
    info: VideoInfo
    start: RecordingStart | None
    duration_s: float


def recordings(
    paths: Sequence[Path], track: int | None, cache: Cache | None
) -> Iterator[list[Path]]:
    """Yield each recording's files in turn. A file is opened only if its name is like another's."""
    by_camera = defaultdict[str, list[Path]](list)
    for path in paths:
        by_camera[_camera(path)].append(path)
    runs = {x: _runs(sorted(its, key=_place), track, cache) for x, its in by_camera.items()}
    done: set[Path] = set()
    for path in paths:
        while path not in done:
            run = [path] if len(by_camera[_camera(path)]) == 1 else next(runs[_camera(path)])
            done.update(run)
            yield run


def _camera(path: Path) -> str:
    """A bare number may be a camera's or a counter. Only the pictures can tell."""
    numbered = None if _named_start(path) else _NUMBERED.fullmatch(path.stem)
    return camera_of(str(path.with_name(f"{numbered[1]}000{path.suffix}") if numbered else path))


def _named_start(path: Path) -> datetime | None:
    start = recording_start(path.stem, None, 0)
    return start.at.replace(tzinfo=None) if start else None


def _number(path: Path) -> int | None:
    numbered = _NUMBERED.fullmatch(path.stem)
    return int(numbered[2]) if numbered else None


def _place(path: Path) -> tuple[datetime, Path, int, Path]:
    return _named_start(path) or datetime.min, path.parent, _number(path) or 0, path


def _runs(paths: Iterable[Path], track: int | None, cache: Cache | None) -> Iterator[list[Path]]:
    run: list[Path] = []
    last, length_s = None, 0.0
    for path in paths:
        try:
            info = cached_probe(cache, path, WHOLE, track)
            duration_s = info.header_duration_s or _ends(info, cache)["end_s"]
            start = recording_start(path.stem, info.creation_time, duration_s)
            file: _File | None = _File(path, info, start, duration_s)
            goes_on = (
                last and file and _follows(file, last, cache) and not _is_due(file, last, length_s)
            )
        except UnreadableError:  # the search itself will name it
            file, goes_on = None, False
        if run and not goes_on:
            yield run
            run, length_s = [], 0.0
        run.append(path)
        last, length_s = file, length_s + (file.duration_s if file else 0)
    yield run


def _follows(file: _File, before: _File, cache: Cache | None) -> bool:
    """By their times of day, or else if they are numbered in turn and the picture goes on."""
    a, b = before.info, file.info
    if (a.width, a.height) != (b.width, b.height) or a.pictures or b.pictures:
        return False
    if file.start and before.start:
        apart = file.start.at.replace(tzinfo=None) - before.start.at.replace(tzinfo=None)
        if apart and abs(apart.total_seconds() - before.duration_s) <= MAX_SEAM_S:
            return True
    if _named_start(file.path) or (_number(file.path) or 0) - 1 != _number(before.path):
        return False
    last, first = (
        np.frombuffer(bytes.fromhex(x), np.uint8)
        for x in (_ends(a, cache)["last"], _ends(b, cache)["first"])
    )
    return bool(
        (cv2.absdiff(last, first).reshape(-1, 3).max(1) > _NOISE_LEVELS).mean() <= _MAX_CHANGED
    )


def _is_due(file: _File, before: _File, length_s: float) -> bool:
    days = {(x.start.at - _QUIET_HOUR).date() for x in (file, before) if x.start}
    return length_s >= (_LONG_S if len(days) > 1 else _LONGEST_S)


def _ends(info: VideoInfo, cache: Cache | None) -> Any:
    """Return a file's first and last picture, each tiny and in hexadecimal, and when it ends."""

    def learn() -> dict[str, Any]:
        ends: dict[str, Any] = {}
        for name, seek_s in ("first", 0), ("last", (info.header_duration_s or 0) - _END_S):
            reader = FrameReader(info, None, 8 * max(_TINY_PX), seek_s)
            for frame in reader.frames():
                ends[name] = (
                    cv2.resize(frame.rgb, _TINY_PX, interpolation=cv2.INTER_AREA).tobytes().hex()
                )
                if name == "first":
                    break
            if name not in ends:
                raise UnreadableError(f"{info.path}: it has no {name} frame")
        return ends | {"end_s": reader.end_s}

    return (
        cache.files.get(info.path, info.files, f"ends of {info.track}", learn) if cache else learn()
    )
