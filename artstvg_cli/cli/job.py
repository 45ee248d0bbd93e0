"""The steps of `ground` that one video and a folder share."""

import json
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from artstvg_cli.cli.streams import nobody_reads
from artstvg_cli.cli.terminal import count_progress, printable, tell, video_progress
from artstvg_cli.errors import UsageError
from artstvg_cli.grounder import Grounder, Listener, recording_of
from artstvg_cli.models import load_grounder
from artstvg_cli.outputs.annotated import write_annotated
from artstvg_cli.outputs.clock import clock
from artstvg_cli.queries import Quality, Search
from artstvg_cli.recorded import later, time_of_day
from artstvg_cli.results import SCHEMA, Result, Tube, as_saved
from artstvg_cli.runtime.locate import identity, locate_checkpoint
from artstvg_cli.video import Access, FileFootage, Footage, Span

HIT_HEADINGS = "Query", "#", "Start", "End", "Time of day", "Score"


@dataclass(frozen=True)
class Job:
    search: Search
    span_s: Span
    access: Access
    every_track: bool
    output: Path
    is_live: bool
    as_json: bool
    wants_video: bool
    use_cache: bool
    quality: Quality
    model: str
    verifier: str | None
    device: str
    _warned: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        locate_checkpoint(self.model)
        if self.is_live and self.search.top:
            raise UsageError("--top cannot go with --live, which does not wait for better hits")

    @property
    def settings(self) -> str:
        model = self.quality, identity(self.model), self.verifier
        return f"{self.search} {self.span_s} {self.access.fps} {model}"

    @property
    def prints_json(self) -> bool:
        return self.as_json or self.is_live

    @cached_property
    def grounder(self) -> Grounder:
        """Loaded once, and not at all if everything was done before."""
        return load_grounder(self.model, self.device, self.use_cache, self.quality, self.verifier)

    def say(self, line: str) -> None:
        """For people, so it keeps out of the JSON's way."""
        if self.prints_json:
            tell(line)
        else:
            print(printable(line), flush=True)

    def run(
        self,
        footage: Footage,
        label: str = "Searching",
        on_begun: Callable[[], None] = lambda: None,
    ) -> Result:
        began = recording_of(footage, self.search)

        def on_hit(query: str, tube: Tube) -> None:
            if self.is_live:
                tube = replace(tube, recorded_at=began and later(began.at.isoformat(), tube.start))
                event = {"schema": SCHEMA, "video": footage.name, "query": query, **as_saved(tube)}
                with suppress(OSError):  # the result has it too
                    print(json.dumps(event), flush=True)
            if nobody_reads.is_set() and not isinstance(footage, FileFootage):
                footage.stop.set()  # or a camera would be watched for ever

        grounder = self.grounder
        with ExitStack() as bars:
            searching = bars.enter_context(ExitStack())
            update = searching.enter_context(video_progress(label, footage.span_s[0]))
            checking, count = bars.enter_context(ExitStack()), None

            def on_progress(time_s: float) -> None:
                on_begun()
                self.warn_of(footage.name, footage.warnings)  # before hours go to the wrong track
                update(time_s, footage.due_s)

            def on_checking(unit: str, done: int, due: int) -> None:
                nonlocal count
                if not (count and done):
                    searching.close()  # a terminal has room for one bar
                    checking.close()
                    count = checking.enter_context(count_progress("Looking again", unit, True))
                count(done, due)

            listener = Listener(on_progress, on_hit, on_checking, self.warn, self.is_live, tell)
            return grounder.ground(footage, self.search, listener)

    def warn(self, query: str, warning: str) -> None:
        """Once, however many videos it holds for."""
        self._tell_once(f'artstvg: warning for "{query}": {warning}')

    def warn_of(self, video: str, warnings: Iterable[str]) -> None:
        for warning in warnings:
            self._tell_once(f"artstvg: warning for {video}: {warning}")

    def _tell_once(self, line: str) -> None:
        if line not in self._warned:
            self._warned.add(line)
            tell(line)

    def render(self, result: Result, path: Path) -> None:
        # It is of this file for certain, though a recording may have grown since.
        unchecked = replace(result, video=replace(result.video, sha256=None))
        with video_progress("Rendering") as update:
            write_annotated(unchecked, path, False, None, update)


def hit_cells(query: str, tube: Tube) -> tuple[str, ...]:
    when = clock(tube.start), clock(tube.end), time_of_day(tube.recorded_at)
    return query, str(tube.number), *when, f"{tube.score:.2f}"


def remark_cells(query: str, remark: str) -> tuple[str, ...]:
    """A row of the hits' table that has no hit."""
    return query, *[""] * (len(HIT_HEADINGS) - 1), remark
