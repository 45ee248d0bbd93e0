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
from artstvg_cli.core.results import STOPPED, Result
from artstvg_cli.core.snapshot import CHANGES
from artstvg_cli.core.text import one_line
from artstvg_cli.core.zones import Zones
from artstvg_cli.errors import ArtstvgError, UnreadableError, UsageError
from artstvg_cli.outputs.examples import read_example
from artstvg_cli.outputs.exports.formats import NEED_NO_VIDEO
from artstvg_cli.outputs.ledger import Ledger
from artstvg_cli.outputs.names import slug
from artstvg_cli.outputs.page.sections import Json
from artstvg_cli.outputs.page.thumbnails import example_thumbnail
from artstvg_cli.outputs.review.finding import REVIEW_NAME, remember_review
from artstvg_cli.outputs.review.merging import Review
from artstvg_cli.outputs.review.selection import Selection
from artstvg_cli.outputs.saved import SavedResults
from artstvg_cli.outputs.sources import source_changes
from artstvg_cli.search.folder import ledger_for, require_apart
from artstvg_cli.search.options import Search
from artstvg_cli.session import Session
from artstvg_cli.video import WHOLE, ReadOptions, VideoInfo, pictures_at
from artstvg_cli.video.pictures import decode_picture
from artstvg_cli.workbench.downloads import Downloads, Order
from artstvg_cli.workbench.errors import ChangedError, NotFoundError, NotReadyError
from artstvg_cli.workbench.history import Asked, History
from artstvg_cli.workbench.job import Job
from artstvg_cli.workbench.library import Item, Library
from artstvg_cli.workbench.media import Media
from artstvg_cli.workbench.output import OutputFolder
from artstvg_cli.workbench.review_file import ReviewFile
from artstvg_cli.workbench.worker import Worker, carry_decisions_over, report_error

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
        for path in inputs:
            if not (path.exists() or pictures_at(path)):
                raise ArtstvgError(f"{path}: no such file or folder")
        self._session, self._output = session, OutputFolder(output)
        self.library = Library(inputs, output, self._output.state / "recordings", session.cache)
        self.review = ReviewFile(review or output / REVIEW_NAME)
        remember_review(output, self.review.path)
        self.history = History(self._output.state / "history.json")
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
                    if not item.is_missing:
                        self.library.update(item, state="failed", error=item.reason(error))
                        report_error(error)
            else:
                self._stop.wait(scan_at_s - time.monotonic())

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
            "searching": next((job.name for job in self._asked if job.state == "searching"), None),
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

    def _example(self, like: str) -> Example:
        """Take only a picture that was sent here, or a hit in one of the library's videos."""
        name, _, number = like.rpartition("#")
        folder, pictures = self._output.path, self._output.pictures
        if like in (path.name for path in pictures.glob("*")):
            return read_example(pictures / like)
        if name not in (path.name for path in folder.glob("*.json")):
            raise UsageError(f"{like[:80]!r} is neither a picture that was sent nor a saved hit")
        video = Result.load(folder / name).video
        source = self.library.source(self.library.at(Path(video.path)), video.sha256)
        return read_example(f"{folder / name}#{number}", source)

    def add_picture(self, name: str, data: bytes) -> str:
        """Store a picture to search by, and return what to give as a search's `like`."""
        if decode_picture(data, name := one_line(name)[:200]) is None:
            raise UsageError(f"{name}: not a whole JPEG, PNG, WebP, TIFF or BMP picture")
        self._output.require_there()
        require_writable(folder := self._output.pictures)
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
        review = Review(self.review.path, self.review.read())
        self.library.scan()  # a file may have changed a moment ago
        for video in job.videos():
            if video.result:
                self.library.settle(video.item)
        with job.lock:
            videos, unsearched = job.videos(), [*job.unsearched()]
            done = {x.saved or x.item.path: x for x in videos if x.standing}
            results = {path: x.result for path, x in done.items() if x.result}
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
