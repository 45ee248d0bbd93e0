"""What `artstvg ground` prints, for one video and for a folder alike."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from pathlib import Path

from artstvg_cli.cli.streams import stdout_closed
from artstvg_cli.cli.terminal import count_progress, print_stderr, printable, video_progress
from artstvg_cli.core.listener import Listener
from artstvg_cli.core.request import Request
from artstvg_cli.core.results import SCHEMA, Result, Tube, as_saved
from artstvg_cli.core.text import clock
from artstvg_cli.core.time_of_day import later, time_of_day
from artstvg_cli.outputs.annotated import write_annotated
from artstvg_cli.search.result import start_of
from artstvg_cli.video import FileFootage, Footage, VideoInfo

HIT_HEADINGS = "Query", "#", "Start", "End", "Time of day", "Score"


@dataclass(frozen=True)
class Reporter:
    request: Request
    as_json: bool
    wants_video: bool
    _warned: set[str] = field(default_factory=set)
    # The latest files, by their names. One may have grown since, and so have another checksum.
    _just_searched: dict[str, VideoInfo] = field(default_factory=dict)

    def say(self, line: str) -> None:
        """Print a line for people. It goes to stderr if stdout carries JSON."""
        if self.as_json or self.request.is_live:
            print_stderr(line)
        else:
            print(printable(line), flush=True)

    def warn_of_query(self, query: str, warning: str) -> None:
        self._warn_once(f'artstvg: warning for "{query}": {warning}')

    def warn_of_video(self, video: str, warnings: Iterable[str]) -> None:
        for warning in warnings:
            self._warn_once(f"artstvg: warning for {video}: {warning}")

    @contextmanager
    def listening(
        self, files: Sequence[Footage], label: str, on_begun: Callable[[], None] = lambda: None
    ) -> Iterator[list[Listener]]:
        """Yield a listener for each file of a recording, to show progress, warnings and hits."""
        self._just_searched.clear()
        self._just_searched.update({x.name: x.info for x in files if isinstance(x, FileFootage)})
        *starts_s, _ = accumulate((footage.due_s or 0 for footage in files), initial=0.0)
        with ExitStack() as searching, ExitStack() as verifying:
            update = searching.enter_context(video_progress(label, files[0].span_s[0]))
            count: Callable[[int, int], None] | None = None

            def on_progress(footage: Footage, start_s: float, time_s: float) -> None:
                on_begun()
                # Warn at once, before hours are spent on the wrong video track.
                self.warn_of_video(footage.name, footage.warnings)
                update(start_s + time_s, files[-1].due_s and starts_s[-1] + files[-1].due_s)

            def on_verifying(unit: str, done: int, total: int) -> None:
                nonlocal count
                if not (count and done):
                    searching.close()  # a terminal has room for only one bar
                    verifying.close()
                    count = verifying.enter_context(count_progress("Verifying", unit, True))
                count(done, total)

            shared = on_verifying, self.warn_of_query, print_stderr
            yield [
                Listener(partial(on_progress, x, start_s), partial(self._on_hit, x), *shared)
                for x, start_s in zip(files, starts_s, strict=True)
            ]

    def render(self, result: Result, path: Path) -> None:
        with video_progress("Rendering") as update:
            known = self._just_searched.pop(result.video.path, None)
            write_annotated(result, path, full=False, on_progress=update, known=known)

    def _on_hit(self, footage: Footage, query: str, tube: Tube) -> None:
        if self.request.is_live:
            if start := start_of(footage, self.request.recorded_at):
                tube = replace(tube, recorded_at=later(start.at.isoformat(), tube.start))
            tube = replace(tube, traits={})  # which only a saved result needs
            event = {"schema": SCHEMA, "video": footage.name, "query": query, **as_saved(tube)}
            with suppress(OSError):  # the saved result has the hit too
                print(json.dumps(event), flush=True)
        if stdout_closed.is_set() and not isinstance(footage, FileFootage):
            footage.stop.set()  # or a camera would be searched for ever

    def _warn_once(self, line: str) -> None:
        if line not in self._warned:
            self._warned.add(line)
            print_stderr(line)


def hit_cells(query: str, tube: Tube) -> tuple[str, ...]:
    when = clock(tube.start), clock(tube.end), time_of_day(tube.recorded_at)
    return query, str(tube.number), *when, f"{tube.score:.2f}"


def remark_cells(query: str, remark: str) -> tuple[str, ...]:
    """Return a row of the hits' table that has a remark in place of a hit."""
    return query, *[""] * (len(HIT_HEADINGS) - 1), remark
