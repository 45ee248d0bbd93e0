"""A video's tracks in brief: one row each time that a track appears, or is seen anew.

A box of a survey gets a row too, if it is unlike the latest ones. The rows are a twentieth of the
index, and are enough to tell whether a subject could be there.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from artstvg_cli.index.window import Window, pack, unpack

_ROWS_IN_A_PART = 4096
_REMEMBERED_BOXES = 1024  # of the surveys
_SAME_COSINE = 0.7
_SURER_LOGITS = 1.0  # a track gets another row when its objectness has risen by this much


class Sightings(NamedTuple):
    time_s: Tensor  # [N] float64
    box: Tensor  # [N, 4]
    embedding: Tensor  # [N, D] the detector's, packed
    extras: Tensor  # [N, E]
    appearance: Tensor  # [N, D] packed; zeros for a track without a crop


class SightingsBuilder:
    """Turns one video's windows into parts of some thousand rows, so that memory stays flat."""

    def __init__(self) -> None:
        self._waiting: list[Sightings] = []
        self._rows = 0
        self._last: dict[int, tuple[float, bytes]] = {}  # by live track: its objectness and crop
        self._surveyed: Tensor | None = None  # [N, D] the embeddings of the latest such rows

    def add(self, window: Window) -> list[Sightings]:
        """Return the part that is now full, if one is."""
        if window.is_idle:
            return []
        ids, seen = window.ids.tolist(), window.seen.numpy()
        crops = pack(np.pad(window.appearance.float().numpy(), ((0, 1), (0, 0))))  # row -1 is zeros
        crop_row, objectness = window.appearance_row.numpy(), window.objectness.numpy()
        chosen = []
        for column, track_id in enumerate(ids):
            at = int(np.where(seen[:, column], objectness[:, column], -np.inf).argmax()), column
            logit, crop = float(objectness[at]), crops[crop_row[at]].tobytes()
            last_logit, last_crop = self._last.get(track_id, (-np.inf, b""))
            if crop != last_crop or logit > last_logit + _SURER_LOGITS:
                self._last[track_id] = logit, crop
                chosen.append(at)
        self._last = {i: self._last[i] for i in ids if i in self._last}
        if chosen:
            t, slot = torch.tensor(chosen).T
            box, embedding, extras = (
                x[t, slot] for x in (window.box, window.embedding, window.extras)
            )
            appearance = torch.from_numpy(crops)[window.appearance_row[t, slot]]
            self._waiting.append(Sightings(window.time_s[t], box, embedding, extras, appearance))
            self._rows += len(chosen)
        if len(window.survey_box):
            self._add_survey(window)
        return self.finish() if self._rows >= _ROWS_IN_A_PART else []

    def _add_survey(self, w: Window) -> None:
        embedding = unpack(w.survey_embedding)
        known = embedding[:0] if self._surveyed is None else self._surveyed
        is_new = ~(embedding @ known.T > _SAME_COSINE).any(1)
        self._surveyed = torch.cat([known, embedding[is_new]])[-_REMEMBERED_BOXES:]
        if rows := int(is_new.sum()):
            new = (x[is_new] for x in (w.survey_box, w.survey_embedding, w.survey_extras))
            no_crops = torch.zeros(rows, w.appearance.shape[1], dtype=torch.int8)
            time_s = w.time_s[len(w.time_s) // 2].expand(rows)
            self._waiting.append(Sightings._make([time_s, *new, no_crops]))
            self._rows += rows

    def finish(self) -> list[Sightings]:
        """Return the rows that are left as a part, if there are any."""
        waiting, self._waiting, self._rows = self._waiting, [], 0
        return [Sightings(*map(torch.cat, zip(*waiting, strict=True)))] if waiting else []
