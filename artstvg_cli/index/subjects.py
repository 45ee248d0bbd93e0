"""Re-identification: which visits are of one subject. A wrong join is worse than a missed one."""

from collections import deque
from dataclasses import dataclass
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from artstvg_cli.core.nouns import CATEGORY_OF, MOVERS
from artstvg_cli.index.palettes import palette_distance
from artstvg_cli.index.tracker import Floats

MAX_SUBJECTS = 256  # that are remembered; the one seen longest ago is forgotten first
_VISITS_PER_SUBJECT = 4  # a subject is described by its latest visits
_KNOWN_BY_LOOKS = "person", "animal"  # vehicles and things are made alike, so looks prove nothing
_LOW_NUMBERS = 1000
_SURE_DISTANCE = 0.25
_SURE_LEAD = 0.06  # over the next nearest subject

_CROP_WEIGHT = 0.7  # beside the palettes' distance
# One subject's crops stay nearer than this, even between cameras. Any more counts this much extra.
_OWN_CROP_DISTANCE, _FAR_CROP_WEIGHT = 0.2, 2.0
_DISTANCE_WITHOUT_CROP = 0.25  # stands in for the crops' distance where either has no crop


class Descriptor(NamedTuple):
    """What something looks like. Each part has unit length, and may have leading dimensions."""

    palette: Floats  # [..., P] see `unit_palettes`
    appearance: Floats  # [..., D] the mean of its crops' embeddings; zeros if it has none

    def distance(self, other: "Descriptor") -> Floats:
        crops = 1 - (self.appearance * other.appearance).sum(-1)
        have_crops = self.appearance.any(-1) & other.appearance.any(-1)
        crops = np.where(have_crops, crops, _DISTANCE_WITHOUT_CROP)
        crops = _CROP_WEIGHT * crops + _FAR_CROP_WEIGHT * (crops - _OWN_CROP_DISTANCE).clip(min=0)
        return np.asarray(palette_distance(self.palette, other.palette) + crops)


@dataclass(eq=False)
class _Subject:
    number: int
    kind: str
    until_s: float  # when it was last in view
    gallery: deque[Descriptor]


class Subjects:
    """One recording's subjects. Give it the visits in the order in which they end."""

    def __init__(self, first_number: int = 1) -> None:
        # The low numbers, which are easy to read, go to those whom users mostly ask about.
        self._others = count(first_number + _LOW_NUMBERS)
        self._movers = chain(range(first_number, first_number + _LOW_NUMBERS), self._others)
        self._known: deque[_Subject] = deque(maxlen=MAX_SUBJECTS)  # in the order last seen

    def number(self, kind: str, span_s: tuple[float, float], looks: Descriptor | None) -> int:
        """Return a visit's subject. `looks` is None if it was not seen well enough to be known."""
        if looks is None or kind not in MOVERS:
            return next(self._others)
        if CATEGORY_OF[kind] not in _KNOWN_BY_LOOKS:
            return next(self._movers)
        # Those in view with it are compared too: if one of them looks as like, nothing is sure.
        alike = sorted(
            (
                (_distance(looks, subject), subject)
                for subject in self._known
                if subject.kind == kind
            ),
            key=lambda pair: pair[0],
        )
        distance, runner_up = [*(x for x, _ in alike), np.inf, np.inf][:2]
        is_sure = distance <= min(_SURE_DISTANCE, runner_up - _SURE_LEAD)
        if is_sure and alike[0][1].until_s < span_s[0]:
            self._known.remove(subject := alike[0][1])
        else:
            subject = _Subject(next(self._movers), kind, 0, deque(maxlen=_VISITS_PER_SUBJECT))
        subject.until_s = span_s[1]
        subject.gallery.append(looks)
        self._known.append(subject)
        return subject.number

    def extend(self, number: int, until_s: float) -> None:
        """Say until when a subject was in view, if its visit was numbered before it ended."""
        for subject in self._known:
            if subject.number == number:
                subject.until_s = until_s


def _distance(looks: Descriptor, subject: _Subject) -> float:
    """Average over the gallery. By the minimum, a chain of look-alikes would be one subject."""
    return float(
        looks.distance(Descriptor(*map(np.stack, zip(*subject.gallery, strict=True)))).mean()
    )
