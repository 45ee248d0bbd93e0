"""Which piece of track goes on in which: behind a pillar, through a fall, or in the next file."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Array, sigmoid
from artstvg_cli.core.boxes import box_centre, box_containment, box_intersection, box_size, has_left
from artstvg_cli.index.mending.table import ACTIVE_CHANGE, Table, is_background
from artstvg_cli.index.palettes import without_stripes
from artstvg_cli.index.tracker import Floats, Indices, greedy_matching
from artstvg_cli.models.confidence import CONFIDENT_LOGIT, SURE_LOGIT

MAX_HIDDEN_S = 6.0  # a visit ends when it has been out of sight for this long
_MAX_OVERLAP_S = 0.7  # the next piece may begin this long before the last one ends
_HEADING_S, _LOOKS_S = 1.3, 3.0  # an end's velocity and its looks are measured over this long

# A link's cost is roughly a negative log-likelihood.
_MAX_COST = 3.7
_POSITION_SIGMA = 0.25  # a box this many of its own sizes from where it was expected costs 1
_POSITION_SIGMA_PER_S = 0.15
_POSITION_SIGMA_OF_TRAVEL = 0.15  # of the way that it would have gone meanwhile
_PALETTE_COST = 12.0
_RELIT_COST = 1.5  # in place of that, where the light has jumped
_EMBEDDING_COST = 5.0
_SAME_TRACK_LEAD = 1.5  # the tracker had linked the two, from frame to frame
_RESIZE_COST = 2.0
_SCORE_COST = 0.7
_HIDDEN_COST_PER_S = 0.3
# Nobody vanishes on the spot. Someone who falls, or comes out from behind a door, gets a box of
# another height and in other colours. It follows at once, and overlaps the old one.
_RESHAPED_S, _RESHAPED_CONTAINMENT, _RESHAPED_HEIGHT = 0.7, 0.35, 0.3
# Unlike at a recorder's jump to the next visitor, one of the two is changing, or is poorly seen.
_CHANGING_HEIGHT, _POORER_LOGITS = 0.12, 0.6
_STILL_PAN = 0.005
_RESHAPED_PALETTE = 0.5  # the greatest cosine distance between their colours, wherever those lie


class Ends(NamedTuple):
    """The beginnings, or the ends, of P chains."""

    at: Table  # a row for each
    velocity: Array  # [2, P, 2] in the picture, and without the camera's movement
    has_heading: NDArray[np.bool_]  # [P]
    size: Array  # [P, 2] this and the next four are means, mostly of the surest boxes
    score: Floats  # [P]
    change: Floats  # [P]
    palette: Floats  # [P, ...]
    embedding: Floats  # [P, D]
    family: Indices  # [P]
    is_alone: NDArray[np.bool_]  # [P] no sure one of its family is beside it, to hide behind

    @classmethod
    def of(cls, table: Table, side: int) -> "Ends":
        """`side` is 0 for the beginnings, and 1 for the ends."""
        row = np.array([(x.start, x.stop - 1)[side] for x in table.chains()])
        first, stop = (x[row] for x in table.near(_HEADING_S))
        other = (
            np.maximum(stop - 1, table.neighbours(1)[row]),
            np.minimum(first, table.neighbours(-1)[row]),
        )[side]
        apart_s = np.where(other == row, np.inf, table.clock_s[row] - table.clock_s[other])
        places = np.stack([box_centre(table.box), box_centre(table.box) - table.pan])
        velocity = (places[:, row] - places[:, other]) / apart_s[:, None]
        first, stop = (x[row] for x in table.near(_LOOKS_S))
        # By a product, since running sums of all the rows' long vectors would be slow.
        every = np.arange(len(table.chain))
        weight = ((every >= first[:, None]) & (every < stop[:, None])) * sigmoid(table.score) ** 2
        weight = F.normalize(torch.from_numpy(weight).float(), p=1)  # [P, N]
        size, score, change, palette, embedding = (
            weight @ torch.from_numpy(x).float()
            for x in (
                box_size(table.box) + 1e-3,
                table.score,
                table.change,
                table.palette,
                table.embedding,
            )
        )
        looks = (
            x.numpy() for x in (size, score, change, F.normalize(palette), F.normalize(embedding))
        )
        family = table.families()
        is_other = (table.number[row, None] == table.number) & (family[row, None] == family)
        is_other &= (table.score > SURE_LOGIT) & (row[:, None] != every)
        ends, others = is_other.nonzero()
        is_alone = np.ones(len(row), bool)
        is_alone[ends[box_intersection(table.box[row[ends]], table.box[others]) > 0]] = False
        return cls._make([table.rows(row), velocity, other != row, *looks, family[row], is_alone])

    def are_gone(self, after_s: Array, aspect: float) -> NDArray[np.bool_]:
        """[P, ...]: whether each, going on as it was, is out of the picture after so long."""
        size = np.array([aspect, 1])
        box, velocity = (
            (self.at.box / np.tile(size, 2))[:, None],
            (self.velocity[0] / size)[:, None],
        )
        # One that is far from the border may as well have stopped, or turned.
        return has_left(box, velocity * after_s.clip(0, _HEADING_S)[..., None])


def links(table: Table, may_follow: NDArray[np.bool_], aspect: float) -> tuple[Indices, Indices]:
    """Return pairs of chains, by their places in the table: the second goes on from the first.

    `may_follow` [P] is False for those that cannot be the second.
    """
    a, b = Ends.of(table, 1), Ends.of(table, 0)
    apart_s = b.at.clock_s - a.at.clock_s[:, None]  # [P, P]
    hidden_s = (apart_s - b.at.gap_s).round(3).clip(min=0)
    is_later = (a.at.clock_s > a.at.clock_s[:, None]) & (b.at.clock_s > b.at.clock_s[:, None])
    is_possible = is_later & may_follow & (apart_s >= -_MAX_OVERLAP_S) & (hidden_s <= MAX_HIDDEN_S)
    is_possible &= ~(a.are_gone(hidden_s, aspect) & (hidden_s > 0))
    was_background = is_background(a.family, a.score, a.change, table.lengths_s())
    is_possible &= ~(was_background[:, None] & (b.change > ACTIVE_CHANGE))

    colours = _PALETTE_COST * (1 - a.palette @ b.palette.T)
    colours = np.where(a.at.light[:, None] == b.at.light, colours, colours.clip(max=_RELIT_COST))
    resized = np.abs(np.log(a.size[:, None, 1] / b.size[:, 1]))
    cost = _position_costs(a, b, apart_s) + colours + _RESIZE_COST * resized
    cost += _SCORE_COST * np.abs(a.score[:, None] - b.score) + _HIDDEN_COST_PER_S * hidden_s
    cost += _EMBEDDING_COST * (1 - a.embedding @ b.embedding.T)
    cost -= _SAME_TRACK_LEAD * (a.at.track[:, None] == b.at.track)
    # A change of shape is the last resort, for what no better link takes.
    cost = np.where(cost < _MAX_COST, cost, _MAX_COST + _reshaping_costs(a, b, hidden_s, resized))
    return greedy_matching(np.where(is_possible, cost, np.inf))


def _position_costs(a: Ends, b: Ends, apart_s: Array) -> Array:
    """[P, P]: how far each beginning is from where the two ends' velocities would put it."""
    moved = box_centre(b.at.box) - box_centre(a.at.box)[:, None]
    moved = np.stack([moved, moved - (b.at.pan - a.at.pan[:, None])])  # [2, P, P, 2]
    headings = (a.has_heading[:, None].astype(int) + b.has_heading).clip(min=1)
    travel = (a.velocity[:, :, None] + b.velocity[:, None]) * (apart_s / headings)[..., None]
    size = np.sqrt(np.maximum(a.size.prod(1)[:, None], b.size.prod(1)))
    sigma = size * (_POSITION_SIGMA + _POSITION_SIGMA_PER_S * np.abs(apart_s))
    way = np.linalg.norm(travel, axis=-1)
    onward = np.linalg.norm(moved - travel, axis=-1) / (sigma + _POSITION_SIGMA_OF_TRAVEL * way)
    return np.asarray(np.minimum(onward, np.linalg.norm(moved, axis=-1) / sigma + 1).min(0))


