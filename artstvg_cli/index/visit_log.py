"""Gathers each visit's samples from the windows that it is in, and hands it over when it ends."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch.nn.functional as F
from numpy.typing import NDArray

from artstvg_cli.cascade.config import PointerConfig
from artstvg_cli.core.arrays import Array, concatenated, sigmoid
from artstvg_cli.core.boxes import box_hull, box_intersection, box_size
from artstvg_cli.core.nouns import CATEGORY_OF, EVERYDAY_NOUNS, PEOPLE
from artstvg_cli.core.pace import Pace, frames_in
from artstvg_cli.index.memo import Memo
from artstvg_cli.index.palettes import unit_palettes
from artstvg_cli.index.subjects import Descriptor, Subjects
from artstvg_cli.index.tracker import Floats
from artstvg_cli.index.visit import Samples, Visit
from artstvg_cli.index.window import View, Window
from artstvg_cli.models.confidence import LIKELY_LOGIT
from artstvg_cli.runtime.cache import KeyValueStore

PART_S, LIVE_PART_S = 600.0, 120.0  # a longer visit is handed over in parts
_MIN_ONGOING_S = 2.5  # a visit that goes on gets its subject when it has been seen for this long
_POOR_VIEW_WEIGHT = 0.2  # what a hidden or cut off sample counts for, in a visit's kind and looks
_MIN_KNOWN_S = 0.9  # a visit that is likely for less is not known well enough to be known again
# A noun as vague as "vehicle" fits nearly all of its category, so it is a kind only by this lead.
_VAGUE_LOGITS = np.array([1.0 * (noun == CATEGORY_OF[noun] != "person") for noun in EVERYDAY_NOUNS])


@dataclass
class _Open:
    first_s: float
    watched_from_s: float
    pieces: list[Samples] = field(default_factory=list)  # since its last part was handed over
    passers: list[Array] = field(default_factory=list)  # see `VisitLog._passers`
    sums: list[Any] = field(default_factory=list)  # see `_sums`
    likely_s: float = 0.0
    last: tuple[float, Floats] | None = None  # its latest sighting's time and box
    subject: int | None = None


class VisitLog:
    def __init__(
        self,
        pace: Pace,
        subjects: Subjects,
        is_live: bool = False,
        store: KeyValueStore | None = None,
    ) -> None:
        """Its results are cached in the `store`."""
        self._pace, self._subjects, self._memo = pace, subjects, Memo(store)
        self._part_frames = frames_in(LIVE_PART_S if is_live else PART_S, pace.fps)
        self._open: dict[int, _Open] = {}
        self._times_s: list[float] = []  # of the last two frames
        self._span_s = np.zeros((1, 2))  # of the latest window's frames; the open visits share it
        self._shot_s = 0.0  # when the shot began

    def add(self, w: Window) -> list[Visit]:
        """Return the visits that are now known to have ended, and the parts that are full."""
        time_s, before_s = w.time_s.numpy(), self._times_s[-1:]
        self._time_frames(time_s.tolist())
        ended = self._close([*self._open], before_s[0]) if w.after_cut[0] and before_s else []
        if w.after_cut[0] or not before_s:
            self._shot_s = float(time_s[0])
        column_of = {visit: column for column, visit in enumerate(w.ids.tolist())}
        for visit, column in column_of.items():
            first_s = time_s[w.seen[:, column].numpy().argmax()]
            self._open.setdefault(visit, _Open(first_s, self._shot_s))
        passers, sums = self._passers(w, [*before_s, time_s[0]][0]), _sums(w)
        self._memo.depend_on(time_s, passers)
        of_frames = time_s, self._span_s, np.full(len(time_s), bool(w.is_idle)), w.camera.numpy()
        of_boxes = [
            F.pad(x.transpose(0, 1), (*(0, 0) * (x.ndim - 1), 0, 1)).numpy()
            for x in (w.seen, w.box, w.view, w.change, w.objectness)
        ]
        for visit, state in self._open.items():
            column = column_of.get(visit, -1)  # that last one is blank
            piece = Samples._make([*of_frames, *(x[column].copy() for x in of_boxes)])
            state.pieces.append(piece)
            state.passers.append(passers)
            if column >= 0:
                state.sums = [
                    x[column] + y for x, y in zip(sums, state.sums or [0] * len(sums), strict=True)
                ]
                is_likely = piece.seen & (piece.objectness > LIKELY_LOGIT)
                state.likely_s += float(np.diff(piece.span_s[is_likely]).sum())
                state.last = piece.time_s[piece.seen][-1], piece.box[piece.seen][-1]
        # The end of one that is seen in the last frame depends on when the next frame comes.
        going_on = {*w.open_ids.tolist(), *w.ids[w.seen[-1]].tolist()}
        ended += self._close([x for x in self._open if x not in going_on], float(time_s[-1]))
        return [*ended, *map(self._take_part, filter(self._is_full, self._open))]

    def finish(self, end_s: float) -> list[Visit]:
        self._span_s[-1, 1] = end_s
        return self._close([*self._open], self._times_s[-1]) if self._open else []

    def ongoing(self) -> list[Visit]:
        """Return the open visits as they are so far, since their last parts."""
        now_s = self._times_s[-1]
        due = (x for x, state in self._open.items() if now_s - state.first_s >= _MIN_ONGOING_S)
        return self._visits([*due], now_s, is_over=False)

    def _time_frames(self, new_s: list[float]) -> None:
        """Work out the time that each frame stands for. The last one's end is only a guess."""
        pace, known = self._pace, len(self._times_s)
        t = [*(self._times_s or new_s[:1] * 2), *new_s]
        ends_s = [*map(pace.end_s, t, t[1:], t[2:]), t[-1] + 1 / pace.fps]
        if known:
            self._span_s[-1, 1] = ends_s[0]
        self._span_s = np.column_stack([[*map(pace.start_s, t[1:], t[2:])], ends_s[1:]])
        self._times_s = t[-2:]

    def _passers(self, w: Window, before_s: float) -> Array:
        """[M, 7]: each person's id, two times, and all that they passed through between those."""
        time_s, seen, rows = w.time_s.numpy(), w.seen.numpy(), [np.zeros((0, 7))]
        for column in w.is_person.nonzero()[:, 0].tolist():
            visit, frames = int(w.ids[column]), np.flatnonzero(seen[:, column])
            box, at_s = w.box[frames, column].numpy(), time_s[frames]
            last_s, last_box = self._open[visit].last or ([before_s, *time_s][frames[0]], box[0])
            swept = box_hull(box, np.vstack([last_box, box[:-1]]))
            rows.append(
                np.column_stack([np.full(len(box), visit), [last_s, *at_s[:-1]], at_s, swept])
            )
        return np.concatenate(rows)

    def _is_full(self, visit: int) -> bool:
        """Its latest piece stays, with a sighting, so that no part is without one."""
        *pieces, latest = self._open[visit].pieces
        return bool(latest.seen.any()) and sum(len(x.seen) for x in pieces) >= self._part_frames

    def _take_part(self, visit: int) -> Visit:
        state = self._open[visit]
        piece, passers = state.pieces.pop(), state.passers.pop()
        (part,) = self._visits([visit], float(state.pieces[-1].time_s[-1]), is_over=False)
        state.pieces, state.passers, state.watched_from_s = [piece], [passers], piece.time_s[0]
        return part

    def _close(self, visits: list[int], watched_until_s: float) -> list[Visit]:
        in_order = sorted(visits, key=lambda visit: (self._open[visit].last or (0,))[0])
        ended = self._visits(in_order, watched_until_s, is_over=True)
        self._open = {visit: state for visit, state in self._open.items() if visit not in visits}
        return ended

    def _visits(self, ids: Sequence[int], watched_until_s: float, is_over: bool) -> list[Visit]:
        """Who each is, and who passed through its box, are worked out only once."""
        if not ids:
            return []
        drafts = [self._draft(visit, watched_until_s, is_over) for visit in ids]
        for x in drafts:
            seen, likely_s = x.sightings, self._open[x.id].likely_s
            self._memo.depend_on(x.kind, *x.looks, seen.span_s, seen.box, [x.id, likely_s, is_over])
        if known := self._memo.get():
            subjects = [*map(self._subject_of, drafts, known["subject"].tolist())]
            bystanders = np.split(known["bystanders"], known["ends"][:-1])
        else:
            subjects = [*map(self._subject_of, drafts)]
            bystanders = [_in_the_way(np.concatenate(self._open[x.id].passers), x) for x in drafts]
            ends, joined = np.cumsum([*map(len, bystanders)]), np.concatenate(bystanders)
            self._memo.put({"subject": np.array(subjects), "bystanders": joined, "ends": ends})
        each = zip(drafts, subjects, bystanders, strict=True)
        return [replace(x, subject=subject, bystanders=others) for x, subject, others in each]

    def _draft(self, visit: int, watched_until_s: float, is_over: bool) -> Visit:
        """Return the visit, as yet without its subject and its bystanders."""
        state = self._open[visit]
        samples = Samples._make(concatenated(state.pieces))
        (sightings, crowd), by_noun, *looks = state.sums
        noun = EVERYDAY_NOUNS[int((by_noun[1:] / by_noun[0] - _VAGUE_LOGITS).argmax())]
        descriptor = Descriptor(*(x / (np.linalg.norm(x) + 1e-9) for x in looks))
        watched_s = float(state.watched_from_s), watched_until_s
        who = visit, "person" if noun in PEOPLE else noun, 0, descriptor
        return Visit(*who, samples, np.zeros((0, 6)), watched_s, is_over, float(crowd / sightings))

    def _subject_of(self, visit: Visit, known_as: int | None = None) -> int:
        state, seen_s = self._open[visit.id], visit.sightings.time_s
        span_s = seen_s[0], seen_s[-1] if visit.is_over else np.inf
        if state.subject is None:
            known_by = visit.looks if state.likely_s >= _MIN_KNOWN_S else None
            state.subject = self._subjects.number(visit.kind, span_s, known_by, known_as)
        elif visit.is_over:
            self._subjects.extend(state.subject, span_s[1])
        return state.subject


