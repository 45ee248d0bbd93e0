"""What it would save, and cost, to detect less often on steady tracks. For docs/speed.md.

usage: steady.py TRACKS.jsonl

The figures are of the first pass, with no cache. The mending fills in the samples that are skipped.
"""

import sys
import time
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import numpy as np
from tables import print_table

from artstvg_cli import Session
from artstvg_cli.core.boxes import box_area, box_size
from artstvg_cli.datasets.manifest import read_manifest
from artstvg_cli.evaluation.metrics import score
from artstvg_cli.index.change import changed_pixels
from artstvg_cli.index.encoder import Encoder
from artstvg_cli.index.tracker import BoxTracker
from artstvg_cli.models.confidence import LIKELY_LOGIT

GAP_S = 2 / 3.2  # between two detections, when one sample is skipped
MOVING_SIZES, MAX_STEADY_SIZES = 0.1, 1.0  # of a box's travel in that time
MIN_SIGHTINGS, MAX_OTHER_CHANGE = 3, 0.003
MEASURES = "idf1", "hit_f1", "m_tIoU", "m_vIoU"


def is_steady(tracks, change) -> bool:
    """Whether all that moves is well known and slow, and no pixels change away from it."""
    is_sure = (tracks["score"] > LIKELY_LOGIT) & (tracks["lost_s"] == 0)
    boxes, sightings = tracks["box"][is_sure], tracks["sightings"][is_sure]
    travel = np.linalg.norm(tracks["velocity"][is_sure], axis=1) * GAP_S / np.sqrt(box_area(boxes))
    if (sightings[travel > MOVING_SIZES] < MIN_SIGHTINGS).any() or any(travel > MAX_STEADY_SIZES):
        return False
    changed = changed_pixels(change.before.thumbnail, change.now.thumbnail).copy()
    around = (boxes + np.tile(box_size(boxes), 2) * [-0.5, -0.5, 0.5, 0.5]).clip(0, 1)
    for x1, y1, x2, y2 in (around * (changed.shape[::-1] * 2)).round().astype(int):
        changed[y1 : y2 + 1, x1 : x2 + 1] = 0
    return changed.mean() < MAX_OTHER_CHANGE


class WatchedTracker(BoxTracker):
    tracks = None

    def update(self, state, found):
        self.tracks = state
        return super().update(state, found)


def row(samples, may_skip) -> list[str]:
    tracker, counts, detect = WatchedTracker(), Counter(), Encoder._detect

    def kept(stretch):
        is_skipped = True
        for change in stretch:
            is_skipped = not is_skipped and bool(may_skip(tracker.tracks, change))
            counts[is_skipped] += 1
            if not is_skipped:
                yield change

    session = Session(device="cpu", verifier="none", cache=False, tracker=tracker)
    session.prepare([x.query for x in samples])
    with patch.object(Encoder, "_detect", lambda self, x, y: detect(self, kept(x), y)):
        began_s = time.process_time()
        answers = {x.id: session.ground(x.video, x.query).results[0] for x in samples}
        spent_s = time.process_time() - began_s
    figures = score(samples, answers)
    skipped = f"{counts[True] / counts.total():.0%}"
    return [skipped, f"{spent_s:.0f} s", *(f"{figures[name]:.0f}" for name in MEASURES)]


def main(manifest: Path) -> None:
    rules = {"Never": lambda *_: False, "While steady": is_steady, "Always": lambda *_: True}
    rows = [[name, *row(read_manifest(manifest), rule)] for name, rule in rules.items()]
    print_table(["Every other sample is skipped", "Skipped", "Processor time", *MEASURES], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
