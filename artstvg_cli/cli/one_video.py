"""`artstvg ground` on one file or stream."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

from artstvg_cli.cli.job import HIT_HEADINGS, Job, hit_cells, remark_cells
from artstvg_cli.cli.terminal import EXIT_PARTIAL, print_table, tell
from artstvg_cli.files import require_writable
from artstvg_cli.outputs.captions import NOT_VERIFIED
from artstvg_cli.outputs.clock import clock
from artstvg_cli.outputs.names import fresh_path, result_stem
from artstvg_cli.outputs.subjects import by_subject, naming, tally
from artstvg_cli.results import QueryResult, Result
from artstvg_cli.video import FileFootage, Footage, open_footage


def ground_one(video: str, job: Job) -> None:
    footage = open_footage(video, job.span_s, job.access)
    is_file = isinstance(footage, FileFootage)
    require_writable(job.output)
    begun = threading.Event()
    # A file's search resumes from the cache, but what a stream showed will not come again.
    with _stopping_gently(footage, begun, job.is_live or not is_file) as signals:
        result = job.run(footage, on_begun=begun.set)
        stem = Path(video).stem if is_file else "stream"
        try:
            with fresh_path(
                job.output, result_stem(stem, job.access.track), ".json", ".mp4"
            ) as path:
                result.save(path)
        finally:  # if the disk is full, this is all that there is of it
            _show(result, job)

    job.warn_of(footage.name, result.warnings)
    if result.damage:
        tell(f"artstvg: {video if is_file else footage.name}: partial result; {result.shortfall}")
    job.say(f"Result: {path}")
    if not result.hits:
        job.say("Nothing was found, so there is no video.")
    elif job.wants_video and not is_file:
        job.say("A stream is not kept, so there is no video; `render --video` takes a recording.")
    elif job.wants_video and not signals:
        job.render(result, path.with_suffix(".mp4"))
        job.say(f"Video:  {path.with_suffix('.mp4')}")
    if result.damage:
        raise typer.Exit(128 + signals[0] if signals else EXIT_PARTIAL)


def _show(result: Result, job: Job) -> None:
    if job.as_json:
        print(result.to_json(), flush=True)
    elif not job.is_live:
        print_table((*HIT_HEADINGS, ""), (row for a in result.results for row in _rows(a)))


@contextmanager
def _stopping_gently(
    footage: Footage, begun: threading.Event, is_wanted: bool
) -> Iterator[list[int]]:
    """The first Ctrl-C or SIGTERM ends the footage instead of the program, and is noted."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        if received or not (begun.is_set() or footage.latest_s >= 0):  # there is nothing to keep
            sys.exit(128 + number)
        received.append(number)
        footage.stop.set()

    numbers = (signal.SIGINT, signal.SIGTERM) if is_wanted else ()
    before = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _rows(answer: QueryResult) -> Iterator[tuple[str, ...]]:
    listed, hits = [*by_subject(answer.tubes), *answer.possible], len(answer.tubes)
    for rank, tube in enumerate(listed):
        remark = ("found" if rank < hits else "possible") + naming(tube, listed)
        remark += "" if tube.verified else f", {NOT_VERIFIED}"
        yield *hit_cells("" if rank else answer.query, tube), remark
        if rank == hits - 1 and (counts := tally(answer.tubes)):
            yield remark_cells("", counts)
    if not listed:
        miss = answer.best_rejected
        closest = f" (closest: {miss.score:.2f} at {clock(miss.start)})" if miss else ""
        yield remark_cells(answer.query, f"not found{closest}")