def _sums(w: Window) -> list[NDArray[np.float32]]:
    """Return each column's sums over its sightings.

    The first is of 1 and the crowd's size. The others are weighted: of 1 and its noun logits, of
    palettes, and of crops.
    """
    crowd = (w.seen & (w.mover_score > LIKELY_LOGIT)).sum(1, keepdim=True).clamp(min=1)  # [T, 1]
    counts = (w.seen.T.float() @ F.pad(crowd.float(), (1, 0), value=1)).numpy()
    weight = w.seen.numpy() * sigmoid(w.objectness.numpy()).astype(np.float32)  # [T, H]
    weight *= np.where(w.view.numpy() == View.WHOLE, 1, _POOR_VIEW_WEIGHT)
    crops = F.pad(w.appearance.float(), (0, 0, 0, 1))[w.appearance_row]  # row -1 is zeros
    by_box = (
        F.pad(w.by_noun.float(), (1, 0), value=1).numpy(),
        unit_palettes(w.palette.numpy()),
        crops.numpy(),
    )
    return [counts, *(np.einsum("th,thd->hd", weight, x) for x in by_box)]


def _in_the_way(passers: Array, visit: Visit) -> Array:
    """From passers [M, 7] to the others [N, 6] in its box, however a query may move its edges."""
    passers, seen = passers[passers[:, 0] != visit.id, 1:], visit.sightings
    after = seen.time_s.searchsorted(passers[:, 1]).clip(max=len(seen.time_s) - 1)
    before = (seen.time_s.searchsorted(passers[:, 0], "right") - 1).clip(min=0)
    is_then = (passers[:, 0] < seen.span_s[-1, 1]) & (passers[:, 1] > seen.span_s[0, 0])
    box = box_hull(seen.box[before], seen.box[after])
    reach = PointerConfig.max_shift * np.tile(box_size(box), 2) * [-1, -1, 1, 1]
    is_there = box_intersection(box + reach, passers[:, 2:]) > 0
    return np.asarray(passers[is_then & is_there])
