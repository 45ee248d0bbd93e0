"""One annotated MP4 of several videos' hits, in order of time of day, that names each camera."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from artstvg_cli.core.arrays import Picture
from artstvg_cli.core.failures import Failures
from artstvg_cli.core.files import require_writable
from artstvg_cli.core.results import Hit, Result
from artstvg_cli.core.text import clock
from artstvg_cli.core.time_of_day import later, time_of_day
from artstvg_cli.outputs.annotated import marks_of
from artstvg_cli.outputs.drawing import annotate
from artstvg_cli.outputs.events import camera
from artstvg_cli.outputs.excerpt import OnProgress, frame_spans, pictures_in, shown_s
from artstvg_cli.outputs.review.identity import folded
from artstvg_cli.outputs.saved import SavedResults
from artstvg_cli.outputs.timeline import camera_names, in_order_of_time, warn_of_untimed
from artstvg_cli.video import VideoInfo, extract_sound, sound_bytes, write_mp4
from artstvg_cli.video.info import fitted, scaled_size

_MAX_SIDE_PX, _MAX_RATE = 1920, Fraction(60)
_BLOCK_BYTES = 2**20


class _Source(NamedTuple):
    result: Result  # any of its video's
    info: VideoInfo
    hits: list[Hit]  # of all of those, in order of time
    spans_s: list[tuple[float, float]]
    camera: str


class _Shot(NamedTuple):
    source: int
    frames: range  # at the MP4's rate


def write_joined(
    saved: SavedResults,
    path: Path,
    full: bool,
    failures: Failures,
    on_progress: OnProgress = lambda done_s, total_s: None,
) -> bool:
    """Returns whether there was anything to show. It has the largest size and the highest rate."""
    if not (sources := _sources(saved, full, failures)):
        return False
    require_writable(path.parent)
    warn_of_untimed(saved.chosen.values())
    rate = min(max(source.info.rate for source in sources), _MAX_RATE)
    size_px = max(((x.info.width, x.info.height) for x in sources), key=lambda x: x[0] * x[1])
    size_px = scaled_size(size_px, min(max(size_px), _MAX_SIDE_PX))
    spans = [frame_spans(source.spans_s, rate) for source in sources]
    shots = in_order_of_time(
        (source.result, float(frames.start / rate), _Shot(number, frames))
        for number, source in enumerate(sources)
        for frames in spans[number]
    )

    def pictures() -> Generator[Picture, None, None]:
        # Each video is read once, and is open only from its first shot to its last.
        drawn = [_drawn(x, its, rate, size_px) for x, its in zip(sources, spans, strict=True)]
        done, due_s = 0, float(sum(len(shot.frames) for shot in shots) / rate)
        with ExitStack() as stack:
            for each in drawn:
                stack.enter_context(closing(each))
            for source, frames in shots:
                for rgb in islice(drawn[source], len(frames)):
                    yield rgb
                    on_progress(float((done := done + 1) / rate), due_s)
                if frames == spans[source][-1]:
                    drawn[source].close()

    with tempfile.TemporaryDirectory() as scratch, closing(pictures()) as shown:
        sound = _sound(sources, spans, shots, rate, Path(scratch))
        write_mp4(path, shown, size_px, rate, sound, note=[])
    return True


def _sources(saved: SavedResults, full: bool, failures: Failures) -> list[_Source]:
    """A video that was searched more than once is shown once, and a query has one colour."""
    results, sources = saved.chosen.values(), []
    names, by_video = camera_names(results), defaultdict[object, list[Result]](list)
    queries = [*dict.fromkeys(folded(answer.query) for x in results for answer in x.results)]
    for result in results:
        if result.hits or full:
            by_video[result.video.path, result.video.sha256, result.video.track].append(result)
    for its in by_video.values():
        found = [(result, hit) for result in its for hit in result.hits]
        spans_s = [x.examined_s for x in its] if full else [shown_s(y.tube, x) for x, y in found]
        hits = [hit._replace(query_number=queries.index(folded(hit.query))) for _, hit in found]
        hits.sort(key=lambda hit: hit.tube.start)
        with failures.catching():
            info = saved.source(its[0])
            sources.append(_Source(its[0], info, hits, spans_s, names[camera(its[0])]))
    return sources


def _drawn(
    source: _Source, spans: list[range], rate: Fraction, size_px: tuple[int, int]
) -> Generator[Picture, None, None]:
    marks_at, began = marks_of(source.hits, source.info), source.result.video.recorded_at
    with closing(pictures_in(source.info, spans, rate, max(size_px))) as shown:
        for time_s, rgb in shown:
            own_px = np.array(rgb.shape[1::-1])
            scale = (size_px / own_px).min()
            corner_px = np.tile((size_px - scale * own_px) / 2, 2)  # between black bars
            marks = [x._replace(box=x.box * scale + corner_px) for x in marks_at(rgb, time_s)]
            when = time_of_day(later(began, time_s)) if began else clock(time_s)
            yield annotate(fitted(rgb, size_px), f"{source.camera}  {when}", marks)


def _sound(
    sources: Sequence[_Source],
    spans: Sequence[list[range]],
    shots: Sequence[_Shot],
    rate: Fraction,
    scratch: Path,
) -> Path | None:
    """Return a file of each shot's sound in turn, if any has sound. The others are silent."""

    def seconds(frames: range) -> tuple[float, float]:
        return float(frames.start / rate), float(frames.stop / rate)

    read_bytes: dict[int, int] = {}  # by the number of each source that has sound
    for number, source in enumerate(sources):
        if extract_sound(source.info, [*map(seconds, spans[number])], scratch / str(number)):
            read_bytes[number] = 0
    if not read_bytes:
        return None
    with (path := scratch / "joined").open("wb") as joined:
        for number, frames in shots:
            left = sound_bytes(*seconds(frames))
            if number not in read_bytes:
                joined.truncate(joined.seek(left, os.SEEK_CUR))  # which fills it with zeros
                continue
            with (scratch / str(number)).open("rb") as own:
                own.seek(read_bytes[number])
                read_bytes[number] += left
                while block := own.read(min(left, _BLOCK_BYTES)):
                    left -= joined.write(block)
    return path
