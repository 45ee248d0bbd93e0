"""Which stretches of a video a cut list or a set of clips holds."""

from dataclasses import dataclass
from typing import NamedTuple

from artstvg_cli.core.results import Hit, Result
from artstvg_cli.errors import UsageError
from artstvg_cli.outputs.excerpt import shown_s

_MAX_HANDLES_S = 3600


class Cut(NamedTuple):
    start_s: float
    end_s: float
    hits: tuple[Hit, ...]  # in order of time


@dataclass(frozen=True)
class Cutting:
    handles_s: float = 0.0  # on each side, as far as the video goes
    merges: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.handles_s <= _MAX_HANDLES_S:
            raise UsageError(f"handles are 0 to {_MAX_HANDLES_S} seconds, not {self.handles_s:g}")

    def cuts(self, result: Result) -> list[Cut]:
        cuts: list[Cut] = []
        for hit in result.hits:
            start_s, end_s = shown_s(hit.tube, result)
            start_s = max(0.0, start_s - self.handles_s)
            end_s = max(end_s, min(end_s + self.handles_s, result.video.duration))
            if self.merges and cuts and start_s <= cuts[-1].end_s:
                before = cuts.pop()
                cuts.append(Cut(before.start_s, max(before.end_s, end_s), (*before.hits, hit)))
            else:
                cuts.append(Cut(start_s, end_s, (hit,)))
        return cuts

    def repeated_s(self, result: Result) -> float:
        """Return how much footage comes twice, and would not if the cuts were merged."""
        apart, merged = (
            sum(cut.end_s - cut.start_s for cut in cutting.cuts(result))
            for cutting in (self, Cutting(self.handles_s, merges=True))
        )
        return apart - merged
