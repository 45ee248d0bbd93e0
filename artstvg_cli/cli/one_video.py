"""What `artstvg ground` prints for one file or stream, and how Ctrl-C ends it."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

from artstvg_cli.cli.reporter import HIT_HEADINGS, Reporter, hit_cells, remark_cells
from artstvg_cli.cli.terminal import EXIT_PARTIAL, print_stderr, print_table
from artstvg_cli.core.files import require_writable
from artstvg_cli.core.results import QueryResult, Result
from artstvg_cli.core.text import clock
from artstvg_cli.outputs.captions import NOT_VERIFIED, answer_text, steps_text, weakest_part
from artstvg_cli.outputs.names import fresh_path, result_stem
from artstvg_cli.outputs.subjects import by_subject, subject_label, tally
from artstvg_cli.search.options import Search
from artstvg_cli.session import Session
from artstvg_cli.video import FileFootage, Footage


def ground_one(
    session: Session, video: str, search: Search, output: Path, reporter: Reporter
) -> None:
    footage = search.open(video)
    is_file = isinstance(footage, FileFootage)
    require_writable(output)
    search = session.taught(search, [footage.name], output)
    begun = threading.Event()
    # A file's search resumes from the cache, but what a stream showed will not come again.
    with _stopping_gently(footage, begun, search.request.is_live or not is_file) as signals:
        with reporter.listening([footage], "Searching", begun.set) as (listener,):
            result = session.search(footage, search.request, listener)
        stem = result_stem(Path(video).stem if is_file else "stream", search.read_options.track)
        try:
            with fresh_path(output, stem, ".json", ".mp4") as path:
                result.save(path)
        finally:  # if the disk is full, what is printed is the only copy
            _show(result, reporter)

    reporter.warn_of_video(footage.name, result.warnings)
    if result.damage:
        print_stderr(
            f"artstvg: {video if is_file else footage.name}: partial result; {result.shortfall}"
        )
    reporter.say(f"Result: {path}")
    if not result.hits:
        if not result.failures:
            reporter.say("Nothing was found, so there is no video.")
    elif reporter.wants_video and not is_file:
        reporter.say(
            "A stream is not kept, so there is no video; `render --video` takes a recording."
        )
    elif reporter.wants_video and not signals:
        reporter.render(result, path.with_suffix(".mp4"))
        reporter.say(f"Video:  {path.with_suffix('.mp4')}")
    if result.damage:
        raise typer.Exit(128 + signals[0] if signals else EXIT_PARTIAL)


def _show(result: Result, reporter: Reporter) -> None:
    if reporter.as_json:
        print(result.to_json(), flush=True)
    elif not reporter.request.is_live:
        print_table((*HIT_HEADINGS, ""), (row for a in result.results for row in _rows(a)))


@contextmanager
def _stopping_gently(
    footage: Footage, begun: threading.Event, is_wanted: bool
) -> Iterator[list[int]]:
    """Let the first Ctrl-C or SIGTERM end the footage and not the program. Yields the signals."""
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
    name = "" if answer.answer else answer.query  # it stands in the first row
    if answer.answer:
        yield remark_cells(answer.query, answer_text(answer.answer))
    for rank, tube in enumerate(listed):
        remark = ("found" if rank < hits else "possible") + subject_label(tube, listed)
        remark += "" if tube.verified else f", {NOT_VERIFIED}"
        remark += "" if rank < hits else weakest_part(tube)
        yield *hit_cells("" if rank else name, tube), remark
        if rank < hits and (steps := steps_text(tube)):
            yield remark_cells("", steps)
        if rank == hits - 1 and (counts := tally(answer.tubes)):
            yield remark_cells("", counts)
    if answer.error:
        yield remark_cells("" if listed else name, "failed")
    elif not listed:
        miss = answer.best_rejected
        closest = miss and f"{miss.score:.2f} at {clock(miss.start)}{weakest_part(miss)}"
        yield remark_cells(name, f"not found (closest: {closest})" if miss else "not found")
