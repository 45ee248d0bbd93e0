"""IDF1 (Ristani et al. 2016): how much of the time each subject is boxed, under one number."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from artstvg_cli.core.arrays import Array
from artstvg_cli.core.boxes import box_iou
from artstvg_cli.core.results import Tube

_FPS = 5.0
_MIN_IOU = 0.5


def identity_counts(hits: Sequence[Tube], events: Sequence[Tube]) -> tuple[int, int]:
    """Return IDF1's numerator and denominator: twice the right boxes, and all boxes of both sides.

    Each labelled subject is paired with one subject number, so that most boxes are right.
    """
    times_s = np.arange(np.ceil(max(tube.end for tube in (*hits, *events)) * _FPS)) / _FPS
    ours, theirs = _by_subject(hits, times_s), _by_subject(events, times_s)
    right = Counter[tuple[int, int]]()
    for row, (our_frames, our_boxes) in enumerate(ours):
        for column, (their_frames, their_boxes) in enumerate(theirs):
            _, a, b = np.intersect1d(our_frames, their_frames, return_indices=True)
            right[row, column] = int((box_iou(our_boxes[a], their_boxes[b]) >= _MIN_IOU).sum())
    table = np.reshape([*right.values()], (len(ours), len(theirs)))
    paired = table[linear_sum_assignment(table, maximize=True)].sum()
    return 2 * int(paired), sum(len(frames) for frames, _ in (*ours, *theirs))


def _by_subject(tubes: Sequence[Tube], times_s: Array) -> list[tuple[Array, Array]]:
    """Return each subject's frames [N] and boxes [N, 4]. A tube without a number is one subject."""
    parts: dict[object, list[tuple[Array, Array]]] = {}
    for tube in tubes:
        if tube.boxes:
            frames = np.arange(*times_s.searchsorted([tube.start - 1e-6, tube.end - 1e-6]))
            part = frames.astype(float), tube.boxes_at(times_s[frames])
            parts.setdefault(object() if tube.subject is None else tube.subject, []).append(part)
    return [
        (np.concatenate([x for x, _ in some]), np.concatenate([x for _, x in some]))
        for some in parts.values()
    ]
