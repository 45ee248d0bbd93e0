"""A labelled query, and a set of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.results import Tube
from artstvg_cli.video import WHOLE, Span


@dataclass(frozen=True, eq=False)
class FrameLabels:
    """An event as the benchmarks label it: by frame. Frame n, from 0, begins at n / rate."""

    rate: float  # frames a second
    size_px: tuple[int, int]  # of the picture that the boxes were drawn on
    frames: range
    boxes: NDArray[np.float32] | None  # [frames, 4] corners; None where only times are labelled

    @property
    def event(self) -> Tube:
        """Return the span without boxes. A benchmark has millions, so they stay in arrays."""
        return Tube(self.frames.start / self.rate, self.frames.stop / self.rate, 1.0, ())


@dataclass(frozen=True)
class Sample:
    id: str
    video: Path
    query: str
    events: tuple[Tube, ...]  # none: the target is absent. An event may have no boxes.
    labels: FrameLabels | None = None  # of the one event, in a benchmark
    span_s: Span = WHOLE  # the part of the video that is searched
    kind: str | None = None  # a group that is also scored apart, or trained on differently
    prepare: Callable[[], None] | None = field(default=None, compare=False)  # generates the video

    @property
    def has_boxes(self) -> bool:
        return self.labels.boxes is not None if self.labels else any(e.boxes for e in self.events)


@dataclass(frozen=True)
class Dataset:
    name: str
    samples: list[Sample]
    split: str | None = None
    sha256: str = ""  # of the labels' file: several files circulate under one name
    unreadable: dict[str, str] = field(default_factory=dict)  # id → why its labels cannot be used
    note: str | None = None  # to be shown with every score


def by_video(samples: Iterable[Sample]) -> dict[Path, list[Sample]]:
    groups: dict[Path, list[Sample]] = {}
    for sample in samples:
        groups.setdefault(sample.video, []).append(sample)
    return groups


def by_input(samples: Iterable[Sample]) -> list[list[Sample]]:
    """Group the samples that share a video and a span, so that one search answers them all."""
    groups: dict[tuple[Path, Span], list[Sample]] = {}
    for sample in samples:
        groups.setdefault((sample.video, sample.span_s), []).append(sample)
    return list(groups.values())
