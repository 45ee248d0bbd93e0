"""Runs the frozen models on a recording's crops and clips, and caches the outputs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, TypeVar

import numpy as np
import torch

from artstvg_cli.core.arrays import Picture
from artstvg_cli.models.protocols import BatchingVerifier, ImageText, Verifier, VideoModel
from artstvg_cli.runtime.array_cache import ArrayCache, Vector, get_or_compute
from artstvg_cli.runtime.batches import AdaptiveBatcher
from artstvg_cli.search.crops.clips import Clip
from artstvg_cli.search.crops.frames import FrameSource
from artstvg_cli.search.crops.framing import Crop
from artstvg_cli.video import Recording

T = TypeVar("T")
Key = TypeVar("Key", bound=tuple[Any, ...])
_CROPS_IN_A_BATCH, _CLIPS_IN_A_BATCH, _QUESTIONS_IN_A_BATCH = 32, 8, 8
_RECENT_CROPS = 4096  # whose embeddings are also kept in memory, since a stream has no cache
Question = tuple[Crop, str]  # does this crop show this claim?


@dataclass
class CropCache:
    """On a CPU each crop is run alone, so that no output depends on what else was asked.

    A crop whose frame can no longer be had is left out of what is returned.
    """

    appearance: ImageText
    frames: FrameSource
    recording: Recording
    cache_for: Callable[[int, str | None], ArrayCache]  # by a file's number and a model's name
    on_progress: Callable[[str, int, int], None]  # see `Listener.on_verifying`
    is_batched: bool = False
    shows_progress: bool = False  # not while the video is being read, which has its own
    _recent: dict[Any, Vector] = field(default_factory=dict)  # the last used come last

    def embeddings(self, crops: Iterable[Crop]) -> dict[Crop, Vector]:
        model = self.appearance

        def embed(batch: Sequence[tuple[Crop, Picture]]) -> Iterator[tuple[Crop, Vector]]:
            crops, pictures = zip(*batch, strict=True)
            stacked = torch.from_numpy(np.stack(pictures))[:, None]  # [N, 1, side, side, 3]
            embedded = model.embed_images(stacked.expand(-1, model.frames, -1, -1, -1))
            return zip(crops, embedded.float().numpy(), strict=True)

        def compute(new: list[Crop]) -> Iterator[tuple[Crop, Vector]]:
            batcher = AdaptiveBatcher(_CROPS_IN_A_BATCH if self.is_batched else 1)
            embedded = batcher.stream(embed, self.cut(new, model.side_px))
            return self._counted(embedded, "crops", len(new))

        return self._remembered(model.name, crops, compute)

    def clip_embeddings(self, model: VideoModel, clips: Iterable[Clip]) -> dict[Clip, Vector]:
        def embed(batch: Sequence[tuple[Clip, Picture]]) -> Iterator[tuple[Clip, Vector]]:
            clips, pictures = zip(*batch, strict=True)
            embedded = model.embed_clips(torch.from_numpy(np.stack(pictures)))
            return zip(clips, embedded.float().numpy(), strict=True)

        def compute(new: list[Clip]) -> Iterator[tuple[Clip, Vector]]:
            batcher = AdaptiveBatcher(_CLIPS_IN_A_BATCH if self.is_batched else 1)
            embedded = batcher.stream(embed, self._cut_clips(new, model.side_px))
            return self._counted(embedded, "clips", len(new))

        return self._remembered(model.name, clips, compute)

    def _cut_clips(self, clips: Iterable[Clip], side_px: int) -> Iterator[tuple[Clip, Picture]]:
        """Yield each clip's frames [frames, side, side, 3] as soon as the last has been read."""
        needed_by, partly = (
            defaultdict[Crop, list[Clip]](list),
            defaultdict[Clip, dict[Crop, Picture]](dict),
        )
        for clip in clips:
            for crop in set(clip.crops):
                needed_by[crop].append(clip)
        for crop, rgb in self.cut(needed_by, side_px):
            for clip in needed_by[crop]:
                partly[clip][crop] = rgb
                if partly[clip].keys() >= set(clip.crops):
                    yield clip, np.stack([*map(partly.pop(clip).__getitem__, clip.crops)])

    def _remembered(
        self,
        model_name: str,
        keys: Iterable[Key],
        compute: Callable[[list[Key]], Iterable[tuple[Key, Vector]]],
    ) -> dict[Key, Vector]:
        wanted = dict.fromkeys(keys)
        known = {key: self._recent.pop(key) for key in wanted if key in self._recent}
        known |= self.cached(model_name, [key for key in wanted if key not in known], compute)
        self._recent = dict([*self._recent.items(), *known.items()][-_RECENT_CROPS:])
        return known

    def verdicts(self, verifier: Verifier, questions: Iterable[Question]) -> dict[Question, Vector]:
        """Each value holds one logit."""

        def compute(new: list[Question]) -> Iterator[tuple[Question, Vector]]:
            logits = self._ask(verifier, new)
            answered = ((asked, np.array([x], np.float32)) for asked, x in logits)
            return self._counted(answered, "questions", len(new))

        return self.cached(verifier.name, questions, compute)

    def cached(
        self,
        model_name: str | None,
        keys: Iterable[Key],
        compute: Callable[[list[Key]], Iterable[tuple[Key, Vector]]],
    ) -> dict[Key, Vector]:
        """Each key is a crop, or begins with one. It is cached under its time in its file."""

        def place_of(key: Key) -> tuple[ArrayCache, object]:
            crop, *rest = (key,) if isinstance(key, Crop) else key
            file, time_s = self.recording.locate(crop.time_s)
            crop = crop._replace(time_s=time_s)
            return self.cache_for(file, model_name), (crop, *rest) if rest else crop

        return get_or_compute(keys, compute, place_of)

    def _ask(
        self, verifier: Verifier, questions: Iterable[Question]
    ) -> Iterator[tuple[Question, float]]:
        claims = defaultdict[Crop, list[str]](list)
        for crop, claim in questions:
            claims[crop].append(claim)
        pictures = self.cut(claims, verifier.side_px)
        if not (self.is_batched and isinstance(verifier, BatchingVerifier)):
            for crop, rgb in pictures:
                answers = verifier.ask(rgb, claims[crop])
                yield from zip(product([crop], claims[crop]), answers, strict=True)
            return

        def ask(batch: Sequence[tuple[Crop, str, Picture]]) -> Iterator[tuple[Question, float]]:
            answers = verifier.ask_batch([(rgb, claim) for _, claim, rgb in batch])
            return zip((one[:2] for one in batch), answers, strict=True)

        each = ((crop, claim, rgb) for crop, rgb in pictures for claim in claims[crop])
        yield from AdaptiveBatcher(_QUESTIONS_IN_A_BATCH).stream(ask, each)

    def _counted(self, items: Iterable[T], unit: str, total: int) -> Iterator[T]:
        if not self.shows_progress:
            yield from items
            return
        self.on_progress(unit, 0, total)
        for done, item in enumerate(items, 1):
            yield item
            self.on_progress(unit, done, total)

    def cut(self, crops: Iterable[Crop], side_px: int) -> Iterator[tuple[Crop, Picture]]:
        """Read the video once, holding one frame at a time."""
        by_time: dict[float, list[Crop]] = defaultdict(list)
        for crop in crops:
            by_time[crop.time_s].append(crop)
        for frame in self.frames.at(by_time):
            yield from ((crop, crop.cut(frame.rgb, side_px)) for crop in by_time[frame.time_s])
