"""The annotated MP4: the spans found, in order, with their boxes."""

from collections.abc import Callable, Sequence
from pathlib import Path

from artstvg_cli.core.arrays import Picture
from artstvg_cli.core.results import Hit, Result
from artstvg_cli.core.text import clock
from artstvg_cli.errors import UnreadableError
from artstvg_cli.outputs.captions import score_text, step_text
from artstvg_cli.outputs.drawing import Mark, annotate, box_in
from artstvg_cli.outputs.excerpt import (
    OnProgress,
    frame_spans,
    shown_s,
    source_of,
    write_excerpt,
)
from artstvg_cli.video import VideoInfo, probe


def write_annotated(
    result: Result,
    path: Path,
    full: bool,
    moved: Path | None = None,
    on_progress: OnProgress | None = None,
    known: VideoInfo | None = None,
) -> bool:
    """Write the MP4, unless there is nothing to show. Returns whether it was written.

    `moved` and `known` are as `source_of` takes them.
    """
    if not (result.hits or full):
        return False
    info = source_of(result, moved, known)
    found_s = [shown_s(hit.tube, result) for hit in result.hits]
    spans = frame_spans([result.examined_s] if full else found_s, info.rate)
    marks_at = marks_of(result.hits, info)

    def draw(rgb: Picture, time_s: float) -> Picture:
        return annotate(rgb, clock(time_s), marks_at(rgb, time_s))

    write_excerpt(info, spans, path, draw, on_progress)
    return True


def is_playable(mp4: Path) -> bool:
    """Whether the file is there and was written to its end."""
    try:
        return bool(probe(mp4))
    except UnreadableError:
        return False


def marks_of(hits: Sequence[Hit], info: VideoInfo) -> Callable[[Picture, float], list[Mark]]:
    """Return a function that gives each picture's marks. Both must come in order of time."""
    waiting, current = [hit for hit in reversed(hits) if hit.tube.boxes], list[Hit]()

    def marks_at(rgb: Picture, time_s: float) -> list[Mark]:
        while waiting and waiting[-1].tube.start - 1e-3 <= time_s:
            current.append(waiting.pop())
        current[:] = (hit for hit in current if time_s < hit.tube.end)
        marks = []
        for number, query, tube in (hit for hit in current if hit.tube.is_seen_at(time_s)):
            box, step = box_in(rgb, tube, time_s, info.width), step_text(tube, time_s)
            marks.append(Mark(number, query, score_text(tube), box, tube.number, step))
            marks += (
                Mark(number, other.text, "", box_in(rgb, tube.of_other(other), time_s, info.width))
                for other in tube.others
                if other.boxes
            )
        return marks

    return marks_at
