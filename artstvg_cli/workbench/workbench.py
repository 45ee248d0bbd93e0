"""All that the server does, apart from HTTP: `app.py` only calls the methods here.

Three kinds of thread share it. One scans the folders, one runs the models, and the others answer
requests.
"""

import hashlib
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from artstvg_cli.core.files import require_writable, write_bytes
from artstvg_cli.core.request import Example, Request, check_queries
from artstvg_cli.core.results import Result
from artstvg_cli.core.text import one_line
from artstvg_cli.core.zones import Zones
from artstvg_cli.errors import ArtstvgError, UsageError
from artstvg_cli.outputs.examples import read_example
from artstvg_cli.outputs.exports.formats import NEED_NO_VIDEO
from artstvg_cli.outputs.names import slug
from artstvg_cli.outputs.page.sections import Json
from artstvg_cli.outputs.review.selection import Selection
from artstvg_cli.outputs.saved import SavedResults
from artstvg_cli.search.folder import ledger_for, require_apart
from artstvg_cli.search.options import Search
from artstvg_cli.session import Session
from artstvg_cli.video import WHOLE, ReadOptions, pictures_at
from artstvg_cli.video.pictures import decode_picture
from artstvg_cli.workbench.downloads import Downloads, Order
from artstvg_cli.workbench.errors import NotFoundError, NotReadyError
from artstvg_cli.workbench.history import Asked, History
from artstvg_cli.workbench.job import Job
from artstvg_cli.workbench.library import Library
from artstvg_cli.workbench.media import Media
from artstvg_cli.workbench.review_file import ReviewFile
from artstvg_cli.workbench.worker import Worker, carry_decisions_over, report_error

