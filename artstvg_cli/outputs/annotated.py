"""The annotated MP4: the spans found, in order, at the source's frame rate and with its sound."""

import math
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.errors import ArtstvgError
from artstvg_cli.files import require_writable
from artstvg_cli.outputs.drawing import Mark, annotate
from artstvg_cli.results import Result
from artstvg_cli.video import FrameReader, VideoInfo, extract_sound, probe, write_mp4

Picture = NDArray[np.uint8]
_MAX_SIDE_PX = 4096  # browsers do not play larger H.264
_SEEK_AHEAD_S = 2.0  # the frame on screen at a span's start may have come well before it


def write_annotated(
    result: Result,
    path: Path,
    full: bool,
    on_progress: Callable[[float, float], None] | None = None,
) -> bool:
    """Returns False if there is nothing to show. Progress is the seconds done and due."""
    tubes = [tube for answer in result.results for tube in answer.tubes]
    if not (tubes or full):
        return False
    info = probe(Path(result.video.path))
    if (info.width, info.height) != (result.video.width, result.video.height):
        raise ArtstvgError(f"{info.path}: its picture size is not that of the video in the result")
    if path.is_dir() or (path.exists() and path.samefile(info.path)):
        what = "a folder" if path.is_dir() else "the source video"
        raise ArtstvgError(f"{path}: this is {what}; give another name for the output")
    require_writable(path.parent)
    duration_s = result.video.duration
    spans_s = [(0, duration_s)] if full else [(t.start, min(t.end, duration_s)) for t in tubes]
    spans = frame_spans(spans_s, info.rate)
    readers = _readers(info, spans)

    def pictures() -> Generator[Picture, None, None]:
        scale = readers[0][0].width / info.width
        done, due_s = 0, float(sum(map(len, spans)) / info.rate)
        for reader, its_spans in readers:
            times_s = (float(frame / info.rate) for span in its_spans for frame in span)
            with closing(reader.on_screen(times_s)) as shown:
                for time_s, rgb in shown:
                    yield annotate(rgb, time_s, list(_marks(result, time_s, scale)))
                    done += 1
                    if on_progress:
                        on_progress(float(done / info.rate), due_s)

    with tempfile.TemporaryDirectory() as scratch, closing(pictures()) as drawn:
        pcm_path = None if info.audio_stream is None else Path(scratch, "sound.pcm")
        if pcm_path:
            heard_s = [(float(s.start / info.rate), float(s.stop / info.rate)) for s in spans]
            extract_sound(info, heard_s, pcm_path)
        write_mp4(path, drawn, (readers[0][0].width, readers[0][0].height), info.rate, pcm_path)
    return True


def frame_spans(spans_s: Iterable[tuple[float, float]], rate: Fraction) -> list[range]:
    """Spans as ordered, disjoint runs of frame numbers at a constant rate; none is empty."""
    runs: list[range] = []
    for start_s, end_s in sorted(spans_s):
        first, stop = (math.ceil(max(0, time_s * rate) - 0.02) for time_s in (start_s, end_s))
        if runs and first <= runs[-1].stop:
            runs[-1] = range(runs[-1].start, max(stop, runs[-1].stop))
        else:
            runs.append(range(first, max(stop, first + 1)))
    return runs


def _readers(info: VideoInfo, spans: list[range]) -> list[tuple[FrameReader, list[range]]]:
    """A reader for each span where seeking is exact; otherwise one pass over them all."""
    groups = [[span] for span in spans] if info.seeks_exactly else [spans]
    seeks_s = [max(0.0, float(group[0].start / info.rate) - _SEEK_AHEAD_S) for group in groups]
    return [
        (FrameReader(info, max_side_px=_MAX_SIDE_PX, seek_s=seek_s), group)
        for seek_s, group in zip(seeks_s, groups, strict=True)
    ]


def _marks(result: Result, time_s: float, scale: float) -> Iterator[Mark]:
    for number, answer in enumerate(result.results):
        for tube in answer.tubes:
            if tube.boxes and tube.start - 1e-3 <= time_s < tube.end:
                yield Mark(number, answer.query, tube.score, tube.boxes_at(time_s) * scale)
