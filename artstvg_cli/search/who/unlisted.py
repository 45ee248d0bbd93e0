"""Lets a noun that is not one of the everyday ones propose its own boxes, from the surveys."""

from itertools import count

import torch
from torch import Tensor

from artstvg_cli.index.window import Window, unpack
from artstvg_cli.models.protocols import Detector
from artstvg_cli.runtime import box_ops

_SLOTS = 4
_MIN_LOGIT = -3.0
_SAME_IOU = 0.4  # of two proposals that are one thing, in one window or in two
_FIRST_TRACK = 2**40  # above any id of the tracker's
_MOVER_SCORE = -8.0
_CARRIED = "box", "embedding", "extras", "colours", "objectness"


class NounProposer:
    """Adds a few slots to each of one query's windows, with the boxes that fit its noun best."""

    def __init__(self, detector: Detector, text: Tensor) -> None:
        """`text` [N, D] holds the detector's embeddings of the noun and the subject."""
        self._detector, self._text, self._ids = detector, text, count(_FIRST_TRACK)
        self._track = torch.full((_SLOTS,), -1)
        self._slots: dict[str, Tensor] = {}  # [SLOTS, ...] for each of `_CARRIED`

    def extend(self, window: Window) -> Window:
        frames, before = len(window.time_s), self._track
        if not self._slots:
            shapes = ((name, getattr(window, name)) for name in _CARRIED)
            self._slots = {name: x.new_zeros(_SLOTS, *x.shape[2:]) for name, x in shapes}
        # Nothing changes in an idle window, so it has no survey of its own.
        seen = (before >= 0)[None] if window.is_idle else self._take_survey(window)
        track = self._track.expand(frames, -1)
        added = {name: x.expand(frames, *x.shape) for name, x in self._slots.items()}
        added |= {
            "track": track,
            "seen": seen,
            "is_new": (track != before) & (torch.arange(frames) == 0)[:, None],
            "previous_box": added["box"],
        }
        constants = {"velocity": 0, "link_cost": 0, "change": 0, "mover_score": _MOVER_SCORE}
        for name, value in (
            constants | {"palette": 1, "appearance_row": -1, "motion_row": -1}
        ).items():
            like = getattr(window, name)
            added[name] = like.new_full((frames, _SLOTS, *like.shape[2:]), value)
        joined = {name: torch.cat([getattr(window, name), x], 1) for name, x in added.items()}
        return window._replace(**joined)

    def _take_survey(self, w: Window) -> Tensor:
        """Fill the slots, and return whether each is seen [T, SLOTS]."""
        seen = torch.zeros(len(w.time_s), _SLOTS, dtype=torch.bool)
        before, self._track = self._track, torch.full((_SLOTS,), -1)
        if not len(w.survey_box):
            return seen
        embedding = unpack(w.survey_embedding)
        logit = self._detector.logits(embedding, w.survey_extras, self._text).amax(1)
        rows = _best_apart(w.survey_box, logit)
        overlap = box_ops.iou(w.survey_box[rows, None], self._slots["box"]) * (before >= 0)
        is_same = (overlap > _SAME_IOU) & ~w.after_cut.any()
        # Those that go on keep their slots, so they choose first.
        for n in is_same.any(1).int().argsort(descending=True, stable=True).tolist():
            is_free = self._track < 0
            slot = int((is_free.int() + (is_free & is_same[n])).argmax())
            self._track[slot] = before[slot] if is_same[n, slot] else next(self._ids)
            seen[:, slot] = w.survey_seen[:, rows[n]]
            for name, values in self._slots.items():
                source = logit if name == "objectness" else getattr(w, f"survey_{name}")
                values[slot] = source[rows[n]]
        return seen


def _best_apart(box: Tensor, logit: Tensor) -> list[int]:
    """Non-maximum suppression."""
    rows: list[int] = []
    for row in logit.argsort(descending=True)[: int((logit > _MIN_LOGIT).sum())].tolist():
        if len(rows) < _SLOTS and (box_ops.iou(box[rows], box[row]) <= _SAME_IOU).all():
            rows.append(row)
    return rows
