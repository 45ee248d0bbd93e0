"""A search's first seconds, in which it only guesses at candidates in the indexed videos.

The user then has something to look at, and the search can begin with the likeliest video.
"""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

from artstvg_cli.core.listener import Listener
from artstvg_cli.errors import UnreadableError
from artstvg_cli.runtime.interrupt import Interrupt
from artstvg_cli.session import Session
from artstvg_cli.video import FileFootage
from artstvg_cli.workbench.job import SIGHTING, Job, Progress
from artstvg_cli.workbench.library import Library

_SIGHTINGS_S, _WHOLE_S = 2.5, 5.0  # after it began, the first part ends, and then the second


class _OutOfTimeError(Exception):
    pass


class Preview:
    def __init__(self, job: Job, session: Session, library: Library, interrupt: Interrupt) -> None:
        self._job, self._library, self._interrupt = job, library, interrupt
        self._grounder, self._began_s = session.open_grounder, time.monotonic()

    def run(self) -> None:
        videos = [x for x in self._job.due() if x.item.state == "indexed" and not x.standing]
        with suppress(_OutOfTimeError):
            self._show_sightings(videos)
        with suppress(_OutOfTimeError):
            self._show_candidates(sorted(videos, key=lambda video: -video.evidence))

    def _show_sightings(self, videos: Iterable[Progress]) -> None:
        """Show each that is the best so far. They come at once, however long the videos are."""
        best = -math.inf
        for video, footage in self._indexed(videos, _SIGHTINGS_S):
            if sighting := self._grounder.best_sighting(footage, self._job.search.request):
                video.evidence, tube = sighting
                if tube and video.evidence > best:
                    best = video.evidence
                    self._job.add_guess(video, SIGHTING, [tube])

    def _show_candidates(self, videos: Iterable[Progress]) -> None:
        for video, footage in self._indexed(videos, _WHOLE_S):
            guess = partial(self._job.add_guess, video)
            listener = Listener(lambda _: self._check(_WHOLE_S), on_candidate=guess)
            with suppress(UnreadableError):
                self._grounder.preview(footage, self._job.search.request, listener)

    def _indexed(
        self, videos: Iterable[Progress], limit_s: float
    ) -> Iterator[tuple[Progress, FileFootage]]:
        for video in videos:
            self._check(limit_s)
            with suppress(UnreadableError):  # the search itself will name it
                footage = self._library.read(video.item)
                if self._grounder.index.visit_rows(footage, lambda _: None):
                    video.draft = self._job.draft_for(video, footage)
                    yield video, footage

    def _check(self, limit_s: float) -> None:
        self._interrupt.check()
        if time.monotonic() - self._began_s > limit_s:
            raise _OutOfTimeError
