"""Generated video: coloured shapes cross a still picture, among look-alikes.

In the "past" sets, each soon fades to grey, so that only memory tells the look-alikes apart.
Everything follows from the set's name, the split and the video's number. A video is written when
it is first needed, into the cache folder.
"""

import hashlib
import random
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.files import atomic_path, private_folder, require_writable
from artstvg_cli.datasets.samples import Dataset, FrameLabels, Sample
from artstvg_cli.video import write_mp4

NOTE = "Generated video of moving shapes. Its scores say nothing about real footage."
_VERSION = 1  # raise it whenever the same seed would give another video
_RATE, _SIZE_PX = 16, (240, 160)
_MINUTES = {"train": 400, "val": 12, "test": 24}
_QUERIES = 16  # at most, for a video
_COLOURS = {
    "red": (225, 45, 45),
    "green": (45, 190, 70),
    "blue": (55, 95, 245),
    "yellow": (240, 220, 50),
    "white": (240, 240, 240),
}
_GREY = (150, 150, 150)
_FADE_S = (0.6, 1.2)  # after a shape appears, in the "past" sets
_TURN = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_SHAPES = {  # outlines in a box from -1 to 1
    "circle": np.stack([np.cos(_TURN), np.sin(_TURN)], 1),
    "square": np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]),
    "triangle": np.array([(0, -1), (1, 1), (-1, 1)]),
}
_WAYS = {"right": (0, False), "left": (0, True), "down": (1, False), "up": (1, True)}  # axis, back


class Kind(NamedTuple):
    colour: str
    shape: str
    way: str


_KINDS = [Kind(*words) for words in product(_COLOURS, _SHAPES, _WAYS)]


@dataclass(frozen=True)
class _Crossing:
    kind: Kind
    frames: range
    boxes: NDArray[np.float32]  # [frames, 4]


def synthetic(name: str, length_s: int, split: str, fades: bool) -> Dataset:
    """Make the labels only. Each video is written by its samples' `prepare`."""
    past = "past-" if fades else ""
    sentence = "the {1} that was {0} moves {2}" if fades else "the {} {} moves {}"
    folder = private_folder(f"synthetic-v{_VERSION}") / f"{past}{length_s}s-{split}"
    require_writable(folder)
    samples, frames = [], length_s * _RATE
    for number in range(max(1, _MINUTES[split] * 60 // length_s)):
        path, seed = folder / f"{number:04}.mp4", f"{past}{length_s} {split} {number}"
        write = partial(_write, path, seed, frames, fades)
        for crossing in _plan(random.Random(seed), frames, fades)[1]:
            labels = FrameLabels(_RATE, _SIZE_PX, crossing.frames, crossing.boxes)
            key, query = f"{path.stem}-{'-'.join(crossing.kind)}", sentence.format(*crossing.kind)
            samples.append(Sample(key, path, query, (labels.event,), labels, prepare=write))
    labelled = repr([(sample.id, sample.events) for sample in samples])
    return Dataset(name, samples, split, hashlib.sha256(labelled.encode()).hexdigest(), note=NOTE)


def _write(path: Path, seed: str, frames: int, fades: bool) -> None:
    if not path.exists():
        crossings, _ = _plan(random.Random(seed), frames, fades)
        pictures = _pictures(random.Random(seed), crossings, frames, fades)
        with atomic_path(path) as scratch:  # another process may be writing the same video
            write_mp4(scratch, pictures, _SIZE_PX, Fraction(_RATE))


def _plan(
    rng: random.Random, frames: int, fades: bool = False
) -> tuple[list[_Crossing], list[_Crossing]]:
    """Return all the crossings, and those that are unique, so that a query can name them."""
    spans: list[range] = []
    for _ in range(2):  # two shapes at a time, most of the time
        end = 0
        while True:
            start = end + round(rng.uniform(0.1, 1.5) * _RATE)
            end = start + round(rng.uniform(2.5, 5.5) * _RATE)
            if end > frames:
                break
            spans.append(range(start, end))
    spans.sort(key=lambda span: span.start)
    unique = set(rng.sample(range(len(spans)), min(_QUERIES, len(spans))))
    kinds: list[Kind] = []
    for index in range(len(spans)):
        taken = {kind for i, kind in enumerate(kinds) if index in unique or i in unique}
        # Past the middle of a long video every kind may be taken: reserve some for the queries.
        others = {kind for i, kind in enumerate(kinds) if i not in unique}
        if index not in unique and len(others) >= len(_KINDS) - _QUERIES:
            taken = set(_KINDS) - others
        free = [kind for kind in _KINDS if kind not in taken]
        alike = [kind for kind in free if kinds and len(set(kind) - set(kinds[-1])) == 1]
        if fades:  # they look alike once they are grey
            alike = [kind for kind in alike if kind.colour != kinds[-1].colour]
        kinds.append(rng.choice(alike if alike and rng.random() < 0.6 else free))
    crossings = [_cross(rng, kind, span) for kind, span in zip(kinds, spans, strict=True)]
    return crossings, [crossings[index] for index in sorted(unique)]


def _cross(rng: random.Random, kind: Kind, frames: range) -> _Crossing:
    """A shape appears somewhere near one side, and vanishes somewhere near the other."""
    side_px, (axis, back) = rng.uniform(40, 56), _WAYS[kind.way]
    path = np.full((len(frames), 2), rng.random())  # of the room that it has, from 0 to 1
    along = np.linspace(rng.uniform(0, 0.2), rng.uniform(0.8, 1), len(frames))
    path[:, axis] = 1 - along if back else along
    corner = path * (np.array(_SIZE_PX) - side_px)
    return _Crossing(kind, frames, np.hstack([corner, corner + side_px]).astype(np.float32))


def _pictures(
    rng: random.Random, crossings: list[_Crossing], frames: int, fades: bool
) -> Iterator[NDArray[np.uint8]]:
    blotches = np.array([rng.randrange(20, 90) for _ in range(36)], np.uint8).reshape(3, 4, 3)
    backdrop = cv2.resize(blotches, _SIZE_PX, interpolation=cv2.INTER_CUBIC).astype(np.uint8)
    for frame in range(frames):
        rgb = backdrop.copy()
        for crossing in crossings:
            if frame in crossing.frames:
                age = frame - crossing.frames.start
                low, high = crossing.boxes[age].reshape(2, 2)
                outline = low + (_SHAPES[crossing.kind.shape] + 1) / 2 * (high - low) - 0.5
                points = (outline * 16).round().astype(np.int32)
                ends = zip(_COLOURS[crossing.kind.colour], _GREY, strict=True)
                colour = [
                    float(np.interp(age / _RATE if fades else 0, _FADE_S, pair)) for pair in ends
                ]
                cv2.fillPoly(rgb, [points], colour, cv2.LINE_AA, shift=4)
        yield rgb
