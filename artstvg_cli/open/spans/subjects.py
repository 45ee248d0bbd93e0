"""Which of a query's tubes show the same person or thing, by clothes and shape.

As in the spatial bank, a subject is remembered by its few views that are most like the query.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.errors import require
from artstvg_cli.results import Tube

if TYPE_CHECKING:
    from artstvg_cli.open.tracks.window import Window

Vector = NDArray[Any]  # a frame's are as the index packs them, and a mean is float32


@dataclass(frozen=True)
class Weights:
    """Of the parts of a distance, beside the close looks' embeddings."""

    detector: float = 1.0
    colours: float = 2.0
    unseen: float = 0.25  # stands for the close looks' distance, where one of the two had none


@dataclass(frozen=True)
class SubjectsConfig:
    telling_s: float = 2.5  # of a tube's frames, those most like the query stand for it
    tubes: int = 4  # of a subject's, the best stand for it
    subjects: int = 256  # that are remembered; the one seen longest ago goes first
    recent_tubes: int = 8  # of a subject, against which a new one is checked for overlap
    max_overlap_s: float = 1.0  # two that are in sight together for longer are two
    weights: Weights = field(default_factory=Weights)
    max_distance: float = 0.55

    def __post_init__(self) -> None:
        require(min(self.tubes, self.subjects) > 0, "sizes must be positive")


@dataclass(frozen=True, eq=False)
class Sighting:
    """How a thing looked in one frame, or on average."""

    embedding: Vector  # [..., D] the detector's
    colours: Vector  # [..., 2, colours] shares of the upper and the lower part
    appearance: Vector  # [..., D] the close look's; zeros if it had none

    def distance(self, other: "Sighting", weights: Weights) -> Vector:
        are_close = self.appearance.any(-1) & other.appearance.any(-1)
        closely = np.where(are_close, _unlike(self.appearance, other.appearance), weights.unseen)
        colours = _unlike(np.sqrt(self.colours), np.sqrt(other.colours)).mean(-1)  # Bhattacharyya
        detected = _unlike(self.embedding, other.embedding)
        return np.asarray(closely + weights.detector * detected + weights.colours * colours)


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
        weights = self.config.weights
        return float(np.mean([seen.distance(known, weights) for _, known in subject.bank]))


def sightings_in(window: "Window", wanted: NDArray[np.bool_]) -> NDArray[np.object_]:
    """[T, H], with None where none is wanted."""
    embedding, colours = window.embedding.numpy(), window.colours.numpy()
    close, row = np.pad(window.appearance.numpy(), ((0, 1), (0, 0))), window.appearance_row.numpy()
    sightings = np.empty(row.shape, object)
    for at in zip(*wanted.nonzero(), strict=True):
        sightings[at] = Sighting(embedding[at], colours[at], close[row[at]])  # row -1 is zeros
    return sightings


def most_telling(
    by_frame: NDArray[np.object_], probability: NDArray[np.float64], frames: int
) -> Sighting:
    """The mean over the frames most like the query, in which the thing is least likely hidden."""
    best = by_frame[np.argsort(-probability, kind="stable")[:frames]]
    parts = zip(*(vars(seen).values() for seen in best), strict=True)
    return Sighting(*(np.array(part).mean(0, np.float32) for part in parts))


def _unlike(a: Vector, b: Vector) -> Vector:
    """One less the cosine."""
    lengths = np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1)
    return np.asarray(1 - (a * b).sum(-1) / np.maximum(lengths, 1e-9))
