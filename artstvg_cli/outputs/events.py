"""An event is a hit, or several hits that a recorder split over consecutive files."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from artstvg_cli.core.results import Result, Tube
from artstvg_cli.core.text import with_track
from artstvg_cli.core.time_of_day import MAX_SEAM_S, camera_of

_NEAR_EDGE_S = 1.0  # a hit this near the end of its file may go on in the next
_MAX_JUMP = 1.5  # how far the target may move from one file to the next, in its own sizes


class Part(NamedTuple):
    result: Result
    tube: Tube


def camera(result: Result) -> str:
    return with_track(camera_of(result.video.path), result.video.track)


def began(result: Result) -> datetime | None:
    """Return when the video began by its camera's clock, without a time zone."""
    iso = result.video.recorded_at
    return datetime.fromisoformat(iso).replace(tzinfo=None) if iso else None


def events(results: Sequence[Result], query: str) -> list[list[Part]]:
    """Return each event as a list of its parts. Files with no time of day are ordered by name."""
    by_camera: dict[str, list[Result]] = defaultdict(list)
    for result in sorted(results, key=lambda r: (began(r) or datetime.min, r.video.path)):
        if any(answer.query == query for answer in result.results):
            by_camera[camera(result)].append(result)
    found: list[list[Part]] = []
    for of_camera in by_camera.values():
        unfinished: list[list[Part]] = []
        for before, result in zip([None, *of_camera], of_camera, strict=False):
            unfinished = unfinished if before and _follows(result, before) else []
            going_on = []
            for tube in (hit.tube for hit in result.hits if hit.query == query):
                jumps = [_jump(event[-1], tube) for event in unfinished]
                if jumps and min(jumps) <= _MAX_JUMP:
                    event = unfinished.pop(int(np.argmin(jumps)))
                else:
                    found.append(event := [])
                event.append(Part(result, tube))
                if tube.end >= result.video.duration - _NEAR_EDGE_S:
                    going_on.append(event)
            unfinished = going_on
    return found


def _follows(result: Result, before: Result) -> bool:
    a, b = before.video, result.video
    if a.path == b.path or (a.width, a.height) != (b.width, b.height):
        return False
    if a.recording or b.recording:
        return a.recording == b.recording
    if (start := began(result)) and (earlier := began(before)):
        return abs((start - earlier).total_seconds() - a.duration) <= MAX_SEAM_S
    return not (a.recorded_at or b.recorded_at)


def _jump(last: Part, tube: Tube) -> float:
    """Files that were searched together say what goes on. In others, the boxes must show it."""
    if last.result.video.recording:
        return 0.0 if tube.continued and tube.subject == last.tube.subject else np.inf
    if tube.start > _NEAR_EDGE_S or not (last.tube.boxes and tube.boxes):
        return np.inf
    a, b = (np.reshape(timed.box, (2, 2)) for timed in (last.tube.boxes[-1], tube.boxes[0]))
    return float(np.abs(a.mean(0) - b.mean(0)).max() / max(1, *(a[1] - a[0]), *(b[1] - b[0])))
