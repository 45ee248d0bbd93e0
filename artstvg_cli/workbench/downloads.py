"""The page's exports. Each is made in a scratch folder, and the browser downloads it."""

import logging
import shutil
import threading
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from artstvg_cli.core.failures import Failures
from artstvg_cli.core.snapshot import CHANGES
from artstvg_cli.core.text import counted, one_line
from artstvg_cli.errors import ArtstvgError, UsageError
from artstvg_cli.outputs.annotated import write_annotated
from artstvg_cli.outputs.exports.export import Export
from artstvg_cli.outputs.exports.formats import ORDERED, Format
from artstvg_cli.outputs.exports.framing import ClipStyle, parse_shape
from artstvg_cli.outputs.exports.spans import Cutting
from artstvg_cli.outputs.joined import write_joined
from artstvg_cli.outputs.names import slug
from artstvg_cli.outputs.report.writer import write_report
from artstvg_cli.outputs.saved import SavedResults
from artstvg_cli.workbench.errors import NotFoundError

_KEPT = 4  # the latest exports, which can still be downloaded


@dataclass(frozen=True)
class Order:
    """Each option means what it does to `artstvg export`."""

    format: Format | Literal["mp4", "report"]
    handles: float = 0.0
    merge: bool = False
    boxes: bool = False
    spotlight: bool = False
    follow: str | None = None
    mute: bool = False
    by_time: bool = False


class Downloads:
    def __init__(self, scratch: Path) -> None:
        self._scratch, self._lock = scratch, threading.Lock()
        self._files: dict[str, Path] = {}

    def get(self, key: str) -> Path:
        if key not in self._files:
            raise NotFoundError("this export is gone; make it again")
        return self._files[key]

    def make(
        self, saved: SavedResults, query: str, order: Order, identity: str
    ) -> tuple[str, list[str]]:
        """Return the export's key, and its warnings. Several files come as one zip.

        `identity` is the same for each report of one search: see `write_report`.
        """
        if (order.spotlight or order.follow or order.mute) and order.format != "clips":
            raise UsageError(f"spotlight, follow and mute are for clips, not {order.format}")
        if order.by_time and order.format not in (*ORDERED, "mp4"):
            raise UsageError(f"by_time is for {', '.join(ORDERED)} and mp4, not {order.format}")
        key, name = uuid.uuid4().hex, f"{slug(query) or 'hits'}-{order.format}"
        (folder := self._scratch / key / name).mkdir(parents=True)
        with _logged() as warnings:
            _write(saved, order, folder, identity)
        if not (files := [*folder.iterdir()]):
            raise ArtstvgError(warnings[0] if warnings else "there is no hit to export")
        if len(files) == 1:
            path = (
                files[0]
                if order.format == "clips"
                else files[0].rename(folder / f"{name}{files[0].suffix}")
            )
        else:
            path = Path(shutil.make_archive(str(folder), "zip", folder))
            shutil.rmtree(folder)
        with self._lock:
            self._files[key] = path
            for old in [*self._files][:-_KEPT]:
                del self._files[old]
                shutil.rmtree(self._scratch / old, ignore_errors=True)
        if left_out := len(saved.unsearched):
            warnings.append(f"{counted(left_out, 'video')} not searched; the summary lists them")
        for change, count in Counter(saved.changes.values()).items():
            if change != "none":
                warnings.append(f"for {counted(count, 'video')}, {CHANGES[change]}")
        return key, warnings


def _write(saved: SavedResults, order: Order, folder: Path, identity: str) -> None:
    failures = Failures()
    if order.format == "report":
        write_report(
            saved,
            folder / "report.html",
            failures,
            lambda _: nullcontext(lambda *_: None),
            identity,
        )
    elif order.format == "mp4" and order.by_time:
        write_joined(saved, folder / "hits.mp4", full=False, failures=failures)
    elif order.format == "mp4":
        for path, result in saved.chosen.items():
            with failures.catching():
                if result.hits:
                    mp4 = folder / f"{path.stem}.mp4"
                    write_annotated(result, mp4, full=False, known=saved.source(result))
    else:
        style = ClipStyle(order.boxes, order.spotlight, parse_shape(order.follow), order.mute)
        cutting = Cutting(order.handles, order.merge)
        export = Export(saved, cutting, style, folder, failures, order.by_time)
        _ = [*export.write(order.format)]


@contextmanager
def _logged() -> Iterator[list[str]]:
    """Collect the warnings that this thread logs, which a command would print."""
    thread, messages, log = threading.get_ident(), list[str](), logging.getLogger("artstvg")

    def collect(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            messages.append(one_line(record.getMessage()))
        return True

    log.addFilter(collect)
    try:
        yield messages
    finally:
        log.removeFilter(collect)
