"""Finds a part, such as a hat or a wheel, inside the box of its owner."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from artstvg_cli.core.arrays import Array, sigmoid
from artstvg_cli.core.boxes import box_area, box_centre
from artstvg_cli.core.results import TimedBox, Tube
from artstvg_cli.index.config import Framing
from artstvg_cli.models.confidence import PLAUSIBLE_LOGIT
from artstvg_cli.models.protocols import Detector
from artstvg_cli.query.embedding import NOUN, SUBJECT, Query
from artstvg_cli.search.crops.cache import CropCache
from artstvg_cli.search.crops.framing import Crop, crop_around
from artstvg_cli.search.whether.proposals import Sought, best_proposals

_FRAMING = Framing(1.3, 1.0, 32)
_MAX_AREA_SHARE = 0.6  # of the owner's box; a larger proposal is the owner itself
_REACH = 0.15  # a part's centre may lie this far outside the owner's box, as a share of its size
_PROPOSALS = 64  # of each crop are looked through,
_KEPT = 4  # and the best few that lie within the owner are kept
_DRIFT_LOGITS = 4.0  # for moving across all of the owner, so that it stays the same wheel


@dataclass
class PartFinder:
    detector: Detector
    crops: CropCache
    size_px: tuple[int, int]

    def find(self, asked: Sequence[tuple[Query, Tube, Sequence[float]]]) -> list[Tube | None]:
        """Each query comes with its owner's tube, and the times at which to look."""
        text = {q.phrases.subject: q.embeddings.detector[[NOUN, SUBJECT]] for q, _, _ in asked}
        keys = [
            [
                Sought(crop_around(tube, t, self.size_px, _FRAMING), q.phrases.subject)
                for t in times_s
            ]
            for q, tube, times_s in asked
        ]
        known = best_proposals(
            self.detector, self.crops, chain.from_iterable(keys), text, _PROPOSALS
        )

        def within(owner: Tube, some: Sequence[Sought]) -> dict[float, Array]:
            seen = (key for key in some if key in known)
            return {x.crop.time_s: self._best_within(known[x], x.crop, owner) for x in seen}

        pairs = zip(asked, keys, strict=True)
        return [_tube_of_part(tube, within(tube, some)) for (_, tube, _), some in pairs]

    def _best_within(self, proposals: Array, crop: Crop, owner: Tube) -> Array:
        """Return the best proposals [kept, 5], with their corners as shares of the owner's box."""
        box_px = crop.in_picture(proposals[:, :4], self.size_px)
        low, high = owner.boxes_at(crop.time_s).reshape(2, 2)
        box = (box_px - np.tile(low, 2)) / np.tile(high - low, 2).clip(min=1e-3)
        is_inside = (np.abs(box_centre(box) - 0.5) < 0.5 + _REACH).all(1)
        logit = proposals[:, 4] - 100 * ~(is_inside & (box_area(box) < _MAX_AREA_SHARE))
        return np.column_stack([box, logit])[np.argsort(-logit, kind="stable")[:_KEPT]]


def _tube_of_part(owner: Tube, found: Mapping[float, Array]) -> Tube | None:
    """Between the times that were looked at, the part moves with its owner."""
    if not found:
        return None
    table = np.stack([*found.values()])
    box, logit = table[..., :4], table[..., 4]  # [N, kept, 4] and [N, kept]
    surest = box.reshape(-1, 4)[logit.argmax()]
    choice = (logit - _DRIFT_LOGITS * np.abs(box - surest).mean(-1)).argmax(1)
    box, logit = (x[np.arange(len(choice)), choice] for x in (box, logit))
    times_s = [timed.time for timed in owner.boxes]
    shares = np.stack([np.interp(times_s, [*found], edge) for edge in box.T], 1)
    low, high = np.split(owner.boxes_at(times_s), 2, axis=1)
    box_px = (np.tile(low, 2) + shares * np.tile(high - low, 2)).clip(0).round(1)
    score = min(owner.score, round(float(sigmoid(np.median(logit) - PLAUSIBLE_LOGIT)), 4))
    boxes = tuple(map(TimedBox, times_s, map(tuple, box_px.tolist())))
    return replace(owner, boxes=boxes, score=score)
