"""Who was there: the visits of people, animals and vehicles, with no query."""

from collections.abc import Callable, Iterator
from contextlib import closing

import numpy as np

from artstvg_cli.core.nouns import MOVERS
from artstvg_cli.index.reading import read_visits
from artstvg_cli.index.store import Index
from artstvg_cli.index.visit import Visit
from artstvg_cli.video import Recording

_SURE_LOGIT, _MIN_SURE_S, _MIN_SIGHTINGS = -1.5, 0.9, 2


def whole_visits(
    index: Index, recording: Recording, on_progress: Callable[[float], None] = lambda time_s: None
) -> Iterator[Visit]:
    """Yield each visit when it ends, with its parts joined. What is not indexed yet is indexed."""
    stretches = read_visits(
        index,
        recording,
        on_frame=lambda frame, _: on_progress(frame.time_s),
        on_tracks=lambda window: on_progress(float(window.time_s[-1])),
    )
    earlier: dict[int, Visit] = {}
    with closing(stretches):
        for part in (visit for stretch in stretches for visit in stretch.ended):
            visit = earlier.pop(part.id).followed_by(part) if part.id in earlier else part
            if visit.is_over:
                yield visit
            elif visit.kind in MOVERS:  # furniture is there all day
                earlier[visit.id] = visit


def is_worth_listing(visit: Visit) -> bool:
    """The index also has furniture, and glimpses of what may be nothing."""
    seen = visit.sightings
    is_sure = seen.objectness > _SURE_LOGIT
    is_real = is_sure.sum() >= _MIN_SIGHTINGS and np.diff(seen.span_s[is_sure]).sum() >= _MIN_SURE_S
    return visit.kind in MOVERS and bool(is_real)
