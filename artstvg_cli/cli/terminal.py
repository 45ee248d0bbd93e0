"""Messages, tables and progress. Users' text is never read as markup or control codes."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice

import typer

from artstvg_cli.core.failures import Failures
from artstvg_cli.core.text import clock, one_line

EXIT_PARTIAL = 3
_MAX_NAMED = 20
_FILE_WIDTH = 160  # of a table that goes to no terminal


def printable(text: object) -> str:
    return one_line(str(text))


def print_stderr(message: str) -> None:
    print(printable(message), file=sys.stderr)


class LogPrinter(logging.Handler):
    """Prints the package's warnings and errors on stderr."""

    def emit(self, record: logging.LogRecord) -> None:
        print_stderr(f"artstvg: {record.getMessage()}")


def exit_if_any(failures: Failures) -> None:
    if failures.failed:
        raise typer.Exit(EXIT_PARTIAL if failures.succeeded else 1)


def print_unreadable(unreadable: Mapping[str, str]) -> None:
    if unreadable:
        print_stderr(f"artstvg: {len(unreadable)} unreadable, and left out:")
    for key, reason in islice(unreadable.items(), _MAX_NAMED):
        print_stderr(f"  {key}: {reason}")
    if len(unreadable) > _MAX_NAMED:
        print_stderr(f"  and {len(unreadable) - _MAX_NAMED} more, which --json lists")


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], stderr: bool = False
) -> None:
    from rich import box
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    body = [[printable(cell) for cell in row] for row in rows]
    # An empty column is left out, and none is narrower than its longest word or file name.
    shown = [n for n in range(len(headings)) if not body or any(row[n] for row in body)]
    widths = [
        max(map(cell_len, " ".join(row[n] for row in (headings, *body)).split()), default=0)
        for n in shown
    ]
    columns = (Column(headings[n], min_width=width) for n, width in zip(shown, widths, strict=True))
    table, console = Table(*columns, box=box.SIMPLE_HEAD), Console(stderr=stderr)
    for row in body:
        table.add_row(*(Text(row[n]) for n in shown))
    console.width = console.width if console.is_terminal else _FILE_WIDTH
    console.print(table, crop=False)


@contextmanager
def video_progress(
    label: str, from_s: float = 0
) -> Iterator[Callable[[float, float | None], None]]:
    """Yield a function to call with the seconds of video that are done, and the total.

    A terminal gets a bar, from the first call on, so that it does not draw over a download's.
    A log gets a line now and then.
    """
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    from artstvg_cli.core.progress import LOG_EVERY_S

    console = Console(stderr=True, soft_wrap=True)
    columns = (
        TextColumn(printable(label).replace("{", "{{").replace("}", "}}"), markup=False),
        BarColumn(),
        TextColumn("{task.description}"),
        TimeRemainingColumn(),
    )
    bar = Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        speed_estimate_period=120,
    )
    task, printed_s = bar.add_task("", total=None), time.monotonic()

    def update(done_s: float, total_s: float | None) -> None:
        nonlocal printed_s
        speed, left_s = bar.tasks[0].speed, bar.tasks[0].time_remaining
        text = clock(done_s) + (f" of {clock(total_s)}" if total_s else "")
        text += f", {speed:.1f}x real time" if speed else ""
        bar.update(
            task,
            completed=done_s - from_s,
            total=total_s - from_s if total_s else None,
            description=text,
        )
        if console.is_terminal:
            bar.start()
        elif time.monotonic() - printed_s > LOG_EVERY_S:
            printed_s = time.monotonic()
            print_stderr(f"{label} {text}" + (f", {clock(left_s)[:-2]} left" if left_s else ""))

    try:
        yield update
    finally:
        if console.is_terminal:
            bar.stop()


@contextmanager
def count_progress(label: str, unit: str, shown: bool) -> Iterator[Callable[[int, int], None]]:
    """Like `video_progress`, for a count of things."""
    from artstvg_cli.core.progress import progress

    bar = None

    def update(done: int, total: int) -> None:
        nonlocal bar
        if shown:
            bar = progress(None, label, unit, total=total) if bar is None else bar
            bar.update(done - bar.n)

    try:
        yield update
    finally:
        if bar is not None:
            bar.close()
