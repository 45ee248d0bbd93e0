"""A video's visits in brief, for the table of visits. Each has a row, with its mean embeddings.

A long visit gets another row whenever it looks different. A box of a survey gets a row too, if it
is unlike the latest ones. The rows are enough to tell whether a subject could be there.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.core.nouns import NOUNS_BY_CATEGORY
from artstvg_cli.index.window import Window, pack, unpack
from artstvg_cli.models.confidence import PLAUSIBLE_LOGIT

_ROWS_IN_A_PART = 4096
_PIECE_S = 30.0  # a visit's means are taken over this long at most
_SAME_PIECE_COSINE = 0.9
_REMEMBERED_BOXES, _SAME_BOX_COSINE = 1024, 0.7  # of the surveys
# A visit may be of a category unless another noun fits it better by this much.
_CATEGORY_LOGITS = 1.5
_NOUN_COUNTS = [len(nouns) for nouns in NOUNS_BY_CATEGORY.values()]


class VisitRows(NamedTuple):
    time_s: Tensor  # [N] float64: when it was seen best
    box: Tensor  # [N, 4] at that time
    embedding: Tensor  # [N, D] the detector's, packed
    extras: Tensor  # [N, E]
    appearance: Tensor  # [N, D] packed; zeros for one without a crop
    by_category: Tensor  # [N, categories] in logits: it may be of those that are over 0


@dataclass
class _Piece:
    """One visit since its last row."""

    first_s: float
    sums: list[Tensor]  # weighted by objectness: of 1, embeddings, extras, crops and noun logits
    best: tuple[float, Tensor, Tensor]  # its highest objectness, with that time and box

    def row(self) -> VisitRows:
        weight, embedding, extras, crop, by_noun = self.sums
        embedding, crop = (torch.from_numpy(pack(x.numpy())) for x in (embedding, crop))
        by_noun = by_noun / weight
        needed = (by_noun.max() - _CATEGORY_LOGITS).clamp(min=PLAUSIBLE_LOGIT)
        margins = torch.stack([x.max() for x in (by_noun - needed).split(_NOUN_COUNTS)])
        values = *self.best[1:], embedding, extras / weight, crop, margins
        return VisitRows._make(x[None] for x in values)


class VisitTableBuilder:
    """Turns windows of visits into parts of some thousand rows, so that memory stays flat."""

    def __init__(self) -> None:
        self._waiting: list[VisitRows] = []
        self._rows = 0
        self._open: dict[int, _Piece] = {}
        self._last: dict[int, VisitRows] = {}  # the latest row of each open visit that has one
        self._surveyed: Tensor | None = None  # [N, D] the embeddings of the latest such rows

    def add(self, w: Window) -> list[VisitRows]:
        """Return the part that is now full, if one is."""
        if w.is_idle:
            return []
        if len(w.ids):
            self._add_sightings(w)
        going_on, now_s = {*w.open_ids.tolist()}, float(w.time_s[-1])
        pieces = self._open.items()
        self._close(
            [x for x, its in pieces if x not in going_on or now_s - its.first_s >= _PIECE_S]
        )
        self._last = {x: row for x, row in self._last.items() if x in going_on}
        if len(w.survey_box):
            self._add_survey(w)
        return self._part() if self._rows >= _ROWS_IN_A_PART else []

    def finish(self) -> list[VisitRows]:
        """Return the rows that are left as a part, if there are any."""
        self._close([*self._open])
        return self._part()

    def _add_sightings(self, w: Window) -> None:
        weight = w.seen * w.objectness.sigmoid()  # [T, H]
        crops = F.pad(w.appearance.float(), (0, 0, 0, 1))[w.appearance_row]  # row -1 is zeros
        by_box = torch.ones(*weight.shape, 1), unpack(w.embedding), w.extras, crops, w.by_noun
        sums = [torch.einsum("th,thd->hd", weight, x.float()) for x in by_box]
        surest, frames = weight.max(0)
        for column, (visit, t) in enumerate(zip(w.ids.tolist(), frames.tolist(), strict=True)):
            best = float(surest[column]), w.time_s[t], w.box[t, column]
            its = [x[column] for x in sums]
            if piece := self._open.get(visit):
                piece.sums = [x + y for x, y in zip(piece.sums, its, strict=True)]
                piece.best = max(piece.best, best, key=lambda x: x[0])
            else:
                self._open[visit] = _Piece(float(w.time_s[0]), its, best)

    def _close(self, visits: Iterable[int]) -> None:
        for visit in visits:
            row, last = self._open.pop(visit).row(), self._last.get(visit)
            if not (last and _looks_the_same(row, last)):
                self._last[visit] = row
                self._append(row)

    def _add_survey(self, w: Window) -> None:
        embedding = unpack(w.survey_embedding)
        known = embedding[:0] if self._surveyed is None else self._surveyed
        is_new = ~(embedding @ known.T > _SAME_BOX_COSINE).any(1)
        self._surveyed = torch.cat([known, embedding[is_new]])[-_REMEMBERED_BOXES:]
        if rows := int(is_new.sum()):
            new = (x[is_new] for x in (w.survey_box, w.survey_embedding, w.survey_extras))
            no_crops = torch.zeros(rows, w.appearance.shape[1], dtype=torch.int8)
            no_category = torch.full((rows, len(_NOUN_COUNTS)), -np.inf)
            time_s = w.time_s[len(w.time_s) // 2].expand(rows)
            self._append(VisitRows._make([time_s, *new, no_crops, no_category]))

    def _append(self, rows: VisitRows) -> None:
        self._waiting.append(rows)
        self._rows += len(rows.time_s)

    def _part(self) -> list[VisitRows]:
        waiting, self._waiting, self._rows = self._waiting, [], 0
        return [VisitRows(*map(torch.cat, zip(*waiting, strict=True)))] if waiting else []


def _looks_the_same(row: VisitRows, other: VisitRows) -> bool:
    """To the detector and, unless the row has no crop, to the appearance model."""
    pairs = [(row.embedding, other.embedding)]
    pairs += [(row.appearance, other.appearance)] * bool(row.appearance.any())
    return all(float(unpack(a) @ unpack(b).T) >= _SAME_PIECE_COSINE for a, b in pairs)
