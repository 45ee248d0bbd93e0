"""Re-identification: which of a query's tubes show the same person or thing, by clothes and shape.

As in the spatial memory bank, a subject is remembered by its few views that best match the query.
"""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Array
from artstvg_cli.core.results import Tube

DESCRIBED_S = 2.5  # a tube is described by this much of its frames: those that best match the query
_TUBES_PER_SUBJECT = 4  # a subject is described by its best tubes
MAX_SUBJECTS = 256  # that are remembered; the one seen longest ago is forgotten first
_RECENT_TUBES = 8  # of a subject, against which a new tube is checked for overlap in time
_MAX_OVERLAP_S = 1.0  # two tubes that are in sight together for longer show two subjects

# The weights of a distance's three parts.
_CROP_WEIGHT = 0.7
_DETECTOR_WEIGHT = 0.7
_PALETTE_WEIGHT = 1.4
_DISTANCE_WITHOUT_CROP = 0.25  # stands in for the crops' distance where either has no crop


@dataclass(frozen=True, eq=False)
class Descriptor:
    """What an object looks like in one frame, or on average. It may have leading dimensions."""

    embedding: NDArray[Any]  # [..., D] the detector's
    palette: NDArray[Any]  # [..., stripes, bins]
    appearance: NDArray[Any]  # [..., D] its crop's embedding; zeros if it had no crop

    def distance(self, other: "Descriptor") -> NDArray[Any]:
        have_crops = self.appearance.any(-1) & other.appearance.any(-1)
        crops = _cosine_distance(self.appearance, other.appearance)
        crops = np.where(have_crops, crops, _DISTANCE_WITHOUT_CROP)
        palettes = _cosine_distance(self.palette, other.palette).mean(-1)
        detected = _cosine_distance(self.embedding, other.embedding)
        return np.asarray(
            _CROP_WEIGHT * crops + _DETECTOR_WEIGHT * detected + _PALETTE_WEIGHT * palettes
        )


@dataclass
class _Subject:
    number: int
    spans_s: deque[tuple[float, float]]
    gallery: list[tuple[float, Descriptor]]  # each with its tube's score, best first


class Subjects:
    """One query's subjects in one video."""

    def __init__(self, max_distance: float) -> None:
        self.max_distance, self._count = max_distance, 0
        self._known: deque[_Subject] = deque(maxlen=MAX_SUBJECTS)  # in the order last seen

    def number(self, tube: Tube, descriptor: Descriptor) -> int:
        """Assign a tube to the nearest subject, or to a new one. Numbers begin at 1."""
        distances = [_distance(tube, descriptor, subject) for subject in self._known]
        if distances and min(distances) <= self.max_distance:
            subject = self._known[nearest := int(np.argmin(distances))]
            del self._known[nearest]
        else:
            self._count += 1
            subject = _Subject(self._count, deque(maxlen=_RECENT_TUBES), [])
        subject.spans_s.append((tube.start, tube.end))
        ranked = sorted([*subject.gallery, (tube.score, descriptor)], key=lambda pair: -pair[0])
        subject.gallery = ranked[:_TUBES_PER_SUBJECT]
        self._known.append(subject)
        return subject.number


def mean_of_best(by_frame: NDArray[np.object_], probability: Array, frames: int) -> Descriptor:
    """Average the descriptors of the best frames, in which the object is least likely hidden."""
    best = by_frame[np.argsort(-probability, kind="stable")[:frames]]
    parts = zip(*(vars(descriptor).values() for descriptor in best), strict=True)
    return Descriptor(*(np.array(part).mean(0, np.float32) for part in parts))


def _distance(tube: Tube, descriptor: Descriptor, subject: _Subject) -> float:
    """Average over the gallery. By the minimum, a chain of look-alikes would be one subject."""
    shared_s = (min(tube.end, end) - max(tube.start, start) for start, end in subject.spans_s)
    if max(shared_s, default=0) > _MAX_OVERLAP_S:
        return np.inf
    return float(np.mean([descriptor.distance(known) for _, known in subject.gallery]))


def _cosine_distance(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    lengths = np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1)
    return np.asarray(1 - (a * b).sum(-1) / np.maximum(lengths, 1e-9))
