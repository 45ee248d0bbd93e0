"""How a review names a hit, its footage and its query."""

import hashlib
from functools import lru_cache
from pathlib import Path

from artstvg_cli.core.results import Hit, Result, TimedBox, Video


def hit_id(result: Result, hit: Hit) -> str:
    """Return an id that survives a move of the result, and fits no hit of another search."""
    video, tube = result.video, hit.tube
    score = tube.learnt.score_before if tube.learnt else tube.score
    source = video.sha256, video.path, video.track
    return _id_of(*source, hit.query, (tube.start, tube.end, score), tube.boxes[:1])


@lru_cache(2**16)  # each decision on the page asks for every hit's id several times
def _id_of(
    sha256: str | None,
    path: str,
    track: int | None,
    query: str,
    numbers: tuple[float, ...],
    boxes: tuple[TimedBox, ...],
) -> str:
    when, where = [*map(float, numbers)], [[*map(float, timed.box)] for timed in boxes]
    facts = sha256 or path, Path(path).name, track, query, when, where
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


def hit_ids(result: Result) -> dict[int | None, str]:
    """Return each hit's id by its number, which a selection does not change."""
    return {hit.tube.number: hit_id(result, hit) for hit in result.listed}


def footage_id(video: Video) -> str:
    """Return the checksum. A stream has none, and is other footage each time that it is read."""
    facts = video.path, float(video.duration), video.recorded_at
    return video.sha256 or hashlib.sha256(ascii(facts).encode()).hexdigest()


def folded(query: str) -> str:
    return " ".join(query.casefold().split())
