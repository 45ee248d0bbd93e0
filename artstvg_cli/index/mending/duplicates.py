"""Boxes that are no visit: another's double or part, a group with it in, or a mere scrap."""

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.boxes import box_area, box_containment, box_intersection, box_size
from artstvg_cli.index.mending.table import Table, means, pairs_in_one_frame
from artstvg_cli.models.confidence import LIKELY_LOGIT, SURE_LOGIT

_CONTAINMENT = 0.7  # the smaller of two boxes on one thing lies this far within the larger
# Less will do if their sides line up, within this share of their width, as a lorry's cab and its
# load do from the front. Another that follows is further away, and so is narrower or to one side.
_STACKED_CONTAINMENT, _STACKED_SHARE = 0.4, 0.17
_NEAR_S = 2.0  # two things that pass each other overlap for less than half of this, on each side
_MIN_SHARE = 0.5
_LOGITS_PER_LENGTH = 0.25  # a chain that is e times as long counts as this much surer
# Someone who is seen past another's shoulder is sure, and stands out to one side of them.
_ASIDE_SHARE = 0.2  # of the larger box's width, between their middles
_MAX_BEHIND_LOGITS = 1.0

_SCRAP_S = 0.9


def duplicates(table: Table) -> NDArray[np.bool_]:
    """[N]: whether a row is one. The better of two chains is the surer, and the longer."""
    near, lengths = table.near(_NEAR_S), [x.stop - x.start for x in table.chains()]
    score = means(table.score, *near)
    whole = np.add.reduceat(table.score, np.flatnonzero(table.is_first)) / lengths
    rank = np.repeat(whole + _LOGITS_PER_LENGTH * np.log(lengths), lengths)
    a, b = pairs_in_one_frame(table)  # `a` may be a duplicate of `b`
    is_pair = (table.families()[a] == table.families()[b]) & (rank[a] < rank[b])
    a, b = a[is_pair], b[is_pair]
    one, other = table.box[a], table.box[b]
    width = np.maximum(box_size(one)[:, 0], box_size(other)[:, 0])
    is_aside = np.abs((one - other)[:, ::2].mean(1)) > _ASIDE_SHARE * width
    is_sure = (score[a] > SURE_LOGIT) & (score[a] > score[b] - _MAX_BEHIND_LOGITS)
    is_own = is_aside & is_sure & (box_area(one) < box_area(other))
    is_stacked = np.abs(one - other)[:, ::2].sum(1) < _STACKED_SHARE * width
    needed = np.where(is_stacked, _STACKED_CONTAINMENT, _CONTAINMENT)
    is_on = (box_containment(one, other) > needed) & ~is_own
    is_covered = np.zeros(len(score), bool)
    is_covered[a[is_on]] = True
    is_duplicate = is_covered & (means(is_covered.astype(float), *near) > _MIN_SHARE)
    # What is covered only by a duplicate stays.
    is_covered[:] = False
    is_covered[a[is_on & ~is_duplicate[b]]] = True
    return np.asarray(is_duplicate & is_covered)


def scraps(table: Table) -> NDArray[np.bool_]:
    """[N]: whether a row is of a brief chain that is unlikely, or that touches a longer one.

    The first kind is a flicker of the detector's. The second is a glimpse of what the other shows.
    """
    chain, family = np.cumsum(table.is_first) - 1, table.families()
    is_brief = (table.lengths_s() < _SCRAP_S)[chain]
    is_likely = np.maximum.reduceat(table.score, np.flatnonzero(table.is_first)) > LIKELY_LOGIT
    a = np.flatnonzero(is_brief & is_likely[chain])
    is_near = (np.abs(table.number[a, None] - table.number) <= 1) & (family[a, None] == family)
    rows, b = (is_near & ~is_brief).nonzero()
    is_on = box_intersection(table.box[a[rows]], table.box[b]) > 0
    return np.asarray(is_brief & (~is_likely[chain] | np.isin(chain, chain[a[rows[is_on]]])))
