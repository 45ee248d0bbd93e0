"""How a review names a hit, its footage and its query."""

import hashlib
from pathlib import Path

from artstvg_cli.core.results import Hit, Result, Video


def hit_id(result: Result, hit: Hit) -> str:
    """Return an id that survives a move of the result, and fits no hit of another search."""
    video, tube = result.video, hit.tube
    where = [[float(x) for x in timed.box] for timed in tube.boxes[:1]]
    score = tube.learnt.score_before if tube.learnt else tube.score
    when = [float(x) for x in (tube.start, tube.end, score)]
    facts = video.sha256 or video.path, Path(video.path).name, video.track, hit.query, when, where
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
