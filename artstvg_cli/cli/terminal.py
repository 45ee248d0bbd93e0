"""Messages, tables and progress. Users' text is never read as markup or control codes."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice

import typer

from artstvg_cli.errors import UnreadableError
from artstvg_cli.outputs.clock import clock
from artstvg_cli.outputs.names import one_line

EXIT_PARTIAL = 3
_MAX_NAMED = 20
_FILE_WIDTH = 160  # of a table that goes to no terminal


def printable(text: object) -> str:
    return one_line(str(text))


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


class Teller(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(f"artstvg: {record.getMessage()}")


class Faults:
    """For a command on several videos: a bad one is named, and the others go on."""

    def __init__(self) -> None:
        self.done = self._failed = 0

    def add(self, fault: object) -> None:
        tell(f"artstvg: {fault}")
        self._failed += 1

    @contextmanager
    def noted(self) -> Iterator[None]:
        try:
            yield
            self.done += 1
        except UnreadableError as error:
            self.add(error)

    def exit(self) -> None:
        if self._failed:
            raise typer.Exit(EXIT_PARTIAL if self.done else 1)


def tell_unreadable(unreadable: Mapping[str, str]) -> None:
    if unreadable:
        tell(f"artstvg: {len(unreadable)} unreadable, and left out:")
    for key, reason in islice(unreadable.items(), _MAX_NAMED):
        tell(f"  {key}: {reason}")
    if len(unreadable) > _MAX_NAMED:
        tell(f"  and {len(unreadable) - _MAX_NAMED} more, which --json lists")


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
    """Yields a function to tell the seconds of video done and due.

    A terminal gets a bar, from the first call on, so that it does not draw over a download's.
    A log gets a line now and then.
    """
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    from artstvg_cli.progress import LOG_EVERY_S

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
    task, told_s = bar.add_task("", total=None), time.monotonic()

    def update(done_s: float, due_s: float | None) -> None:
        nonlocal told_s
        speed, left_s = bar.tasks[0].speed, bar.tasks[0].time_remaining
        text = clock(done_s) + (f" of {clock(due_s)}" if due_s else "")
        text += f", {speed:.1f}x real time" if speed else ""
        bar.update(
            task,
            completed=done_s - from_s,
            total=due_s - from_s if due_s else None,
            description=text,
        )
        if console.is_terminal:
            bar.start()
        elif time.monotonic() - told_s > LOG_EVERY_S:
            told_s = time.monotonic()
            tell(f"{label} {text}" + (f", {clock(left_s)[:-2]} left" if left_s else ""))

    try:
        yield update
    finally:
        if console.is_terminal:
            bar.stop()


@contextmanager
def count_progress(label: str, unit: str, shown: bool) -> Iterator[Callable[[int, int], None]]:
    """Like `video_progress`, for a count of things done and due."""
    from artstvg_cli.progress import progress

    bar = None

    def update(done: int, due: int) -> None:
        nonlocal bar
        if shown:
            bar = progress(None, label, unit, total=due) if bar is None else bar
            bar.update(done - bar.n)

    try:
        yield update
    finally:
        if bar is not None:
            bar.close()
