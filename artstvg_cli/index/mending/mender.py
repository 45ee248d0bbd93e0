"""Windows of tracks in, and windows of visits out, a little later.

The mender looks some seconds ahead. Each time, it splits the tracks where they may have strayed,
drops the duplicates, and links the pieces that are left. It settles only the oldest frames, and
what it has settled never changes. So its memory stays flat, and a live search takes the same path.
"""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from artstvg_cli.index.memo import Arrays, Memo
from artstvg_cli.index.mending.duplicates import duplicates, scraps
from artstvg_cli.index.mending.linking import MAX_HIDDEN_S, Ends, links
from artstvg_cli.index.mending.splitting import breaks
from artstvg_cli.index.mending.table import Frames, Table
from artstvg_cli.index.mending.views import smoothed_boxes, velocities, views
from artstvg_cli.index.tracker import MAX_LOST_S
from artstvg_cli.index.window import BY_BOX, BY_FRAME, OF_VISITS, Window, blank
from artstvg_cli.runtime.cache import KeyValueStore

LOOKAHEAD_S, LIVE_LOOKAHEAD_S = 8.0, 1.5
_SETTLED_AT_ONCE_S = 14.0  # in a file, since mending a longer stretch costs little more
_REMEMBERED_S = 3.0  # of an open visit's settled rows
_UNSETTLED = 2**40  # chains from this number on are not yet visits


class _Waiting(NamedTuple):
    window: Window
    frames: Frames
    table: Table  # its rows, of which each has a chain of its own track
    settled: int = 0  # how many of its frames


