"""Keeps a search's hits ranked by what the review teaches, as decisions and results come."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakKeyDictionary

from artstvg_cli.core.results import Result
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.outputs.review.identity import folded
from artstvg_cli.outputs.review.matching import decisions_by_hit
from artstvg_cli.outputs.review.teaching import Lessons, lessons_in, taught
from artstvg_cli.workbench.job import Job
from artstvg_cli.workbench.review_file import ReviewFile


class _Known(NamedTuple):
    """What a search was last ranked by."""

    revision: str  # of the review
    results: Sequence[Result]
    verdicts: dict[str, str]  # by `hit_id`
    lessons: Lessons


class Ranker:
    def __init__(self, review: ReviewFile) -> None:
        self._review, self._lock = review, threading.Lock()
        self._known = WeakKeyDictionary[Job, _Known]()

    def rank(self, job: Job, alike: Callable[[], Sequence[Job]]) -> None:
        """`alike` gives the other searches for its query, as in a zone. They teach it too."""
        with self._lock, suppress(ArtstvgError):  # while the review cannot be read, nothing moves
            revision, known = self._review.revision, self._known.get(job, _Known("", (), {}, {}))
            results = [x.result for one in (job, *alike()) for x in one.finished() if x.result]
            if known.revision == revision and [*map(id, known.results)] == [*map(id, results)]:
                return
            query, every = folded(job.name), self._review.read()
            its = {
                key: x for key, x in every.items() if folded(str(x.get("query", query))) == query
            }
            decided = decisions_by_hit(its, results)
            verdicts = {key: x["verdict"] for key, x in decided.items() if x.get("verdict")}
            is_same = verdicts == known.verdicts
            lessons = known.lessons if is_same else lessons_in(decided, results)
            for video in job.finished():
                result, (source, ranked) = video.result, video.ranked or (None, None)
                if result and not (is_same and source is result):
                    new = taught(result, lessons, decided)
                    if new != (ranked if source is result else result):
                        job.update(video, ranked=(result, new))
                    elif source is not result:
                        video.ranked = result, result
            self._known[job] = _Known(revision, results, verdicts, lessons)
