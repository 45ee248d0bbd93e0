"""The annotated MP4: the spans found, in order, with their boxes."""

from collections.abc import Callable, Sequence
from pathlib import Path

from artstvg_cli.outputs.captions import score_text
from artstvg_cli.outputs.drawing import Mark, annotate, box_in
from artstvg_cli.outputs.excerpt import (
    OnProgress,
    Picture,
    frame_spans,
    shown_s,
    source_of,
    write_excerpt,
)
from artstvg_cli.results import Hit, Result
from artstvg_cli.video import VideoInfo


def write_annotated(
    result: Result,
    path: Path,
    full: bool,
    moved: Path | None = None,
    on_progress: OnProgress | None = None,
) -> bool:
    """Returns False if there is nothing to show."""
    if not (result.hits or full):
        return False
    info = source_of(result, moved)
    found_s = [shown_s(hit.tube, result) for hit in result.hits]
    spans = frame_spans([result.examined_s] if full else found_s, info.rate)
    write_excerpt(info, spans, path, marker(result.hits, info), on_progress)
    return True


def marker(hits: Sequence[Hit], info: VideoInfo) -> Callable[[Picture, float], Picture]:
    """Draws `hits`, which are in order of time, on pictures that are too."""
    waiting, current = [hit for hit in reversed(hits) if hit.tube.boxes], list[Hit]()

    def draw(rgb: Picture, time_s: float) -> Picture:
        while waiting and waiting[-1].tube.start - 1e-3 <= time_s:
            current.append(waiting.pop())
        current[:] = (hit for hit in current if time_s < hit.tube.end)
        marks = [
            Mark(
                number, query, score_text(tube), box_in(rgb, tube, time_s, info.width), tube.number
            )
            for number, query, tube in current
            if tube.is_seen_at(time_s)
        ]
        return annotate(rgb, time_s, marks)

    return draw
