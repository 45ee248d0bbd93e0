"""Finds a part, such as a hat or a wheel, inside the box of its owner."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from artstvg_cli.core.arrays import Array, sigmoid
from artstvg_cli.core.results import TimedBox, Tube
from artstvg_cli.index.config import Framing
from artstvg_cli.models.confidence import PLAUSIBLE_LOGIT, match_logits
from artstvg_cli.models.images import as_tensor
from artstvg_cli.models.protocols import Detector
from artstvg_cli.query.embedding import NOUN, SUBJECT, Query
from artstvg_cli.runtime import box_ops
from artstvg_cli.runtime.array_cache import Vector
from artstvg_cli.search.crops.cache import CropCache
from artstvg_cli.search.crops.framing import Crop, crop_around

_FRAMING = Framing(1.3, 1.0, 32)
_SIDE_PX = 384
_MAX_AREA_SHARE = 0.6  # of the owner's box; a larger proposal is the owner itself
_REACH = 0.15  # a part's centre may lie this far outside the owner's box, as a share of its size
_KEPT = 4  # proposals in each crop
_DRIFT_LOGITS = 4.0  # for moving across all of the owner, so that it stays the same wheel

_Key = tuple[Crop, tuple[float, ...], str]  # a crop, the owner's box in it, and the part's phrase


@dataclass
class PartFinder:
    detector: Detector
    crops: CropCache
    size_px: tuple[int, int]

    def find(self, asked: Sequence[tuple[Query, Tube, Sequence[float]]]) -> list[Tube | None]:
        """Each query comes with its owner's tube, and the times at which to look."""
        text = {q.phrases.subject: q.embeddings.detector[[NOUN, SUBJECT]] for q, _, _ in asked}
        keys = [[self._key(query, tube, t) for t in times_s] for query, tube, times_s in asked]

        def compute(new: list[_Key]) -> Iterator[tuple[_Key, Vector]]:
            for crop, rgb in self.crops.cut({key[0] for key in new}, _SIDE_PX):
                (found,) = self.detector.detect(as_tensor(rgb)[None])
                for key in (key for key in new if key[0] == crop):
                    logit = match_logits(self.detector, found.embedding, found.extras, text[key[2]])
                    yield key, _best_within(found.box, logit.amax(1), torch.tensor(key[1]))

        known = self.crops.cached(self.detector.name, (x for some in keys for x in some), compute)
        return [
            _tube_of_part(tube, {key[0].time_s: known[key] for key in some if key in known})
            for (_, tube, _), some in zip(asked, keys, strict=True)
        ]

    def _key(self, query: Query, tube: Tube, time_s: float) -> _Key:
        crop = crop_around(tube, time_s, self.size_px, _FRAMING)
        low, high = np.reshape(crop.region, (2, 2))
        owner = (tube.boxes_at(time_s).reshape(2, 2) / self.size_px - low) / (high - low)
        return crop, tuple(owner.ravel().round(3).tolist()), query.phrases.subject


def _best_within(box: torch.Tensor, logit: torch.Tensor, owner: torch.Tensor) -> Vector:
    """Return the best proposals, flat: each is its corners as shares of the owner, and a logit."""
    box = (box - owner[:2].tile(2)) / box_ops.size(owner).clamp(min=1e-3).tile(2)
    is_inside = ((box_ops.centre(box) - 0.5).abs() < 0.5 + _REACH).all(1)
    is_part = is_inside & (box_ops.area(box) < _MAX_AREA_SHARE)
    logit, rows = logit.where(is_part, logit - 100).topk(min(_KEPT, len(logit)))
    best = torch.cat([box[rows], logit[:, None]], 1).float().numpy()
    return np.resize(best, (_KEPT, 5)).ravel()  # if there are too few, they are repeated


def _tube_of_part(owner: Tube, found: Mapping[float, Vector]) -> Tube | None:
    """Between the times that were looked at, the part moves with its owner."""
    if not found:
        return None
    table: Array = np.stack([*found.values()], dtype=np.float64).reshape(len(found), -1, 5)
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
