"""The `paper` preset's one answer."""

import numpy as np

from artstvg_cli.results import QueryResult
from artstvg_cli.tubes.calibration import Calibration
from artstvg_cli.tubes.pieces import Array, Piece, sigmoid, to_tube
from artstvg_cli.tubes.timeline import TimelineBuilder


def most_likely_answer(
    query: str,
    rows: Array,
    times_s: Array,
    end_s: float,
    size_px: tuple[int, int],
    threshold: float,
) -> QueryResult:
    """From every frame's box and start, end and inside logits [T, 7].

    Its span is the start and the end, no earlier, whose probabilities have the greatest product.
    """
    start, end, inside = rows[:, 4:].T
    last = int((np.maximum.accumulate(start) + end).argmax())
    frame = np.arange(start[: last + 1].argmax(), last + 1)
    piece = Piece(frame, rows[frame, :4].clip(0, 1), sigmoid(inside[frame]))
    by_frame_s = dict(enumerate([*times_s.tolist(), 2 * end_s - float(times_s[-1])]))
    tube, timeline = to_tube(piece, size_px, by_frame_s), TimelineBuilder()
    timeline.add(times_s, sigmoid(inside))
    tubes, miss = ((tube,), None) if tube.score >= threshold else ((), tube)
    return QueryResult(query, tubes, miss, timeline.finish(Calibration()))
