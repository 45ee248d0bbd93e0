"""Some seconds of one shot, with a row for each box. The steps of mending work on this."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Array, concatenated
from artstvg_cli.core.nouns import NOUNS_BY_CATEGORY
from artstvg_cli.index.palettes import unit_palettes
from artstvg_cli.index.tracker import Floats, Indices
from artstvg_cli.index.window import Window, unpack
from artstvg_cli.models.confidence import LIKELY_LOGIT, SURE_LOGIT

_CATEGORY_OF_NOUN = np.repeat(range(4), [*map(len, NOUNS_BY_CATEGORY.values())])
_THINGS = _CATEGORY_OF_NOUN[-1]
_BACKGROUND_LOGIT, _BACKGROUND_CHANGE = (LIKELY_LOGIT + SURE_LOGIT) / 2, 0.08
_MIN_BACKGROUND_S = 1.5  # nothing changes in the first frame of a file or of a shot
ACTIVE_CHANGE = 0.2  # of the pixels of a box that walks


class Frames(NamedTuple):
    """What is known of N frames. Each sum runs from the shot's beginning."""

    number: Indices  # [N]
    clock_s: Array  # [N] the sum of their gaps, without idle time
    gap_s: Array  # [N] since the frame before
    pan: Array  # [N, 2] the sum of the camera's shifts
    light: Indices  # [N] how often the light has jumped


class Table(NamedTuple):
    """Places are in heights of the picture, so that distances are the same in every direction."""

    number: Indices  # [N] this and the next four are of the row's frame: see `Frames`
    clock_s: Array
    gap_s: Array
    pan: Array
    light: Indices
    track: Indices  # [N] the tracker's id
    chain: Indices  # [N] equal for rows that are taken to show one thing
    column: Indices  # [N] in the row's window
    box: Array  # [N, 4]
    score: Floats  # [N] its objectness
    change: Floats  # [N] the share of its pixels that changed
    by_noun: Floats  # [N, nouns]
    palette: Floats  # [N, P] of unit length
    embedding: Floats  # [N, D] the detector's, likewise

    @classmethod
    def of(cls, w: Window, frames: Frames, aspect: float) -> "Table":
        t, column = w.seen.numpy().nonzero()
        box, score, change, by_noun, palette = (
            x.numpy()[t, column] for x in (w.box, w.objectness, w.change, w.by_noun, w.palette)
        )
        track, looks = w.ids.numpy()[column], (by_noun.astype(np.float32), unit_palettes(palette))
        embedding = unpack(w.embedding[t, column]).numpy()
        of_boxes = track, track, column, box * [aspect, 1, aspect, 1], score, change, *looks
        return cls._make([*(x[t] for x in frames), *of_boxes, embedding])

    def rows(self, which: NDArray[Any] | slice) -> "Table":
        return Table._make(x[which] for x in self)

    def followed_by(self, other: "Table") -> "Table":
        return Table._make(concatenated([self, other]))

    def places_of(self, some: "Table") -> Indices:
        """Say where some of its rows are. A row is known by its frame's number and its column."""
        mine, theirs = (
            x.number * (self.column.max(initial=0) + 1) + x.column for x in (self, some)
        )
        order = mine.argsort()
        return np.asarray(order[mine.searchsorted(theirs, sorter=order)])

    def in_order(self) -> "Table":
        """Sort the rows by chain, and then by time. Everything below needs that."""
        return self.rows(np.lexsort((self.number, self.chain)))

    @property
    def is_first(self) -> NDArray[np.bool_]:
        """[N]: whether a row begins its chain."""
        return np.asarray(np.diff(self.chain, prepend=self.chain[:1] - 1) != 0)

    def chains(self) -> list[slice]:
        edges = [*np.flatnonzero(self.is_first).tolist(), len(self.chain)]
        return [slice(*pair) for pair in pairwise(edges)]

    def neighbours(self, offset: int) -> Indices:
        """[N]: the row this many further along each row's chain, or else that chain's end."""
        first, stop = (self.chain.searchsorted(self.chain, side) for side in ("left", "right"))
        return np.asarray((np.arange(len(first)) + offset).clip(first, stop - 1))

    def lengths_s(self) -> Array:
        """[P]: for how long each chain is seen."""
        return np.add.reduceat(self.gap_s, np.flatnonzero(self.is_first))

    def near(self, reach_s: float) -> tuple[Indices, Indices]:
        """Return the first and stop [N] of the rows of each row's chain that are this near it."""
        spaced_s = self.clock_s + np.cumsum(self.is_first) * (np.ptp(self.clock_s) + 4 * reach_s)
        return spaced_s.searchsorted(spaced_s - reach_s), spaced_s.searchsorted(
            spaced_s + reach_s, "right"
        )

    def families(self) -> Indices:
        """[N]: equal for chains of which one could be a part of the other, or its double.

        Those are two people, two animals or two vehicles, or two things with the same noun.
        """
        firsts = np.flatnonzero(self.is_first)
        noun = np.add.reduceat(self.by_noun, firsts).argmax(1)
        family = np.where(_CATEGORY_OF_NOUN[noun] == _THINGS, noun, _CATEGORY_OF_NOUN[noun])
        return np.asarray(family[np.cumsum(self.is_first) - 1])


def means(values: NDArray[Any], first: Indices, stop: Indices) -> NDArray[Any]:
    """Return the mean of `values[first:stop]` for each pair. It is zero for an empty range."""
    # `embedding_bag` averages lists of rows. For short ranges, that beats a running sum by far.
    counts = (stop - first).clip(min=0)
    offsets = np.cumsum(counts) - counts
    rows = np.arange(counts.sum()) + np.repeat(first - offsets, counts)  # range after range
    flat = torch.from_numpy(values.astype(np.float64))[..., None].flatten(1)  # [N, columns]
    mean = F.embedding_bag(torch.from_numpy(rows), flat, torch.from_numpy(offsets), mode="mean")
    return np.asarray(mean.numpy().reshape(-1, *values.shape[1:]), np.float32)


def is_background(
    family: Indices, score: Floats, change: Floats, length_s: Array
) -> NDArray[np.bool_]:
    """Whether a stretch of boxes is of a "person" who is unsure and never stirs, such as a plant.

    A passer-by may take such a track along. Things and vehicles really do stand so still.
    """
    is_still = (change < _BACKGROUND_CHANGE) & (length_s >= _MIN_BACKGROUND_S)
    return np.asarray((family == _CATEGORY_OF_NOUN[0]) & (score < _BACKGROUND_LOGIT) & is_still)


def pairs_in_one_frame(table: Table) -> tuple[Indices, Indices]:
    """Return every pair of rows that are of one frame, both ways round."""
    order = np.argsort(table.number, kind="stable")
    frames = np.split(order, np.flatnonzero(np.diff(table.number[order])) + 1)
    return (
        np.concatenate([rows.repeat(len(rows)) for rows in frames]),
        np.concatenate([np.tile(rows, len(rows)) for rows in frames]),
    )
