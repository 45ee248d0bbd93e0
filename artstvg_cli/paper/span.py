"""The `paper` preset's one answer."""

import numpy as np

from artstvg_cli.core.arrays import Array, sigmoid
from artstvg_cli.core.pace import Pace
from artstvg_cli.core.results import QueryResult
from artstvg_cli.core.tubes import TimelineBuilder, to_tube
from artstvg_cli.paper.config import PaperConfig


def most_likely_answer(
    query: str,
    rows: Array,
    times_s: Array,
    end_s: float,
    size_px: tuple[int, int],
    config: PaperConfig,
    sampled_fps: float,
) -> QueryResult:
    """Choose the answer from each frame's box and its start, end and inside logits [T, 7].

    Its span is the start and the end, no earlier, whose probabilities have the greatest product,
    with no pause of the recording between them. The odds of "inside" on each of its frames join
    that product, or else one event's start would pair with a later one's end.
    """
    start, end, inside = rows[:, 4:].T
    so_far = np.cumsum(config.inside_weight * inside)
    start, end = start - so_far + config.inside_weight * inside, end + so_far
    pace, gaps_s = Pace(config.fps, sampled_fps, config.pace), np.diff(times_s).tolist()
    is_pause = [*map(pace.is_pause, gaps_s, [None, *gaps_s])]
    stretches = np.split(np.arange(len(rows)), np.flatnonzero(is_pause) + 1)
    joint = [np.maximum.accumulate(start[frames]) + end[frames] for frames in stretches]
    best = int(np.argmax([logits.max() for logits in joint]))
    frame = stretches[best][: joint[best].argmax() + 1]
    frame = frame[start[frame].argmax() :]
    score = config.rating.score(sigmoid(inside[frame]), config.fps)
    box, by_frame_s = rows[frame, :4].clip(0, 1), dict(enumerate(times_s.tolist()))
    tube = to_tube(frame, box, score, size_px, by_frame_s, pace, end_s)
    timeline = TimelineBuilder()
    timeline.add(times_s, sigmoid(inside))
    tubes, miss = ((tube,), None) if tube.score >= config.threshold else ((), tube)
    return QueryResult(query, tubes, miss, timeline.finish())
