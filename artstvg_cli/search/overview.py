"""Who was there, from the index alone. Each file gets a result whose tubes are its visits."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch

from artstvg_cli.core.arrays import sigmoid
from artstvg_cli.core.results import Result, Tube
from artstvg_cli.index.overview import is_worth_listing, whole_visits
from artstvg_cli.index.store import Index
from artstvg_cli.index.visit import Visit
from artstvg_cli.search.result import as_overview
from artstvg_cli.video import Footage, Recording

_MAX_BOXES = 60  # of a visit; they only have to show who is meant


@torch.inference_mode()
def overview(
    index: Index,
    files: Sequence[Footage],
    on_progress: Callable[[int, float], None],
    on_visit: Callable[[int, Tube], None],
) -> list[Result]:
    """Both are called with the number of a file, and with times on its clock."""
    recording, by_file = Recording(*files), [list[Tube]() for _ in files]
    visits = whole_visits(index, recording, lambda time_s: on_progress(*recording.locate(time_s)))
    for visit in filter(is_worth_listing, visits):
        for file, part in recording.split(_tube_of(visit, recording.size_px)):
            by_file[file].append(part)
            on_visit(file, part)
    results = [*map(as_overview, files, by_file, recording.coverages)]
    name = results[0].video.sha256 if len(files) > 1 else None
    return [replace(x, video=replace(x.video, recording=name)) for x in results]


def _tube_of(visit: Visit, size_px: tuple[int, int]) -> Tube:
    score = float(sigmoid(visit.sightings.objectness).mean())
    tube = replace(visit, bystanders=visit.bystanders[:0]).tube(score, size_px)
    stride = -(-len(tube.boxes) // _MAX_BOXES)
    return replace(tube, boxes=(*tube.boxes[:-1:stride], tube.boxes[-1]))
