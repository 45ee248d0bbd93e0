"""Re-identification: which visits are of one subject. A wrong join is worse than a missed one."""

from collections import deque
from dataclasses import dataclass
from heapq import nsmallest
from itertools import chain, count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.nouns import CATEGORY_OF, MOVERS
from artstvg_cli.index.palettes import Stripes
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
        return _Comparable.of(self).distance(_Comparable.of(other))


class _Comparable(NamedTuple):
    """Descriptors, with all that a comparison needs worked out beforehand."""

    roots: Floats  # this and the next are those of `Stripes`
    uneven: Floats
    appearance: Floats
    has_crop: NDArray[np.bool_]

    @classmethod
    def of(cls, looks: Descriptor) -> "_Comparable":
        has_crop = np.asarray(looks.appearance.any(-1))
        return cls(*Stripes.of(looks.palette), looks.appearance, has_crop)

    def distance(self, other: "_Comparable") -> Floats:
        crops = 1 - np.vecdot(self.appearance, other.appearance)
        crops = np.where(self.has_crop & other.has_crop, crops, _DISTANCE_WITHOUT_CROP)
        crops = _CROP_WEIGHT * crops + _FAR_CROP_WEIGHT * (crops - _OWN_CROP_DISTANCE).clip(min=0)
        mine, theirs = (Stripes(x.roots, x.uneven) for x in (self, other))
        return np.asarray(mine.distance(theirs) + crops)


class _Gallery:
    """The latest visits of each remembered subject, in tables with a row for each subject."""

    def __init__(self, like: _Comparable) -> None:
        shape = MAX_SUBJECTS, _VISITS_PER_SUBJECT
        self._tables = _Comparable._make(np.zeros((*shape, *x.shape), x.dtype) for x in like)
        self._visits = np.zeros(MAX_SUBJECTS, int)

    def add(self, row: int, looks: _Comparable, is_first: bool) -> None:
        earlier = 0 if is_first else self._visits[row]
        for table, value in zip(self._tables, looks, strict=True):
            table[row, earlier % _VISITS_PER_SUBJECT] = value
        self._visits[row] = earlier + 1

    def distances(self, looks: _Comparable, rows: int) -> Floats:
        """Average over each row. By the minimum, a chain of look-alikes would be one subject."""
        by_visit = looks.distance(_Comparable._make(table[:rows] for table in self._tables))
        is_filled = np.arange(_VISITS_PER_SUBJECT) < self._visits[:rows, None]
        return np.asarray(by_visit.mean(1, where=is_filled))


@dataclass(eq=False)
class _Subject:
    number: int
    kind: str
    row: int  # in the gallery
    until_s: float = 0.0  # when it was last in view


class Subjects:
    """One recording's subjects. Give it the visits in the order in which they end."""

    def __init__(self, first_number: int = 1) -> None:
        # The low numbers, which are easy to read, go to those whom users mostly ask about.
        self._others = count(first_number + _LOW_NUMBERS)
        self._movers = chain(range(first_number, first_number + _LOW_NUMBERS), self._others)
        self._known: deque[_Subject] = deque(maxlen=MAX_SUBJECTS)  # in the order last seen
        self._gallery: _Gallery | None = None  # made when the size of a descriptor is known

    def number(
        self,
        kind: str,
        span_s: tuple[float, float],
        looks: Descriptor | None,
        known_as: int | None = None,
    ) -> int:
        """Return a visit's subject. `looks` is None if it was not seen well enough to be known.

        `known_as` is the number that an earlier reading gave it, which spares the comparisons.
        """
        if looks is None or kind not in MOVERS:
            return next(self._others)
        if CATEGORY_OF[kind] not in _KNOWN_BY_LOOKS:
            return next(self._movers)
        seen, known = _Comparable.of(looks), self._known
        gallery = self._gallery = self._gallery or _Gallery(seen)
        if known_as is None:
            returning = self._returning(kind, span_s[0], gallery.distances(seen, len(known)))
        else:
            returning = next((x for x in known if x.number == known_as), None)
        if returning:
            known.remove(subject := returning)
        else:
            row = known[0].row if len(known) == MAX_SUBJECTS else len(known)
            subject = _Subject(next(self._movers), kind, row)
        subject.until_s = span_s[1]
        gallery.add(subject.row, seen, is_first=not returning)
        known.append(subject)
        return subject.number

    def _returning(self, kind: str, start_s: float, distances: Floats) -> _Subject | None:
        """Return the subject that a visit surely is, given its distance to each row."""
        by_row, of_kind = distances.tolist(), (x for x in self._known if x.kind == kind)
        # Those in view with it are compared too: if one of them looks as like, nothing is sure.
        alike = nsmallest(2, of_kind, key=lambda x: by_row[x.row])
        distance, runner_up = [*(by_row[x.row] for x in alike), np.inf, np.inf][:2]
        is_sure = distance <= min(_SURE_DISTANCE, runner_up - _SURE_LEAD)
        return alike[0] if is_sure and alike[0].until_s < start_s else None

    def extend(self, number: int, until_s: float) -> None:
        """Say until when a subject was in view, if its visit was numbered before it ended."""
        for subject in self._known:
            if subject.number == number:
                subject.until_s = until_s
