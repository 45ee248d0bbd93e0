"""Runs the appearance model and the verifier on crops of one video, and caches their outputs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from artstvg_cli.core.arrays import Picture
from artstvg_cli.models.protocols import ImageText, Verifier
from artstvg_cli.runtime.array_cache import ArrayCache, Vector
from artstvg_cli.search.whether.crops import Crop
from artstvg_cli.search.whether.frames import FrameSource

Question = tuple[Crop, str]  # does this crop show this claim?


@dataclass
class CropCache:
    """Each crop is run alone, so that no output depends on what else was asked.

    A crop whose frame can no longer be had is left out of what is returned.
    """

    appearance: ImageText
    verifier: Verifier
    frames: FrameSource
    cached: ArrayCache
    on_progress: Callable[[str, int, int], None]  # see `Listener.on_verifying`

    def embeddings(self, crops: Iterable[Crop]) -> dict[Crop, Vector]:
        def compute(new: list[Crop]) -> Iterator[tuple[Crop, Vector]]:
            model = self.appearance
            self.on_progress("crops", 0, len(new))
            for done, (crop, rgb) in enumerate(self._cut(new, model.side_px), 1):
                batch = torch.from_numpy(rgb).expand(1, model.frames, *rgb.shape)
                yield crop, model.embed_images(batch)[0].float().numpy()
                self.on_progress("crops", done, len(new))

        return self.cached.get_or_compute(crops, compute)

    def verdicts(self, questions: Iterable[Question]) -> dict[Question, Vector]:
        """Each value holds one logit."""

        def compute(new: list[Question]) -> Iterator[tuple[Question, Vector]]:
            claims: dict[Crop, list[str]] = defaultdict(list)
            for crop, claim in new:
                claims[crop].append(claim)
            self.on_progress("questions", done := 0, len(new))
            for crop, rgb in self._cut(claims, self.verifier.side_px):
                answers = self.verifier.ask(rgb, claims[crop])
                for claim, answer in zip(claims[crop], answers, strict=True):
                    yield (crop, claim), np.array([answer], np.float32)
                    self.on_progress("questions", done := done + 1, len(new))

        return self.cached.get_or_compute(questions, compute)

    def _cut(self, crops: Iterable[Crop], side_px: int) -> Iterator[tuple[Crop, Picture]]:
        """Read the video once, holding one frame at a time."""
        by_time: dict[float, list[Crop]] = defaultdict(list)
        for crop in crops:
            by_time[crop.time_s].append(crop)
        for frame in self.frames.at(by_time.keys()):
            yield from ((crop, crop.cut(frame.rgb, side_px)) for crop in by_time[frame.time_s])
