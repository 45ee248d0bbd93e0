"""Training clips. The n-th clip of a run follows from the seed alone, whoever loads it and when."""

import random
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset

from artstvg_cli.core.results import Tube
from artstvg_cli.datasets.check import require_whole
from artstvg_cli.datasets.samples import Sample, by_input
from artstvg_cli.errors import ArtstvgError, UnreadableError
from artstvg_cli.paper.training.recipe import Recipe
from artstvg_cli.video import FrameReader, Span, probe

_BLOCK_S = 45  # videos are read in whole blocks, so that all a short one's events share a reading
_MAX_TRIES = 100


class Clip(NamedTuple):
    rgb: Tensor  # [1 + T, H, W, 3] uint8, led by the frame before
    sentences: list[str]  # B of them
    inside: Tensor  # [B, T] bool
    box: Tensor  # [B, T, 4] corners as fractions of the picture, where `inside`
    unreadable: dict[str, str]  # the samples that this one stands in for, and why


class _Frames(NamedTuple):
    rgb: NDArray[np.uint8]  # [N, H, W, 3]
    time_s: NDArray[np.float64]  # [N]
    size_px: tuple[int, int]  # as displayed
    end_s: float
    damage: str | None


class Clips(Dataset[Clip | ArtstvgError]):
    def __init__(self, samples: Sequence[Sample], recipe: Recipe) -> None:
        self.samples, self.recipe = samples, recipe
        self._neighbours = {s.id: group for group in by_input(samples) for s in group}
        self._kept: dict[tuple[Path, Span], _Frames] = {}

    def __getitem__(self, number: int) -> Clip | ArtstvgError:
        """An error is returned and not raised, since a worker would wrap it in a traceback."""
        seed = self.recipe.training.seed
        unreadable: dict[str, str] = {}
        epoch, place = divmod(number, len(self.samples))
        rng = random.Random(f"{seed} {number}")
        sample = self.samples[_shuffled(len(self.samples), f"{seed} {epoch}")[place]]
        for _ in range(_MAX_TRIES):
            try:
                return self._clip(sample, rng)._replace(unreadable=unreadable)
            except UnreadableError as error:
                unreadable[sample.id] = reason = str(error)
                sample = rng.choice(self.samples)
        return ArtstvgError(f"{_MAX_TRIES} training videos in a row were unreadable: {reason}")

    def _clip(self, sample: Sample, rng: random.Random) -> Clip:
        config, event = self.recipe.training, rng.choice(sample.events)
        frames = self._frames_around(sample, event)
        during = np.flatnonzero(_during(frames.time_s, event))
        index = temporal_crop(
            range(during[0], during[-1] + 1),
            len(frames.rgb),
            config.clip_frames,
            rng.random() < config.temporal_crop,
            rng,
        )
        time_s = frames.time_s[index]
        others = [
            other
            for other in self._neighbours[sample.id]
            if other is not sample
            and any(time_s[0] <= e.start and e.end <= time_s[-1] for e in other.events)
        ]
        asked = [sample, *rng.sample(others, min(len(others), config.sentences_per_clip - 1))]
        targets = [target(one, time_s, frames.size_px) for one in asked]
        inside, box = (np.stack(part) for part in zip(*targets, strict=True))
        rgb, sentences = frames.rgb[[max(index[0] - 1, 0), *index]], [s.query for s in asked]
        if rng.random() < config.spatial_crop:
            rgb, box = spatial_crop(rgb, box, inside, rng)
        if rng.random() < config.flip:
            rgb, sentences = rgb[:, :, ::-1].copy(), list(map(mirrored, sentences))
            box = box[..., [2, 1, 0, 3]] * (-1, 1, -1, 1) + (1, 0, 1, 0)
        pixels, flags, corners = map(torch.from_numpy, (rgb, inside, box.astype(np.float32)))
        return Clip(pixels, sentences, flags, corners, {})

    def _frames_around(self, sample: Sample, event: Tube) -> _Frames:
        model = self.recipe.model
        reach_s = self.recipe.training.clip_frames / model.fps
        span_s = (
            max(sample.span_s[0], (event.start - reach_s) // _BLOCK_S * _BLOCK_S),
            min(sample.span_s[1], ((event.end + reach_s) // _BLOCK_S + 1) * _BLOCK_S),
        )
        if not (frames := self._kept.get((sample.video, span_s))):
            if sample.prepare:
                sample.prepare()
            info = probe(sample.video, span_s)
            size_px = info.width, info.height
            reader = FrameReader(info, model.fps, model.longer_side_px(size_px), enlarge=True)
            read = list(reader.frames())
            reader.require_frames()
            rgb, time_s = np.stack([f.rgb for f in read]), np.array([f.time_s for f in read])
            frames = _Frames(rgb, time_s, size_px, reader.end_s, reader.damage)
            if self.recipe.run.keep_frames:
                self._kept[sample.video, span_s] = frames
        require_whole([replace(sample, span_s=span_s)], frames.end_s, frames.damage)
        return frames


def temporal_crop(
    event: range, frames: int, limit: int, shorten: bool, rng: random.Random
) -> NDArray[np.int64]:
    """At most `limit` of the frames, with the whole event: a long one is sampled more sparsely."""
    longest = min(frames, limit if len(event) <= limit else len(event) * 5 // 4)
    length = rng.randint(len(event), longest) if shorten else longest
    first = rng.randint(max(0, event.stop - length), min(event.start, frames - length))
    return np.linspace(first, first + length - 1, min(length, limit)).round().astype(np.int64)


def spatial_crop(
    rgb: NDArray[np.uint8], box: NDArray[np.float64], inside: NDArray[np.bool_], rng: random.Random
) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
    """Trim up to a fifth from each side, never into a box, and scale back to the same size."""
    size = np.array(rgb.shape[2:0:-1])
    room = np.array([box[inside][:, :2].min(0), 1 - box[inside][:, 2:].max(0)]).clip(0, 0.2)
    low, trim = (room * size * [[rng.random() for _ in range(2)] for _ in range(2)]).astype(int)
    high = size - trim
    pictures = [cv2.resize(x[low[1] : high[1], low[0] : high[0]], size.tolist()) for x in rgb]
    moved = (box * np.tile(size, 2) - np.tile(low, 2)) / np.tile(high - low, 2)
    return np.stack(pictures).astype(np.uint8), moved


def mirrored(sentence: str) -> str:
    """Swap the words "left" and "right". Only whole words count, so "bright" is kept."""
    swap = {"left": "right", "right": "left", "Left": "Right", "Right": "Left"}
    swap |= {"LEFT": "RIGHT", "RIGHT": "LEFT"}
    pattern = rf"\b({'|'.join(swap)})(?=(?i:most|wards?)?\b)"
    return re.sub(pattern, lambda word: swap[word[0]], sentence)


def _during(time_s: NDArray[np.float64], event: Tube) -> NDArray[np.bool_]:
    """An event that falls between two samples gets the nearer one."""
    during = (event.start - 1e-3 <= time_s) & (time_s < event.end - 1e-3)
    if not during.any():
        during[np.abs(time_s - (event.start + event.end) / 2).argmin()] = True
    return during


def target(
    sample: Sample, time_s: NDArray[np.float64], size_px: tuple[int, int]
) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    inside, box = np.zeros(len(time_s), bool), np.zeros((len(time_s), 4))
    for event in sample.events:
        if event.end > time_s[0] - 1 and event.start < time_s[-1] + 1:
            during = _during(time_s, event)
            inside |= during
            if (labels := sample.labels) and labels.boxes is not None:
                row = (time_s[during] * labels.rate).round().astype(int) - labels.frames.start
                box[during] = labels.boxes.take(row, 0, mode="clip") / (labels.size_px * 2)
            else:
                box[during] = event.boxes_at(time_s[during]) / (size_px * 2)
    return inside, box.clip(0, 1)


@lru_cache(maxsize=2)
def _shuffled(count: int, seed: str) -> list[int]:
    return random.Random(seed).sample(range(count), count)