def _reshaping_costs(a: Ends, b: Ends, hidden_s: Array, resized: Array) -> Array:
    """[P, P]: the cost of a change of posture, or of how much of someone is seen."""
    is_reshaped = (hidden_s <= _RESHAPED_S) & (resized > _RESHAPED_HEIGHT)
    is_reshaped &= box_containment(a.at.box[:, None], b.at.box) > _RESHAPED_CONTAINMENT
    is_reshaped &= np.maximum(a.score[:, None], b.score) > CONFIDENT_LOGIT
    is_reshaped &= (a.family[:, None] == b.family) & a.is_alone[:, None] & b.is_alone
    # Under a moving camera, weak boxes come and go too often to be anyone's sequel.
    is_still = np.linalg.norm(b.at.pan - a.at.pan[:, None], axis=-1) < _STILL_PAN
    is_reshaped &= is_still | (np.minimum(a.score[:, None], b.score) > SURE_LOGIT)
    before, after = (
        np.abs(np.log((box_size(x.at.box)[:, 1] + 1e-3) / x.size[:, 1])) for x in (a, b)
    )
    is_changing = np.maximum(before[:, None], after) > _CHANGING_HEIGHT
    is_reshaped &= is_changing | (np.abs(a.score[:, None] - b.score) > _POORER_LOGITS)
    colours = 1 - without_stripes(a.palette) @ without_stripes(b.palette).T
    return np.where(is_reshaped & (colours < _RESHAPED_PALETTE), colours, np.inf)