class Mender:
    """Mends one recording. Each track's id must be unique within it."""

    def __init__(
        self, aspect: float, is_live: bool = False, store: KeyValueStore | None = None
    ) -> None:
        """Its results are cached in the `store`."""
        self._aspect, self._is_live, self._store, self._next_id = aspect, is_live, store, 0
        self._waiting: deque[_Waiting] = deque()
        self._past: Table | None = None  # the open visits' latest rows
        self._last: Frames | None = None  # of the latest window
        self._time_s = 0.0  # of the latest frame
        self._latest: dict[int, tuple[Window, int, int]] = {}  # by open visit: where it was last

    def add(self, window: Window) -> Iterator[Window]:
        if window.is_idle:
            yield from self._settle_all(goes_on=True)
            yield self._held(window)
            self._time_s = float(window.time_s[-1])
            return
        if window.after_cut[0]:
            yield from self.finish()
        frames = self._frames_of(window)
        self._waiting.append(_Waiting(window, frames, Table.of(window, frames, self._aspect)))
        until_s = frames.clock_s[-1] - (LIVE_LOOKAHEAD_S if self._is_live else LOOKAHEAD_S)
        ends_s = [x.frames.clock_s[-1] for x in self._waiting if x.frames.clock_s[-1] <= until_s]
        if self._is_live:
            yield from self._settle(until_s, MAX_HIDDEN_S)
        elif ends_s and ends_s[-1] - self._waiting[0].frames.clock_s[0] >= _SETTLED_AT_ONCE_S:
            yield from self._settle(ends_s[-1], MAX_HIDDEN_S)

    def finish(self) -> Iterator[Window]:
        """End every visit, as a cut does."""
        yield from self._settle_all(goes_on=False)
        self._past, self._latest = None, {}

    def _settle_all(self, goes_on: bool) -> Iterator[Window]:
        """While nothing changes, nothing comes out of hiding, and what was just there stays."""
        return self._settle(np.inf, MAX_LOST_S if goes_on else -np.inf)

    def _frames_of(self, w: Window) -> Frames:
        time_s, last = w.time_s.numpy(), self._last
        gap_s = np.diff(time_s, prepend=self._time_s if last else time_s[0]).clip(min=1e-3)
        if (w.after_cut[0] or not last) and len(gap_s) > 1:
            gap_s[0] = gap_s[1]
        shift = np.nan_to_num(w.camera.numpy() @ [0.5, 0.5, 1] - 0.5) * [self._aspect, 1]
        steps = np.ones(len(gap_s), np.int64), gap_s, shift, w.is_relit.numpy().astype(np.int64)
        starts = (
            (last.number[-1], last.clock_s[-1], last.pan[-1], last.light[-1]) if last else (0,) * 4
        )
        number, clock_s, pan, light = (a + x.cumsum(0) for a, x in zip(starts, steps, strict=True))
        self._last, self._time_s = Frames(number, clock_s, gap_s, pan, light), float(time_s[-1])
        return self._last

    def _settle(self, until_s: float, hidden_s: float) -> Iterator[Window]:
        """Yield the frames up to this time. A visit stays open while it is `hidden_s` at most."""
        if not self._waiting:
            return
        table, first_number = self._unmended()
        now_s, memo = self._waiting[-1].frames.clock_s[-1], Memo(self._store)
        memo.depend_on(*table, first_number, self._next_id, self._aspect, now_s, until_s, hidden_s)
        mended = memo.get() or memo.put(self._mend(table, first_number, now_s, until_s, hidden_s))
        table = table.rows(mended.pop("row"))._replace(chain=mended.pop("chain"))
        is_open, self._next_id = mended.pop("is_open"), int(mended.pop("next_id")[0])
        described = {name: torch.from_numpy(x) for name, x in mended.items()}
        for waiting in [*self._waiting]:
            stop = int(waiting.frames.clock_s.searchsorted(until_s, "right"))
            if stop > waiting.settled:
                last = waiting.frames.number[stop - 1]
                has_begun = table.chain[table.number <= last]
                open_ids = np.intersect1d(has_begun, table.chain[is_open | (table.number > last)])
                part = slice(waiting.settled, stop)
                yield self._window_of(waiting, part, table, described)._replace(
                    open_ids=torch.from_numpy(open_ids)
                )
                self._waiting.popleft()
                if stop < len(waiting.frames.number):
                    self._waiting.appendleft(waiting._replace(settled=stop))
        is_settled = table.clock_s <= until_s
        past = table.rows(is_settled & np.isin(table.chain, table.chain[is_open | ~is_settled]))
        last_s = past.clock_s[past.chain.searchsorted(past.chain, "right") - 1]
        self._past = past.rows(past.clock_s >= last_s - _REMEMBERED_S)
        self._latest = {i: self._latest[i] for i in np.unique(past.chain).tolist()}

    def _unmended(self) -> tuple[Table, int]:
        """Return the open visits' latest rows and all that wait, and the first frame that waits."""
        first, *others = self._waiting
        first_number = first.frames.number[first.settled]
        table = first.table.rows(first.table.number >= first_number)
        for waiting in others:
            table = table.followed_by(waiting.table)
        table = table._replace(chain=table.track + _UNSETTLED)
        if past := self._past:
            for rows in past.chains():  # a visit goes on along the track that it was last on
                table.chain[table.track == past.track[rows][-1]] = past.chain[rows.start]
            table = past.followed_by(table)
        return table, int(first_number)

    def _mend(
        self, given: Table, first_number: int, now_s: float, until_s: float, hidden_s: float
    ) -> Arrays:
        """Return which of the rows are kept, in their new order, and what has become of each."""
        table = self._in_best_chains(given, first_number)
        is_open = np.zeros(len(table.chain), bool)  # by row: whether its chain may go on after now
        if len(is_open):
            ends = Ends.of(table, 1)
            unseen_s = now_s - ends.at.clock_s
            is_gone = ends.are_gone(unseen_s[:, None], self._aspect)[:, 0] & (unseen_s > 0)
            is_open = np.isin(table.chain, ends.at.chain[(unseen_s <= hidden_s) & ~is_gone])
        # A chain becomes a visit when its first row is settled. They are numbered in that order.
        is_due = table.is_first & (table.chain >= _UNSETTLED) & (table.clock_s <= until_s)
        due = sorted(np.flatnonzero(is_due), key=lambda row: table.number[row])
        for visit, row in enumerate(due, self._next_id):
            table.chain[table.chain == table.chain[row]] = visit
        order = np.lexsort((table.number, table.chain))
        table = table.rows(order)
        return self._described(table) | {
            "row": given.places_of(table),
            "chain": table.chain,
            "is_open": is_open[order],
            "next_id": np.array([self._next_id + len(due)]),
        }

    def _in_best_chains(self, table: Table, first_number: int) -> Table:
        for step in _split, _without_duplicates, _split, self._linked, _without_scraps:
            if len(table.chain):
                table = step(table.in_order(), first_number)
        return table.in_order()

    def _linked(self, table: Table, first_number: int) -> Table:
        chains = table.chains()
        pairs = links(table, table.chain[table.is_first] >= _UNSETTLED, self._aspect)
        is_kept = np.ones(len(table.chain), bool)
        for a, b in sorted(
            zip(*pairs, strict=True), key=lambda x: table.number[chains[x[0]].start]
        ):
            table.chain[chains[b]] = table.chain[chains[a].start]
            is_kept[chains[b]] = table.number[chains[b]] > table.number[chains[a].stop - 1]
        return table.rows(is_kept)

    def _described(self, table: Table) -> Arrays:
        """Return the fields of a `Window` that depend on a whole visit, with a row for each box."""
        if not len(table.chain):
            table_of = {"box": 4, "previous_box": 4, "velocity": 2}
            nothing = {name: np.zeros((0, width), np.float32) for name, width in table_of.items()}
            return {**nothing, "view": np.zeros(0, np.int64), "is_new": np.zeros(0, bool)}
        (velocity, previous_box), size = velocities(table), np.array([self._aspect, 1] * 2)
        places = {"box": smoothed_boxes(table), "previous_box": previous_box, "velocity": velocity}
        fields = {name: (x / size[: x.shape[1]]).astype(np.float32) for name, x in places.items()}
        return {**fields, "view": views(table, self._aspect), "is_new": table.is_first}

    def _window_of(
        self, waiting: _Waiting, part: slice, table: Table, described: dict[str, torch.Tensor]
    ) -> Window:
        w, numbers = waiting.window, waiting.frames.number[part]
        rows = np.flatnonzero((table.number >= numbers[0]) & (table.number <= numbers[-1]))
        ids, h = np.unique(table.chain[rows], return_inverse=True)
        t = table.number[rows] - numbers[0]
        by_box = {name: getattr(w, name)[t + part.start, table.column[rows]] for name in BY_BOX}
        fields = {name: getattr(w, name)[part] for name in (*BY_FRAME, "survey_seen")}
        for name, values in (by_box | {name: x[rows] for name, x in described.items()}).items():
            fields[name] = blank(name, values, (len(numbers), len(ids)))
            fields[name][t, h] = values
        self._like = mended = w._replace(**fields, ids=torch.from_numpy(ids))
        self._latest |= {
            int(ids[b]): (mended, a, b) for a, b in zip(t.tolist(), h.tolist(), strict=True)
        }
        return mended

    def _held(self, idle: Window) -> Window:
        """Fill an idle window with the open visits, each as it was last seen."""
        places, fields = self._latest.values(), {}
        for name in BY_BOX + OF_VISITS:
            none = getattr(self._like, name)[0, :0]
            fields[name] = torch.cat([none, *(getattr(w, name)[t, h, None] for w, t, h in places)])[
                None
            ]
        rows = fields["appearance_row"][0]
        crops = [
            w.appearance[row, None] for (w, _, _), row in zip(places, rows, strict=True) if row >= 0
        ]
        fields["appearance"] = torch.cat([self._like.appearance[:0], *crops])
        fields["appearance_row"] = ((rows >= 0).cumsum(0) - 1).where(rows >= 0, -1)[None]
        fields |= {
            name: torch.zeros_like(fields[name]) for name in ("change", "is_new", "velocity")
        }
        ids = torch.tensor([*self._latest], dtype=torch.long)
        return idle._replace(**fields | {"previous_box": fields["box"]}, ids=ids, open_ids=ids)


def _split(table: Table, first_number: int) -> Table:
    """Each piece after a break becomes a chain of its own."""
    begins = table.is_first | (breaks(table) & (table.number >= first_number))
    piece = np.cumsum(begins) - 1
    new = max(table.chain.max() + 1, _UNSETTLED) + piece
    return table._replace(chain=np.where(table.is_first[begins][piece], table.chain, new))


def _without_duplicates(table: Table, first_number: int) -> Table:
    return table.rows(~duplicates(table) | (table.number < first_number))


def _without_scraps(table: Table, first_number: int) -> Table:
    return table.rows(~scraps(table) | (table.number < first_number) | (table.chain < _UNSETTLED))
