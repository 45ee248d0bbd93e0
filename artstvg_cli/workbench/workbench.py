"""All that the server does, apart from HTTP: `app.py` only calls the methods here.

Three kinds of thread share it. One scans the folders, one runs the models, and the others answer
requests.
"""

import threading
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from artstvg_cli.core.request import Request, check_queries
from artstvg_cli.core.results import STOPPED, Result
from artstvg_cli.core.snapshot import CHANGES
from artstvg_cli.core.text import one_line
from artstvg_cli.core.zones import Zones
from artstvg_cli.errors import ArtstvgError, UnreadableError, UsageError, explained
from artstvg_cli.outputs.exports.formats import NEED_NO_VIDEO
from artstvg_cli.outputs.ledger import Ledger
from artstvg_cli.outputs.page.sections import Json
from artstvg_cli.outputs.page.thumbnails import example_thumbnail
from artstvg_cli.outputs.review.finding import REVIEW_NAME, remember_review
from artstvg_cli.outputs.review.identity import folded
from artstvg_cli.outputs.review.merging import Review
from artstvg_cli.outputs.review.selection import Selection
from artstvg_cli.outputs.saved import SavedResults
from artstvg_cli.outputs.sources import source_changes
from artstvg_cli.search.folder import ledger_for, require_apart
from artstvg_cli.search.options import Search
from artstvg_cli.session import Session
from artstvg_cli.video import WHOLE, ReadOptions, VideoInfo, pictures_at
from artstvg_cli.workbench.downloads import Downloads, Order
from artstvg_cli.workbench.errors import ChangedError, NotFoundError, NotReadyError
from artstvg_cli.workbench.examples import Examples
from artstvg_cli.workbench.history import Asked, History
from artstvg_cli.workbench.job import Job
from artstvg_cli.workbench.library import Item, Library
from artstvg_cli.workbench.media import Media
from artstvg_cli.workbench.output import OutputFolder
from artstvg_cli.workbench.overviews import Overviews
from artstvg_cli.workbench.pins import Pins
from artstvg_cli.workbench.ranking import Ranker
from artstvg_cli.workbench.review_file import ReviewFile
from artstvg_cli.workbench.worker import Worker, carry_decisions_over, report_error

_SCAN_EVERY_S = 1.0
_SCAN_REST = 20  # after a slow scan, the next waits this many times as long as it took
_OPEN_SEARCHES = 8  # which stay in memory once they have ended; others are read from disk again
# Decisions in this many of a query's latest other searches, as in other zones, teach it too.
_TEACHING_SEARCHES = 6