REVIEW_NAME = "decisions.review"
_STATE_FOLDER, _PICTURES_FOLDER = ".serve", "pictures"  # the second is inside the first
_SCAN_EVERY_S = 1.0
_SCAN_REST = 20  # after a slow scan, the next waits this many times as long as it took
_OPEN_SEARCHES = 8  # which stay in memory once they have ended; others are read from disk again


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
        self._session, self._output, state = session, output, output / _STATE_FOLDER
        self.library = Library(inputs, output, state / "recordings", session.cache)
        self.review = ReviewFile(review or output / REVIEW_NAME)
        self.history = History(state / "history.json")
        self.media, self.downloads = Media(scratch), Downloads(scratch)
        self._identity, self._lock = session.identity, threading.RLock()
        self._open: dict[str, Job] = {}  # the latest to be used is last
        self._asked: list[Job] = []  # since the server began, the latest first
        self._worker = Worker(session, self.library, self.review, lambda: self._asked)
        self._stop = threading.Event()
        self.library.scan()

    def run(self) -> None:
        """Load the models, and work until `stop` or Ctrl-C."""
        threading.Thread(target=self._watch, daemon=True).start()
        try:
            self._worker.run(self._stop)
        finally:
            self._stop.set()
            for job in self._asked:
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
                scan_at_s = began_s + max(_SCAN_EVERY_S, _SCAN_REST * (time.monotonic() - began_s))
            if item := next((x for x in self.library.items.values() if x.state == "new"), None):
                try:
                    self.library.read(item)
                except ArtstvgError as error:
                    self.library.update(item, state="failed", error=item.reason(error))
                    report_error(error)
            else:
                self._stop.wait(scan_at_s - time.monotonic())

    def status(self) -> Json:
        items, latest = (
            self.library.items.values(),
            next(iter(self.history.searches.values()), None),
        )
        states = [item.state for item in items]
        indexing = next((item for item in items if item.state == "indexing"), None)
        return {
            "ready": self._worker.is_ready,
            "videos": len(states),
            "indexed": states.count("indexed"),
            "failed": states.count("failed"),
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
        job = self._job_for(asked)
        self.history.add(asked)
        with self._lock, job.lock:
            for video in job.videos():  # a file may have changed too lately to have been noticed
                if video.error or video.item.seen != video.item.taken:
                    video.taken = None
            if job.state != "searching":
                job.state, job.is_previewed = "waiting", False
            self._asked = [job, *(x for x in self._asked if x is not job and x.is_active)]
        self._worker.interrupt.set()
        return job

    def cancel(self, job: Job) -> None:
        with job.lock:
            if job.is_active:
                job.end_early("stopped")
                self._worker.interrupt.set()

    def job(self, key: str) -> Job:
        if key not in self.history.searches:
            raise NotFoundError("there is no such search")
        return self._job_for(self.history.searches[key].asked)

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
                if old not in self._asked:
                    del self._open[key]
            return self._open.setdefault(asked.id, job)

    def _load(self, asked: Asked) -> Job:
        """Take the results that are on disk. No model is needed, so they can be seen at once."""
        examples = (self._example(asked.like),) if asked.like else ()
        queries = (asked.query,) if asked.query or not examples else ()
        request = Request(queries, examples=examples, zones=Zones.parse(asked.zones, ()))
        search = Search(request, WHOLE, ReadOptions())
        job = Job(asked, search, ledger_for(self._output, search, self._identity), self.library)
        for video in job.videos():
            item = video.item
            if item.state == "failed":
                job.update(video, taken=item.taken, error=item.error)
            elif job.ledger.has_entry(item.path):
                key = job.ledger.key(item.path, None, pictures_at(item.path))
                if done := job.ledger.find(key):
                    carry_decisions_over(self.review, item, done[0])
                    job.update(video, taken=item.taken, result=done[0], saved=done[1])
        job.state = "stopped" if job.due() else "done"
        return job

    def _example(self, like: str) -> Example:
        """Take only a picture that was sent here, or a hit in one of the library's videos."""
        name, _, number = like.rpartition("#")
        pictures = self._output / _STATE_FOLDER / _PICTURES_FOLDER
        if like in (path.name for path in pictures.glob("*")):
            return read_example(pictures / like)
        if name not in (path.name for path in self._output.glob("*.json")):
            raise UsageError(f"{like[:80]!r} is neither a picture that was sent nor a saved hit")
        video = Result.load(self._output / name).video
        self.library.source(self.library.at(Path(video.path)), video.sha256)
        return read_example(f"{self._output / name}#{number}", is_source_known=True)

    def add_picture(self, name: str, data: bytes) -> str:
        """Store a picture to search by, and return what to give as a search's `like`."""
        if decode_picture(data, name := one_line(name)[:200]) is None:
            raise UsageError(f"{name}: not a whole JPEG, PNG, WebP, TIFF or BMP picture")
        require_writable(folder := self._output / _STATE_FOLDER / _PICTURES_FOLDER)
        # Decisions go by the query, which has this name, so two pictures must not share one.
        stored = f"{slug(Path(name).stem) or 'picture'}-{hashlib.sha256(data).hexdigest()[:6]}"
        write_bytes(folder / stored, data)
        return stored

    def thumbnail(self, job: Job, video_id: str, hit_id: str) -> bytes:
        with job.lock:
            video = next((x for x in job.videos() if x.item.id == video_id), None)
            if not (video and (section := job.section(video)) and hit_id in video.tubes):
                raise NotFoundError("this search has no such hit")
            tubes = video.tubes
        info = self.library.source(video.item, section["video"]["sha256"])
        return self.media.thumbnail(info, hit_id, tubes)

    def export(self, job: Job, order: Order) -> tuple[str, list[str]]:
        with job.lock:
            done = [(x.item, x.saved, x.result) for x in job.videos() if x.saved and x.result]
            unsearched = [*job.unsearched()]
        if not done:
            raise UsageError("no video has been searched to its end yet")
        for item, _, result in done if order.format not in NEED_NO_VIDEO else ():
            if result.listed:
                self.library.source(item, result.video.sha256)
        results = {path: result for _, path, result in done}
        selection = Selection.of([(self.review.path, self.review.read())], results.values())
        checked = {result.video.path for result in results.values()}
        saved = SavedResults(results, selection, None, unsearched, checked)
        return self.downloads.make(saved, job.name, order)
