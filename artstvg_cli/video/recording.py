"""A recording is one camera's consecutive files, on one clock. Any lone footage is one too."""

import math
from bisect import bisect_right
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from artstvg_cli.core.listener import Listener
from artstvg_cli.core.results import Tube
from artstvg_cli.video.footage import Coverage, Footage

_MIN_PART_S = 0.002  # less is only rounding


class Recording:
    """Its clock is that of its first file. Each later file begins where the one before it ended."""

    def __init__(self, *files: Footage) -> None:
        self.files: Sequence[Footage] = files
        self.starts_s = [0.0]  # these two grow as the files are read
        self.coverages: list[Coverage] = []

    @property
    def size_px(self) -> tuple[int, int]:
        return self.files[0].size_px

    @property
    def end_s(self) -> float:
        return self.starts_s[-1]

    def add(self, coverage: Coverage) -> None:
        """Say how much of the next file was read."""
        self.coverages.append(coverage)
        self.starts_s.append(round(self.starts_s[-1] + coverage.end_s, 3))

    def locate(self, time_s: float) -> tuple[int, float]:
        """Return the number of the file that a time lies in, and the time in that file."""
        number = max(0, bisect_right(self.starts_s[: len(self.files)], time_s) - 1)
        return number, round(time_s - self.starts_s[number], 3)

    def listener(self, by_file: Sequence[Listener]) -> Listener:
        """Return a listener that passes on to each file's own what concerns it, on its clock."""
        files_of: dict[Hashable, set[int]] = {}  # in which each candidate has been shown

        def on_progress(time_s: float) -> None:
            number, in_file_s = self.locate(time_s)
            by_file[number].on_progress(in_file_s)

        def on_hit(query: str, tube: Tube) -> None:
            for number, part in self.split(tube):
                by_file[number].on_hit(query, part)

        def on_candidate(key: Hashable, tubes: Sequence[Tube]) -> None:
            parts = [pair for tube in tubes for pair in self.split(tube)]
            files_of.setdefault(key, set()).update(number for number, _ in parts)
            for number in files_of[key]:
                if tell := by_file[number].on_candidate:
                    tell(key, [part for n, part in parts if n == number])

        tell = on_candidate if by_file[-1].on_candidate else None
        return replace(by_file[-1], on_progress=on_progress, on_hit=on_hit, on_candidate=tell)

    def split(self, tube: Tube) -> Iterator[tuple[int, Tube]]:
        """Yield a tube's part in each file, with that file's number and on that file's clock."""
        first, last = (
            self.locate(x)[0] for x in (tube.start + _MIN_PART_S, tube.end - _MIN_PART_S)
        )
        for number in range(first, max(first, last) + 1):
            start_s = self.starts_s[number]
            end_s = self.starts_s[number + 1] if number < last else math.inf
            part = tube
            if len(self.files) > 1:
                part = tube.between(max(tube.start, start_s), min(tube.end, end_s)).shifted(
                    -start_s
                )
            yield number, replace(part, continued=number > first)