class Workbench:
    def __init__(
        self,
        session: Session,
        inputs: Sequence[Path],
        output: Path,
        review: Path | None,
        scratch: Path,
    ) -> None:
        assert session.cache
        require_apart(inputs, output)
        for path in inputs:
            if not (path.exists() or pictures_at(path)):
                raise ArtstvgError(f"{path}: no such file or folder")
        self._session, self._output = session, OutputFolder(output)
        self.library = Library(inputs, output, self._output.state / "recordings", session.cache)
        self.review = ReviewFile(review or output / REVIEW_NAME)
        remember_review(output, self.review.path)
        self.history = History(self._output.state / "history.json")
        self.pins, self._ranker = Pins(self._output.state / "pins.json"), Ranker(self.review)
        self.examples = Examples(self._output, self.library)
        self.overviews = Overviews(scratch, self.library)
        self.media, self.downloads = Media(scratch), Downloads(scratch)
        self._identity, self._lock = session.identity, threading.RLock()
        self._open: dict[str, Job] = {}  # the latest to be used is last
        self._asked: list[Job] = []  # since the server began, the latest first
        self._worker = Worker(session, self.library, self.review, self.overviews, self._jobs)
        self._stop = threading.Event()
        self._pinned: dict[str, Job | str] = {}  # by id; a text says why one cannot be opened
        self.library.scan()

    def run(self) -> None:
        """Load the models, and work until `stop` or Ctrl-C."""
        threading.Thread(target=self._watch, daemon=True).start()
        try:
            self._worker.run(self._stop)
        finally:
            self._stop.set()
            for job in self._jobs():
                self.cancel(job)

    def stop(self) -> None:
        self._stop.set()
        self._worker.interrupt.set()

    def _watch(self) -> None:
        """Scan the folders. Checksums are taken here, so that a search does not wait for one."""
        scan_at_s = 0.0
        while not self._stop.is_set():
            if (began_s := time.monotonic()) >= scan_at_s:
                with suppress(OSError):  # a file went while it was being listed
                    self.library.scan()
                self._open_pinned()
                scan_at_s = began_s + max(_SCAN_EVERY_S, _SCAN_REST * (time.monotonic() - began_s))
            if item := next((x for x in self.library.items.values() if x.state == "new"), None):
                try:
                    self.library.read(item)
                except ArtstvgError as error:
                    if not item.is_missing:
                        self.library.update(item, state="failed", error=item.reason(error))
                        report_error(error)
            else:
                self._stop.wait(scan_at_s - time.monotonic())

    def _jobs(self) -> list[Job]:
        pinned = (x for x in [*self._pinned.values()] if isinstance(x, Job))
        return [*self._asked, *(job for job in pinned if job not in self._asked)]

    def _open_pinned(self) -> None:
        """One that cannot be opened, as when its example's video is away, is tried again."""
        for key in self.pins.seen:
            if not isinstance(self._pinned.get(key), Job):
                try:
                    opened: Job | str = self._job_for(self._past(key))
                except (ArtstvgError, OSError) as error:
                    opened = one_line(explained(error))
                self._keep_pinned(key, opened)

    def _keep_pinned(self, key: str, job: Job | str) -> None:
        with self._lock:
            if key in self.pins.seen:
                self._pinned[key] = job
                if isinstance(job, Job):
                    job.is_pinned = True
                    job.state = "done" if job.state == "stopped" else job.state  # so it goes on

    def pin(self, job: Job) -> None:
        """The hits that it has now are not new."""
        self._output.require_there()
        self.pins.mark_seen(job, () if job.is_pinned else None)
        self._keep_pinned(job.asked.id, job)

    def unpin(self, key: str) -> None:
        self._past(key)
        self._output.require_there()
        with self._lock:
            self.pins.unpin(key)
            if isinstance(job := self._pinned.pop(key, None), Job):
                job.is_pinned = False
                if job.is_active and job not in self._asked:
                    self._asked = [*self._asked, job]  # so that it is finished

    def mark_seen(self, job: Job, hits: Collection[str] | None) -> None:
        if job.is_pinned:
            self._output.require_there()
            self.pins.mark_seen(job, hits)

    def pinned(self) -> list[Json]:
        """Return each standing question, with how many of its hits are new."""
        listed = []
        for key, job in [*self._pinned.items()]:
            if isinstance(job, Job):
                self._rank(job)
                state, new = job.state_of(job.videos()), len(self.pins.new_hits(job))
                one = {"name": job.name, "state": state, "error": job.error, "new": new}
            else:
                past = self.history.searches.get(key)
                name = past and (past.asked.query or past.asked.like or past.asked.like_action)
                one = {"name": name or key, "state": "failed", "error": job, "new": 0}
            listed.append({"id": key, **one})
        return listed

    def search_json(self, job: Job, since: str = "") -> Json:
        self._rank(job)
        return job.to_json(since) | {"new": len(new := self.pins.new_hits(job)), "new_hits": new}

    def _rank(self, job: Job) -> None:
        def subject_of(asked: Asked) -> object:
            return folded(asked.query), asked.like, asked.like_action

        alike = []
        for past in self.history.searches.values():
            if past.asked != job.asked and subject_of(past.asked) == subject_of(job.asked):
                alike.append(past.asked)
        self._ranker.rank(job, lambda: [*map(self._job_for, alike[:_TEACHING_SEARCHES])])

    def status(self) -> Json:
        items = self.library.present
        latest = next(iter(self.history.searches.values()), None)
        states = [item.state for item in items]
        indexing = next((item for item in items if item.state == "indexing"), None)
        return {
            "ready": self._worker.is_ready,
            "videos": len(states),
            "indexed": states.count("indexed"),
            "failed": states.count("failed"),
            "missing": sum(item.is_missing for item in self.library.without_renamed()),
            "searching": next((job.name for job in self._jobs() if job.state == "searching"), None),
            "pinned": self.pinned(),
            "indexing": indexing and {"video": indexing.id, "seconds": indexing.indexed_s},
            "review": str(self.review.path),
            "revisions": {
                "videos": self.library.revision,
                "review": self.review.revision,
                "searches": latest and f"{latest.asked.id} {latest.at}",
            },
        }

    def plan(self, query: str) -> Json:
        check_queries([query])
        if not self._worker.is_ready:
            raise NotReadyError("the models are still loading")
        from artstvg_cli.query.explanation import explanation
        from artstvg_cli.query.reader import read

        return {"plan": asdict(plan := read(query)), "explanation": [*explanation(plan)]}

    def ask(self, asked: Asked) -> Job:
        """Begin a search, or go on with it. It comes before any that was asked earlier."""
        asked = replace(asked, query=asked.query.strip())
        cameras = {one_line(item.camera) for item in self.library.items.values()}
        if asked.camera is not None and asked.camera not in cameras:
            raise UsageError(f"there is no camera {asked.camera[:80]!r}")
        self._output.require_there()
        job = self._job_for(asked)
        self._output.begin_list(asked.id, ())
        self.history.add(asked)
        with self._lock, job.lock:
            for video in job.videos():  # a file may have changed too lately to have been noticed
                if not video.is_confirmed or video.error or video.item.seen != video.item.taken:
                    video.taken = None
            if job.state != "searching":
                job.state, job.is_previewed = "waiting", False
            for other in self._asked:
                other.is_latest = False
            job.is_latest = True
            self._asked = [job, *(x for x in self._asked if x is not job and x.is_active)]
        self._worker.interrupt.set()
        return job

    def cancel(self, job: Job) -> None:
        with job.lock:
            if job.is_active:
                job.end_early("stopped")
                self._worker.interrupt.set()

    def job(self, key: str) -> Job:
        return self._job_for(self._past(key))

    def _past(self, key: str) -> Asked:
        if key not in self.history.searches:
            raise NotFoundError("there is no such search")
        return self.history.searches[key].asked

    def open_results(self) -> list[Result]:
        with self._lock:
            return [x.result for job in self._open.values() for x in job.videos() if x.result]

    def _job_for(self, asked: Asked) -> Job:
        with self._lock:
            job = self._open.pop(asked.id, None)
            if job:
                self._open[asked.id] = job
                return job
        job = self._load(asked)  # which may be slow, so other requests are not held up
        with self._lock:
            for key, old in [*self._open.items()][:-_OPEN_SEARCHES]:
                if old not in self._asked and not old.is_pinned:
                    del self._open[key]
            return self._open.setdefault(asked.id, job)

    def _load(self, asked: Asked) -> Job:
        """Take the results that are on disk. No model is needed, so they can be seen at once."""
        examples = (self.examples.looks(asked.like),) if asked.like else ()
        actions = (self.examples.action(asked.like_action),) if asked.like_action else ()
        queries = (asked.query,) if asked.query or not (examples or actions) else ()
        zones = Zones.parse(asked.zones, ())
        request = Request(queries, examples=examples, zones=zones, actions=actions)
        search = Search(request, WHOLE, ReadOptions())
        self._output.require_there()
        ledger = ledger_for(self._output.path, search, self._identity)
        job = Job(asked, search, ledger, self.library, self._output)
        if asked.id in self.history.searches:
            self._take_listed_results(job)
        for video in job.videos():
            item = video.item
            if item.state == "failed":
                job.update(video, taken=item.taken, error=item.error)
            elif not (video.result or item.is_missing) and (done := _made_by_ground(ledger, item)):
                job.update(video, result=done[0], saved=done[1], taken=item.taken)
            if video.result:
                carry_decisions_over(self.review, item, video.result)
        job.state = "stopped" if job.due() else "done"
        return job

    def _take_listed_results(self, job: Job) -> None:
        results = self._output.results_of(job.asked.id, job.search.request)
        with suppress(OSError):  # a full disk must not keep a search from being seen
            self._output.begin_list(job.asked.id, results)
        items = {saved: self.library.expect(result.video) for saved, result in results.items()}
        videos, changes = {x.item: x for x in job.every_video()}, source_changes(results)
        for saved, result in results.items():
            if (item := items[saved]) and (video := videos.get(item)):
                if changes[saved] == "replaced":
                    self.library.settle(item)  # it may only have grown
                is_whole = changes[saved] != "replaced" and result.damage != STOPPED
                job.update(
                    video, result=result, saved=saved, taken=item.taken if is_whole else None
                )

    def example_picture(self, job: Job) -> bytes:
        if not (examples := job.search.request.examples):
            raise NotFoundError("this is not a search by example")
        return example_thumbnail(examples[0])

    def thumbnail(self, job: Job, video_id: str, hit_id: str) -> bytes:
        with job.lock:
            video = next((x for x in job.videos() if x.item.id == video_id), None)
            if not (video and (section := job.section(video)) and hit_id in video.tubes):
                raise NotFoundError("this search has no such hit")
            tubes = video.tubes
        info = self.library.source(video.item, section["video"]["sha256"])
        return self.media.thumbnail(info, hit_id, tubes)

    def visit_thumbnail(self, video_id: str, visit_id: str) -> bytes:
        section, tubes = self.overviews.section(item := self.library.get(video_id))
        if visit_id not in tubes:
            raise NotFoundError("this video has no such visit")
        info = self.library.source(item, section["video"]["sha256"])
        return self.media.thumbnail(info, visit_id, tubes)

    def export(self, job: Job, order: Order) -> tuple[str, list[str]]:
        review = Review(self.review.path, self.review.read())
        self.library.scan()  # a file may have changed a moment ago
        for video in job.videos():
            if video.result:
                self.library.settle(video.item)
        self._rank(job)
        with job.lock:
            videos, unsearched = job.videos(), [*job.unsearched()]
            done = {x.saved or x.item.path: x for x in videos if x.standing}
            results = {path: x.standing for path, x in done.items() if x.standing}
            changes = {path: x.change for path, x in done.items()}
        if changed := [x.item.name for x in videos if x.change == "replaced"]:
            if not results and order.format != "summary":
                raise ChangedError(f"{changed[0]}: {CHANGES['replaced']}")
        elif not results:
            raise UsageError("no video has been searched to its end yet")
        sources = {
            result.video.path: self._source_or_error(done[path].item, result)
            for path, result in results.items()
            if result.listed and order.format not in NEED_NO_VIDEO
        }
        selection = Selection.of([review], results.values())
        saved = SavedResults(results, selection, None, unsearched, sources, changes)
        identity = f"{self._output.path.resolve()}#{job.asked.id}"
        return self.downloads.make(saved, job.name, order, identity)

    def _source_or_error(self, item: Item, result: Result) -> VideoInfo | UnreadableError:
        """The other videos are exported all the same."""
        try:
            return self.library.source(item, result.video.sha256)
        except (UnreadableError, ChangedError) as error:
            return UnreadableError(str(error))


def _made_by_ground(ledger: Ledger, item: Item) -> tuple[Result, Path] | None:
    """`artstvg ground` may have made the same search, into the same folder."""
    if not ledger.has_entry(item.path):
        return None
    return ledger.find(ledger.key(item.path, None, pictures_at(item.path)))
