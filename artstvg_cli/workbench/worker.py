"""The one thread that runs the models.

Searches come first, the latest first; then standing questions, indexing, and the overview.
"""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from artstvg_cli.core.listener import Listener
from artstvg_cli.core.results import Result
from artstvg_cli.core.text import one_line
from artstvg_cli.errors import ArtstvgError, UnreadableError, explained, memory_explained
from artstvg_cli.index.consecutive import recordings
from artstvg_cli.outputs.last_run import RunRecord
from artstvg_cli.outputs.ledger import Unsearched
from artstvg_cli.runtime.interrupt import Interrupt, Interrupted
from artstvg_cli.search.folder import FolderItem, search_recording
from artstvg_cli.session import Session
from artstvg_cli.video import FileFootage
from artstvg_cli.workbench.job import Job, Progress, State
from artstvg_cli.workbench.library import Item, Library
from artstvg_cli.workbench.overviews import Overviews
from artstvg_cli.workbench.preview import Preview
from artstvg_cli.workbench.review_file import ReviewFile

_IDLE_S = 0.25
_log = logging.getLogger("artstvg")


class Worker:
    def __init__(
        self,
        session: Session,
        library: Library,
        review: ReviewFile,
        overviews: Overviews,
        jobs: Callable[[], list[Job]],
    ) -> None:
        """`jobs` gives the searches that have been asked, the latest first; then the pinned."""
        self._overviews = overviews
        self._session, self._library, self._review, self._jobs = session, library, review, jobs
        self.interrupt = Interrupt()  # set it to have the worker choose its task again
        self.is_ready = False
        self._protected: object = None  # the library's files, when they were last protected

    def run(self, stop: threading.Event) -> None:
        with memory_explained():
            self._session.open_grounder.warm_up()
        self.is_ready = True
        with self.interrupt.checked_by_models():
            while True:
                self.interrupt.clear()
                if stop.is_set():
                    return
                with suppress(Interrupted):
                    if job := self._next_job():
                        self._search(job)
                    elif item := self._next_item():
                        self._index(item)
                    elif not self._survey():
                        self.interrupt.wait(_IDLE_S)

    def _next_job(self) -> Job | None:
        """The latest search and the pinned ones take in the files that have come or changed."""
        jobs = self._jobs()
        if active := next((job for job in jobs if job.is_active), None):
            return active
        for job in jobs:
            with job.lock:
                if (job.is_latest or job.is_pinned) and job.state == "done" and job.due():
                    job.state = "waiting"
                    return job
        return None

    def _next_item(self) -> Item | None:
        return next((x for x in self._library.items.values() if x.state == "waiting"), None)

    def _index(self, item: Item) -> None:
        library, taken = self._library, item.taken

        def on_progress(_: int, time_s: float) -> None:
            item.indexed_s = time_s
            self.interrupt.check()

        changes: dict[str, object] = {"state": "waiting"}
        try:
            footage = library.read(item)
            self._protect_cache()
            library.update(item, state="indexing")
            with memory_explained():
                coverage = self._session.open_grounder.index.visit_rows(footage, lambda _: None)
            if coverage:
                changes = _indexed(item, coverage.end_s, coverage.damage)
            else:  # this indexes it, and shows who is there meanwhile
                (found,) = self._overviews.survey(self._session, [item], [footage], on_progress)
                self._session.require_indexed(footage, found.damage, is_kept=False)
                changes = _indexed(item, found.video.duration, found.damage) | {"survey": "alone"}
        except Exception as error:  # one video must not end the server
            changes = {"state": "failed", "error": item.reason(error)}
            report_error(error)
        finally:
            self._leave_item(item, taken, changes)

    def _survey(self) -> bool:
        """Give the indexed videos their overviews, until there is other work. False if all have."""
        indexed = {
            x.path: x for x in self._library.present if x.state == "indexed" and x.seen == x.taken
        }
        if all(item.survey == "done" for item in indexed.values()):
            return False
        for paths in recordings([*indexed][::-1], None, self._session.cache):  # the latest first
            self.interrupt.check()
            items = [indexed[path] for path in paths]
            if all(item.survey == "done" for item in items):
                continue
            taken = [item.taken for item in items]
            try:
                if len(items) > 1 or items[0].survey == "none":
                    files = [*map(self._library.read, items)]
                    self._overviews.survey(
                        self._session, items, files, lambda *_: self.interrupt.check()
                    )
            except Exception as error:
                report_error(error)
            for item, its_taken in zip(items, taken, strict=True):
                self._leave_item(item, its_taken, {"survey": "done"})
            if self._next_item() or self._next_job():
                break
        return True

    def _leave_item(self, item: Item, taken: object, changes: dict[str, object]) -> None:
        if item.taken == taken and not item.is_missing:  # or else it has changed meanwhile
            self._library.update(item, **changes)

    def _protect_cache(self) -> None:
        """Keep the library's earlier videos from being dropped to make room for its later ones."""
        assert self._session.cache
        if (files := {x.path: x.taken for x in self._library.present}) != self._protected:
            self._session.cache.begin_run(files)
            self._protected = files

    def _search(self, job: Job) -> None:
        with job.lock:
            if not job.is_active:
                return
            job.state, job.error = "searching", None
        # What a command takes for the last search is what was asked last, and no standing question.
        record = RunRecord(job.ledger.output)
        is_last_run = job.is_latest or not job.is_pinned or not record.hold()

        def note(videos: Sequence[Progress]) -> None:
            for video in videos if is_last_run else ():
                if video.saved:
                    record.add(video.saved.name)
            record.hold()

        try:
            self._protect_cache()
            if is_last_run:
                record.begin()
            if not job.is_previewed:
                Preview(job, self._session, self._library, self.interrupt).run()
                job.is_previewed = True
            self._session.prepare(job.search.request.queries)
            note(job.finished())
            for videos in self._due_recordings(job):
                self.interrupt.check()
                self._search_recording(job, videos)
                note(videos)
            if is_last_run:
                record.finish(video.saved.name for video in job.finished() if video.saved)
            _leave(job, "done")
        except Interrupted:
            _leave(job, "waiting")
            raise
        except Exception as error:  # nor must one search
            job.error = one_line(explained(error))
            report_error(error)
            job.end_early("failed")

    def _due_recordings(self, job: Job) -> list[list[Progress]]:
        """A file that is due is searched with all of its recording. The likeliest come first."""
        due, groups = job.due(), []
        present = {x.item.path: x for x in job.videos() if not x.item.is_missing}
        for paths in recordings([*present], None, self._session.cache):
            self.interrupt.check()
            groups.append([present[path] for path in paths])
        wanted = [videos for videos in groups if not set(videos).isdisjoint(due)]
        return sorted(wanted, key=lambda videos: min(map(_likeliest_first, videos)))

    def _search_recording(self, job: Job, videos: Sequence[Progress]) -> None:
        taken = {video: video.item.taken for video in videos}
        opened: dict[Path, tuple[Progress, FileFootage]] = {}

        def run(_: object, items: Sequence[FolderItem]) -> list[Result]:
            its, files = zip(*(opened[item.path] for item in items), strict=True)
            # A search indexes as it goes.
            changes = {
                x: dict[str, object](state="waiting") for x in its if x.item.state == "waiting"
            }
            for video in changes:
                self._library.update(video.item, state="indexing")
            try:
                listeners = [*map(partial(self._listen, job, its), its, files)]
                results = self._session.search_recording(files, job.search.request, listeners)
                for video, result in zip(its, results, strict=True):
                    if video in changes and not result.damage:
                        changes[video] = _indexed(video.item, result.video.duration, None)
                return results
            finally:
                for video, its_changes in changes.items():
                    self._leave_item(video.item, taken[video], its_changes)

        for number, video in enumerate(videos):
            item = video.item
            job.doing = {"video": one_line(str(item.name)), "phase": "reading", "share": 0.0}
            try:
                opened[item.path] = video, self._library.read(item)  # which renews its checksum
            except UnreadableError as error:
                unsearched = Unsearched(str(item.path), None, [job.name], item.reason(error))
                job.ledger.fail(job.ledger.key(item.path), unsearched)
                self._fail(job, video, taken[video], unsearched.reason)
                for side in filter(None, (videos[:number], videos[number + 1 :])):
                    self._search_recording(job, side)
                return
        items = [FolderItem(video.item.path, None, video.item.name, 0) for video in videos]
        outcomes = search_recording(items, job.search, run, job.ledger, self._session.cache)
        for video, outcome in zip(videos, outcomes, strict=True):
            if outcome.result and outcome.saved:
                carry_decisions_over(self._review, video.item, outcome.result)
                done = {
                    "taken": taken[video],
                    "is_confirmed": True,
                    "candidates": {},
                    "guesses": {},
                }
                job.set_result(video, outcome.result, outcome.saved, **done)
            else:
                self._fail(job, video, taken[video], video.item.reason(outcome.error or ""))

    def _fail(self, job: Job, video: Progress, taken: object, reason: str) -> None:
        """A video that has only gone keeps its result, and is due again when it comes back."""
        if not video.item.path.exists():
            with suppress(OSError):
                self._library.scan()
        job.update(video, candidates={}, guesses={})
        if not video.item.is_missing:
            job.update(video, taken=taken, result=None, saved=None, change="none", error=reason)

    def _listen(
        self, job: Job, recording: Sequence[Progress], video: Progress, footage: FileFootage
    ) -> Listener:
        video.draft = job.draft_for(video, footage)
        name, length_s = one_line(str(video.item.name)), video.draft.video.duration

        def on_progress(time_s: float) -> None:
            video.item.indexed_s = time_s
            share = min(1, time_s / length_s) if length_s else 0
            job.doing = {"video": name, "phase": "reading", "share": round(share, 3)}
            self.interrupt.check()

        def on_verifying(*_: object) -> None:
            job.doing = {"video": name, "phase": "checking", "share": 1}
            for each in recording:
                job.drop_guesses(each)
            self.interrupt.check()

        tell = partial(job.add_candidate, video)
        return Listener(on_progress, on_candidate=tell, on_verifying=on_verifying)


def _indexed(item: Item, length_s: float, damage: str | None) -> dict[str, object]:
    video = item.video and replace(item.video, duration=round(length_s, 3))
    return {"state": "indexed", "error": damage and f"it is damaged ({damage})", "video": video}


def carry_decisions_over(review: ReviewFile, item: Item, result: Result) -> None:
    """Before a result is shown, give it the decisions from when its file was shorter."""
    if len(earlier := item.growth.checksums) > 1 and result.video.sha256 in earlier:
        review.carry_over(earlier, result.video.sha256)


def _leave(job: Job, state: State) -> None:
    """End the worker's turn on a job. One that was stopped or asked again meanwhile stays so."""
    with job.lock:
        job.doing = None
        if job.state == "searching":
            job.state = state


def _likeliest_first(video: Progress) -> tuple[float, float, bool]:
    best = max((tube.score for tube in video.pending), default=0)
    return -best, -video.evidence, video.item.state != "indexed"


def report_error(error: Exception) -> None:
    if isinstance(error, ArtstvgError | OSError):
        _log.error("%s", explained(error))
    else:
        _log.error("a fault in artstvg: %r", error)
