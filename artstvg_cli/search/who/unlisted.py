"""Lets a noun that is not one of the everyday ones propose its own visits, from the surveys."""

from dataclasses import replace
from itertools import count

import torch
from torch import Tensor

from artstvg_cli.core.pace import Pace
from artstvg_cli.index.reading import Stretch
from artstvg_cli.index.subjects import Subjects
from artstvg_cli.index.visit_log import VisitLog
from artstvg_cli.index.window import BY_BOX, OF_VISITS, Window, unpack
from artstvg_cli.models.confidence import FAINT_LOGIT, PLAUSIBLE_LOGIT, match_logits
from artstvg_cli.models.protocols import Detector
from artstvg_cli.runtime import box_ops

_MAX_THINGS = 4  # in a window
_SAME_IOU = 0.4  # of two proposals that are one thing, in one window or in two
_FIRST_ID, _FIRST_SUBJECT = 2**40, 1_000_001  # above any of the index's
_SURVEYED = "box", "embedding", "extras", "colours"


class NounProposer:
    """Adds a few columns to each of one query's windows, with the boxes that fit its noun best."""

    def __init__(self, detector: Detector, text: Tensor, kind: str, pace: Pace) -> None:
        """`text` [N, D] holds the detector's embeddings of the noun and the subject."""
        self._detector, self._text, self._kind, self._ids = detector, text, kind, count(_FIRST_ID)
        self._log = VisitLog(pace, Subjects(_FIRST_SUBJECT))
        self._things: dict[str, Tensor] = {}  # the latest: their ids, logits and `_SURVEYED`

    def extend(self, stretch: Stretch, end_s: float) -> Stretch:
        """`end_s` counts only after the last window."""
        if w := stretch.window:
            own = self._window_of_things(w)
            joined = {x: torch.cat([getattr(w, x), getattr(own, x)], 1) for x in BY_BOX + OF_VISITS}
            w = w._replace(**joined, ids=torch.cat([w.ids, own.ids]))
        ended = self._log.add(own) if w else self._log.finish(end_s)
        named = [replace(visit, kind=self._kind) for visit in ended]
        return Stretch(w, stretch.ended + named, stretch.ongoing)

    def _window_of_things(self, w: Window) -> Window:
        frames, before = len(w.time_s), self._things.get("ids", w.ids[:0])
        if not w.is_idle:  # in which nothing changes, so it has no survey of its own
            self._things = self._take_survey(w) if len(w.survey_box) else {}
        ids = self._things.get("ids", w.ids[:0])
        likes = ((name, getattr(w, name)) for name in BY_BOX + OF_VISITS)
        fields = {name: x.new_zeros(frames, len(ids), *x.shape[2:]) for name, x in likes}
        for name in self._things.keys() & fields.keys():
            fields[name][:] = True if w.is_idle and name == "seen" else self._things[name]
        fields["is_new"][0], fields["previous_box"] = ~torch.isin(ids, before), fields["box"]
        fields["appearance_row"][:] = -1
        fields["mover_score"][:] = fields["by_noun"][:] = 2 * FAINT_LOGIT
        fields["by_noun"][..., -1] = FAINT_LOGIT  # it is a thing, and so never joined to another
        return w._replace(**fields, ids=ids, open_ids=ids)

    def _take_survey(self, w: Window) -> dict[str, Tensor]:
        embedding, seen = unpack(w.survey_embedding), w.survey_seen
        logit = match_logits(self._detector, embedding, w.survey_extras, self._text).amax(1)
        rows = _best_apart(w.survey_box, logit.where(seen.any(0), -torch.inf))
        old = {} if w.after_cut.any() or not self._things else self._things
        free, ids = dict(zip(old.get("ids", ()), old.get("box", ()), strict=True)), []
        for box in w.survey_box[rows]:
            same = next((i for i in free if box_ops.iou(free[i], box) > _SAME_IOU), None)
            ids.append(next(self._ids) if same is None else int(same))
            free.pop(same, None)
        things = {name: getattr(w, f"survey_{name}")[rows] for name in _SURVEYED}
        found = {"ids": torch.tensor(ids).long(), "objectness": logit[rows], "seen": seen[:, rows]}
        return things | found


def _best_apart(box: Tensor, logit: Tensor) -> list[int]:
    """Non-maximum suppression."""
    rows: list[int] = []
    for row in logit.argsort(descending=True)[: int((logit > PLAUSIBLE_LOGIT).sum())].tolist():
        if len(rows) < _MAX_THINGS and (box_ops.iou(box[rows], box[row]) <= _SAME_IOU).all():
            rows.append(row)
    return rows
