"""Runs the detector on crops, for what is too small to have a visit of its own."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from artstvg_cli.core.arrays import Array
from artstvg_cli.models.confidence import match_logits
from artstvg_cli.models.images import as_tensor
from artstvg_cli.models.protocols import Detector
from artstvg_cli.runtime.array_cache import Vector
from artstvg_cli.search.crops.cache import CropCache
from artstvg_cli.search.crops.framing import Crop

_SIDE_PX = 384


class Sought(NamedTuple):
    crop: Crop
    phrase: str


def best_proposals(
    detector: Detector,
    crops: CropCache,
    sought: Iterable[Sought],
    text: Mapping[str, Tensor],
    kept: int,
) -> dict[Sought, Array]:
    """Return [kept, 5] for each: a box's corners as shares of the crop, and its logit.

    `text` holds each phrase's embeddings [N, D], of which the best fitting counts.
    """

    def compute(new: list[Sought]) -> Iterator[tuple[Sought, Vector]]:
        for crop, rgb in crops.cut({key.crop for key in new}, _SIDE_PX):
            (found,) = detector.detect(as_tensor(rgb)[None])
            for key in (key for key in new if key.crop == crop):
                logits = match_logits(detector, found.embedding, found.extras, text[key.phrase])
                logit, rows = logits.amax(1).topk(min(kept, len(logits)))
                best = torch.cat([found.box[rows], logit[:, None]], 1).float().numpy()
                yield key, np.resize(best, (kept, 5)).ravel()  # too few are repeated

    known = crops.cached(f"{detector.name} best {kept}", sought, compute)
    return {key: flat.astype(float).reshape(kept, 5) for key, flat in known.items()}
