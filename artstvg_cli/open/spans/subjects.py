"""Which of a query's tubes show the same person or thing, by clothes and shape.

As in the spatial bank, a subject is remembered by its few views that are most like the query.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.errors import require
from artstvg_cli.open.tracks.window import Window
from artstvg_cli.results import Tube

Vector = NDArray[Any]  # a frame's are as the index packs them, and a mean is float32


@dataclass(frozen=True)
class SubjectsConfig:
    telling_s: float = 2.5  # of a tube's frames, those most like the query stand for it
    tubes: int = 4  # of a subject's, the best stand for it
    subjects: int = 256  # that are remembered; the one seen longest ago goes first
    recent_tubes: int = 8  # of a subject, against which a new one is checked for overlap
    max_overlap_s: float = 1.0  # two that are in sight together for longer are two
    colour_weight: float = 2.0  # beside the distances of the two embeddings
    unseen_distance: float = 0.25  # for the close look's embedding, where one has none
    max_distance: float = 0.55

    def __post_init__(self) -> None:
        require(min(self.tubes, self.subjects) > 0, "sizes must be positive")


@dataclass(frozen=True, eq=False)
class Sighting:
    """How a thing looked in one frame, or on average."""

    embedding: Vector  # [D] the detector's
    colours: Vector  # [2, colours] shares of the upper and the lower part
    appearance: Vector | None  # [D] the close look's

    def distance(self, other: "Sighting", config: SubjectsConfig) -> float:
        closely = config.unseen_distance
        if self.appearance is not None and other.appearance is not None:
            closely = 1 - _cosine(self.appearance, other.appearance)
        colours = 1 - _cosine(np.sqrt(self.colours), np.sqrt(other.colours))  # Bhattacharyya
        detected = 1 - _cosine(self.embedding, other.embedding)
        return closely + detected + config.colour_weight * colours


@dataclass
class _Subject:
    number: int
    spans_s: deque[tuple[float, float]]
    bank: list[tuple[float, Sighting]]  # with their tubes' scores, best first


class Subjects:
    """One query's, in one video."""

    def __init__(self, config: SubjectsConfig) -> None:
        self.config, self._count = config, 0
        self._known: deque[_Subject] = deque(maxlen=config.subjects)  # in the order last seen

    def number(self, tube: Tube, seen: Sighting) -> int:
        """From 1, for a tube that looked like this."""
        config = self.config
        distances = [self._distance(tube, seen, subject) for subject in self._known]
        if distances and min(distances) <= config.max_distance:
            subject = self._known[nearest := int(np.argmin(distances))]
            del self._known[nearest]
        else:
            self._count += 1
            subject = _Subject(self._count, deque(maxlen=config.recent_tubes), [])
        subject.spans_s.append((tube.start, tube.end))
        ranked = sorted([*subject.bank, (tube.score, seen)], key=lambda pair: -pair[0])
        subject.bank = ranked[: config.tubes]
        self._known.append(subject)
        return subject.number

    def _distance(self, tube: Tube, seen: Sighting, subject: _Subject) -> float:
        """The mean, since by the least a chain of look-alikes would become one subject."""
        shared_s = (min(tube.end, end) - max(tube.start, start) for start, end in subject.spans_s)
        if max(shared_s, default=0) > self.config.max_overlap_s:
            return np.inf
        return float(np.mean([seen.distance(known, self.config) for _, known in subject.bank]))


def sightings_in(window: Window) -> NDArray[np.object_]:
    """[T, H], with None where no track is seen."""
    embedding, colours = window.embedding.numpy(), window.colours.numpy()
    close, row = [*window.appearance.numpy(), None], window.appearance_row.numpy()
    sightings = np.empty(row.shape, object)
    for at in zip(*window.seen.numpy().nonzero(), strict=True):
        sightings[at] = Sighting(embedding[at], colours[at], close[row[at]])
    return sightings


def most_telling(
    by_frame: NDArray[np.object_], probability: NDArray[np.float64], frames: int
) -> Sighting:
    """The mean over the frames most like the query, in which the thing is least likely hidden."""
    best = by_frame[np.argsort(-probability, kind="stable")[:frames]]
    close = [seen.appearance for seen in best if seen.appearance is not None]
    embedding, colours = _mean([s.embedding for s in best]), _mean([s.colours for s in best])
    return Sighting(embedding, colours, _mean(close) if close else None)


def _mean(vectors: Sequence[Vector]) -> Vector:
    return np.asarray(np.mean(vectors, 0, np.float32))


def _cosine(a: Vector, b: Vector) -> float:
    return float(np.vdot(a, b)) / max(float(np.linalg.norm(a) * np.linalg.norm(b)), 1e-9)
