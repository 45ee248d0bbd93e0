"""Keeping up with a camera, by sampling less while the search is behind it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from time import monotonic

from artstvg_cli.video.info import Span
from artstvg_cli.video.raw import Frame

MAX_LAG_S = 10.0  # verifying a hit takes about this long, and a socket buffers about this much
_GAP_PER_LAG = 0.25  # each second beyond that sets the samples this much further apart


class Lag:
    def __init__(self) -> None:
        self.thinned_s: list[
            Span
        ] = []  # when samples were left out; spans that are close are joined
        self.is_behind = False

    def thinned(self, frames: Iterable[Frame], is_wanted: Callable[[], bool]) -> Iterator[Frame]:
        """Drop frames while the caller is behind. Only the caller's own time counts as lag."""
        lag_s, scene_score, last_s, taken_s = 0.0, 0.0, None, 0.0
        for frame in frames:
            lag_s = 0.0 if last_s is None else max(0.0, lag_s - (frame.time_s - last_s))
            last_s, scene_score = frame.time_s, max(scene_score, frame.scene_score)
            if is_wanted() and frame.time_s - taken_s < _GAP_PER_LAG * (lag_s - MAX_LAG_S):
                self._note(taken_s, frame.time_s)
                continue
            began_s, self.is_behind = monotonic(), is_wanted() and lag_s > MAX_LAG_S
            yield replace(frame, scene_score=scene_score)
            lag_s, scene_score, taken_s = lag_s + monotonic() - began_s, 0.0, frame.time_s

    def _note(self, from_s: float, to_s: float) -> None:
        if self.thinned_s and from_s - self.thinned_s[-1][1] < MAX_LAG_S:
            from_s = self.thinned_s.pop()[0]
        self.thinned_s.append((round(from_s, 3), round(to_s, 3)))
