"""Steps that a query denies. "A man who does not fall" is a man in whose stay no fall is seen."""

from collections.abc import Sequence

import numpy as np

from artstvg_cli.core.boxes import box_containment
from artstvg_cli.core.results import Tube
from artstvg_cli.search.values import MIN_CLAIMED_LOGIT, Event

_MAX_WRONG_TRAVEL = 0.5  # with more, the subject does not move as the denied activity needs
_MAX_SIGNS = 3  # of one denied step in one stay; the verifier is asked about each
# A stay is of the subject of another's change if it is this near in time, and this far within it.
_NEAR_S, _NEAR_CONTAINMENT = 2.5, 0.6


def with_denied(event: Event, signs: Sequence[Event]) -> Event:
    """`signs` are the occurrences of one denied step in the event's stay, however unlikely."""
    likely = [
        sign
        for sign in sorted(signs, key=lambda sign: -sign.score)
        if (sign.logit or 0) >= MIN_CLAIMED_LOGIT
        and (sign.wrong_travel or 0) <= _MAX_WRONG_TRAVEL
        and not sign.tube.missing
    ]
    return event._replace(denied=(*event.denied, *likely[:_MAX_SIGNS]))


def with_denied_nearby(event: Event, others: Sequence[Event]) -> Event:
    """Someone who falls often gets a second track, in which no fall is seen. It is still they.

    `others` are the denied changes that were seen in any of the query's stays.
    """
    near = [x for x in others if x not in event.denied and _is_at(event.tube, x.tube)]
    return event._replace(denied=(*event.denied, *near[:_MAX_SIGNS]))


def _is_at(stay: Tube, change: Tube) -> bool:
    time_s = float(np.clip(change.middle, stay.start, stay.end))
    if not change.start - _NEAR_S <= time_s <= change.end + _NEAR_S:
        return False
    overlap = box_containment(stay.boxes_at(time_s), change.boxes_at(time_s))
    return bool(overlap >= _NEAR_CONTAINMENT)
