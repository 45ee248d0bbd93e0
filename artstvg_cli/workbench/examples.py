"""What the page searches by: pictures that were sent, and hits or stretches that were picked."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from artstvg_cli.core.files import require_writable, write_bytes
from artstvg_cli.core.request import ActionExample, Example
from artstvg_cli.core.results import QueryResult, Result, Tube, Video, make_tube
from artstvg_cli.core.text import clock, one_line
from artstvg_cli.core.validation import MALFORMED, Number, explain
from artstvg_cli.errors import UsageError
from artstvg_cli.outputs.examples import read_action, read_example, saved_hit
from artstvg_cli.outputs.names import slug
from artstvg_cli.video import VideoInfo
from artstvg_cli.video.pictures import decode_picture
from artstvg_cli.workbench.library import Library
from artstvg_cli.workbench.output import OutputFolder


@dataclass(frozen=True)
class Picked:
    """Either a saved `hit`, or a stretch of a `video`. With `boxes`, that is of one subject."""

    hit: str | None = None
    video: str | None = None
    start: Number | None = None
    end: Number | None = None
    boxes: tuple[tuple[Number, Number, Number, Number, Number], ...] = ()  # a time, and corners


class Examples:
    def __init__(self, output: OutputFolder, library: Library) -> None:
        self._output, self._library = output, library

    def looks(self, name: str) -> Example:
        if name in (path.name for path in self._output.pictures.glob("*")):
            return read_example(self._output.pictures / name)
        return replace(read_example(*self._hit(name)), name=name)

    def action(self, name: str) -> ActionExample:
        return replace(read_action(*self._hit(name)), name=name)

    def add_picture(self, name: str, data: bytes) -> str:
        """Return what to give as a search's `like`."""
        if decode_picture(data, name := one_line(name)[:200]) is None:
            raise UsageError(f"{name}: not a whole JPEG, PNG, WebP, TIFF or BMP picture")
        return self._store(self._output.pictures, slug(Path(name).stem) or "picture", data)

    def add(self, picked: Picked) -> str:
        """Keep a copy of it, since a result's name and numbers change when it is searched again."""
        video, tube = self._picked(picked)
        try:
            start_s = tube.start if picked.start is None else picked.start
            span = make_tube(start_s, tube.end if picked.end is None else picked.end, ())
        except MALFORMED as error:
            raise UsageError(explain(error)) from error
        tube = tube.between(span.start, span.end) if tube.boxes else span
        result = Result(video, "complete", (QueryResult("example", (tube,)),))
        stem = f"{slug(Path(video.path).stem) or 'video'}-{clock(tube.start)[:8].replace(':', '.')}"
        return self._store(self._output.examples, stem, result.to_json().encode(), ".json")

    def _picked(self, picked: Picked) -> tuple[Video, Tube]:
        if picked.hit:
            result, tube = saved_hit(self._hit(picked.hit)[0])
            return result.video, tube
        if not picked.video or picked.start is None or picked.end is None:
            raise UsageError("give a hit, or a video with a start and an end")
        item = self._library.get(picked.video)
        if not item.video:
            raise UsageError(f"{item.name} has not been read")
        try:
            return item.video, make_tube(picked.start, picked.end, picked.boxes)
        except MALFORMED as error:
            raise UsageError(explain(error)) from error

    def _hit(self, name: str) -> tuple[str, VideoInfo]:
        """Take only what was picked here, or a hit in one of the library's videos."""
        (saved, _, number), folder = name.rpartition("#"), self._output.path
        if name in (path.stem for path in self._output.examples.glob("*.json")):
            saved, number, folder = f"{name}.json", "1", self._output.examples
        elif saved not in (path.name for path in folder.glob("*.json")):
            raise UsageError(f"{name[:80]!r} is neither a picture that was sent nor a saved hit")
        video = Result.load(folder / saved).video
        source = self._library.source(self._library.at(Path(video.path)), video.sha256)
        return f"{folder / saved}#{number}", source

    def _store(self, folder: Path, stem: str, data: bytes, suffix: str = "") -> str:
        self._output.require_there()
        require_writable(folder)
        # Decisions go by the query, which has this name, so two examples must not share one.
        name = f"{stem}-{hashlib.sha256(data).hexdigest()[:6]}"
        write_bytes(folder / f"{name}{suffix}", data)
        return name
