"""Stretches of a result's video, joined into an MP4 at the source's frame rate, with its sound."""

import math
import tempfile
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from itertools import chain
from pathlib import Path

from artstvg_cli.core.arrays import Picture
from artstvg_cli.core.files import require_writable, sha256
from artstvg_cli.core.results import Result, Tube, Video
from artstvg_cli.errors import ArtstvgError, UnreadableError
from artstvg_cli.video import (
    WHOLE,
    FrameReader,
    VideoInfo,
    at_real_rate,
    extract_sound,
    pictures_at,
    probe,
    write_mp4,
)

OnProgress = Callable[[float, float], None]  # called with the seconds done, and the total
_MAX_SIDE_PX = 4096  # browsers do not play larger H.264
_SEEK_AHEAD_S = 2.0  # the frame on screen at a span's start may have come well before it


def source_of(result: Result, moved: Path | None, known: VideoInfo | None = None) -> VideoInfo:
    """Find the video that was searched. A stream's recording can be checked only by its size.

    `known` is a source that the caller knows to be the same recording, though it may have grown.
    """
    info = replace(known, span_s=WHOLE) if known else _checked_source(result.video, moved)
    tubes = (tube for a in result.results for tube in (*a.tubes, *a.possible, a.best_rejected))
    return at_real_rate(info, [tube.start for tube in tubes if tube] or [result.examined_s[0]])


def _checked_source(video: Video, moved: Path | None) -> VideoInfo:
    if not (moved or Path(video.path).is_file() or pictures_at(Path(video.path))):
        raise UnreadableError(f"{video.path}: no such file; name the video with --video")
    info = probe(moved or Path(video.path), track=video.track)
    if (info.width, info.height) != (video.width, video.height):
        raise UnreadableError(
            f"{info.path}: the result is of another video, of another picture size"
        )
    if video.sha256 and video.sha256 != sha256(*info.files):
        raise UnreadableError(
            f"{info.path}: the result is of another video, or this one has changed"
        )
    return info


def shown_s(tube: Tube, result: Result) -> tuple[float, float]:
    """Return a tube's span within what was searched, since a user may have edited the result."""
    end_s = result.examined_s[1]
    return min(tube.start, end_s), min(tube.end, end_s)


def frame_span(start_s: float, end_s: float, rate: Fraction) -> range:
    """Return the frames, at a constant rate, that begin within a span. There is at least one."""
    first, stop = (math.ceil(max(0, time_s * rate) - 0.02) for time_s in (start_s, end_s))
    return range(first, max(stop, first + 1))


def frame_spans(spans_s: Iterable[tuple[float, float]], rate: Fraction) -> list[range]:
    """Return the spans' frames as ordered ranges, with those that touch joined."""
    runs: list[range] = []
    for span in (frame_span(*span_s, rate) for span_s in sorted(spans_s)):
        if runs and span.start <= runs[-1].stop:
            runs[-1] = range(runs[-1].start, max(span.stop, runs[-1].stop))
        else:
            runs.append(span)
    return runs


def pictures_in(
    info: VideoInfo, spans: list[range], rate: Fraction, max_side_px: int
) -> Generator[tuple[float, Picture], None, None]:
    """Yield the time of each of these frames at this rate, and the picture that is on screen."""
    return pictures_of_runs(info, ((float(x / rate) for x in span) for span in spans), max_side_px)


def pictures_of_runs(
    info: VideoInfo, runs_s: Iterable[Iterable[float]], max_side_px: int | None = None
) -> Generator[tuple[float, Picture], None, None]:
    """The same for runs of times. It seeks to each run if that is exact, or else reads on."""
    for run_s in map(iter, runs_s if info.seeks_exactly else [chain.from_iterable(runs_s)]):
        if (first_s := next(run_s, None)) is not None:
            reader = FrameReader(info, None, max_side_px, first_s - _SEEK_AHEAD_S)
            with closing(reader.on_screen(chain([first_s], run_s))) as shown:
                yield from shown


def write_excerpt(
    info: VideoInfo,
    spans: list[range],
    path: Path,
    draw: Callable[[Picture, float], Picture],
    on_progress: OnProgress | None = None,
    max_side_px: int = _MAX_SIDE_PX,
    shows: Sequence[object] = (),
) -> None:
    """`draw` is given each picture and its time in the source, and may crop them all alike.

    `shows` names the hits, for the stamp.
    """
    if path.is_dir() or (path.exists() and path.samefile(info.path)):
        what = "a folder" if path.is_dir() else "the source video"
        raise ArtstvgError(f"{path}: this is {what}; give another name for the output")
    require_writable(path.parent)

    def pictures() -> Generator[Picture, None, None]:
        due_s = float(sum(map(len, spans)) / info.rate)
        with closing(pictures_in(info, spans, info.rate, max_side_px)) as shown:
            for done, (time_s, rgb) in enumerate(shown, 1):
                yield draw(rgb, time_s)
                if on_progress:
                    on_progress(float(done / info.rate), due_s)

    with tempfile.TemporaryDirectory() as scratch, closing(pictures()) as drawn:
        sound_spans_s = [(float(s.start / info.rate), float(s.stop / info.rate)) for s in spans]
        pcm_path = Path(scratch, "sound.pcm")
        sound = pcm_path if extract_sound(info, sound_spans_s, pcm_path) else None
        first = next(drawn)
        size_px = first.shape[1], first.shape[0]
        write_mp4(path, chain([first], drawn), size_px, info.rate, sound, note=[*shows])
