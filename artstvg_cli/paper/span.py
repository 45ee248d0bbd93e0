"""The `paper` preset's one answer."""

import numpy as np

from artstvg_cli.paper.config import PaperConfig
from artstvg_cli.results import QueryResult
from artstvg_cli.sampled import Array, TimelineBuilder, sigmoid, to_tube


def most_likely_answer(
    query: str,
    rows: Array,
    times_s: Array,
    end_s: float,
    size_px: tuple[int, int],
    config: PaperConfig,
) -> QueryResult:
    """From every frame's box and start, end and inside logits [T, 7].

    Its span is the start and the end, no earlier, whose probabilities have the greatest product.
    """
    start, end, inside = rows[:, 4:].T
    last = int((np.maximum.accumulate(start) + end).argmax())
    frame = np.arange(start[: last + 1].argmax(), last + 1)
    score = config.rating.score(sigmoid(inside[frame]), config.fps)
    by_frame_s = dict(enumerate([*times_s.tolist(), 2 * end_s - float(times_s[-1])]))
    tube = to_tube(frame, rows[frame, :4].clip(0, 1), score, size_px, by_frame_s)
    timeline = TimelineBuilder()
    timeline.add(times_s, sigmoid(inside))
    tubes, miss = ((tube,), None) if tube.score >= config.threshold else ((), tube)
    return QueryResult(query, tubes, miss, timeline.finish())
