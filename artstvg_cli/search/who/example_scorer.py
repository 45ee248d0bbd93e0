"""Scoring tracks by their similarity to example pictures, instead of to a sentence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F

from artstvg_cli.core.arrays import logit, sigmoid
from artstvg_cli.index.window import Window
from artstvg_cli.search.subjects import Descriptor
from artstvg_cli.search.who.scene import Scene
from artstvg_cli.search.who.scorer import Scores, SentenceScorer

_EVEN_DISTANCE = 0.6  # at which a box is as likely to show the example as not
_DISTANCE_PER_LOGIT = 0.15
# One subject is in one place at a time. So a box's distance grows by this many times its distance
# behind the frame's nearest box, which leaves true twins as they were.
_BEHIND_WEIGHT = 1.0


@dataclass(frozen=True)
class ExampleScorer:
    """A `sentence` narrows the search: boxes that score under `enough` for it are marked down."""

    examples: Sequence[Descriptor]
    sentence: SentenceScorer | None = None
    enough: float = 1.0

    def __call__(self, scene: Scene, floor: float) -> Scores:
        window, boxes = scene.window, _describe_all(scene.window)
        distance = np.array([boxes.distance(example) for example in self.examples])  # [E, T, H]
        nearest = distance.min(-1, keepdims=True, where=window.seen.numpy(), initial=np.inf)
        distance = (distance + _BEHIND_WEIGHT * (distance - nearest).clip(min=0)).min(0)
        probability = sigmoid((_EVEN_DISTANCE - distance) / _DISTANCE_PER_LOGIT)
        if self.sentence:
            fit = self.sentence(scene, floor * self.enough).timing[..., 2].sigmoid().numpy()
            probability = probability * (fit / self.enough).clip(max=1)
        inside = torch.from_numpy(logit(probability))
        return Scores(window.seen, window.box, F.pad(inside[..., None], (2, 0)))  # no start or end


def _describe_all(window: Window) -> Descriptor:
    """Return one descriptor with leading dimensions [T, H]."""
    appearance = F.pad(window.appearance, (0, 0, 0, 1))[window.appearance_row]  # row -1 is zeros
    return Descriptor(*(x.float().numpy() for x in (window.embedding, window.palette, appearance)))
