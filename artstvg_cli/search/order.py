"""The order in which an archive's recordings are searched, so that its hits come early."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_CLEAR_EVIDENCE = 4.0  # see `ScreeningConfig`
_UNKNOWN_EVIDENCE = -1e6  # under that of any visit


def likeliest_first(
    recordings: Iterable[T], evidence_of: Callable[[T], float | None]
) -> Iterator[T]:
    """Yield each one with a clear match as soon as it is met, and then the others by evidence.

    Evidence is None for one that is not indexed, and minus infinity for one that is ruled out.
    Those come last, in that order.
    """
    waiting = []
    for recording in recordings:
        evidence = evidence_of(recording)
        if evidence is not None and evidence >= _CLEAR_EVIDENCE:
            yield recording
        else:
            waiting.append((_UNKNOWN_EVIDENCE if evidence is None else evidence, recording))
    yield from (recording for _, recording in sorted(waiting, key=lambda pair: -pair[0]))
