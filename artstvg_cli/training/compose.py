"""New training video from old: labelled targets cut out and made to cross a still scene.

Short clips joined end to end give every event away by its cuts, and show one large subject. These
scenes have no cuts, and have small and overlapping subjects that enter, linger, leave and return.
"""

import random
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.arrays import Picture
from artstvg_cli.core.nouns import ANIMALS, VEHICLES
from artstvg_cli.core.results import TimedBox, Tube
from artstvg_cli.datasets.samples import Sample
from artstvg_cli.query.english import with_article
from artstvg_cli.query.phrases import phrases_of
from artstvg_cli.video import FrameReader, probe, write_mp4

SCENE_S = 25
_RATE = Fraction(16, 5)  # the model samples no faster
SIZE_PX = (768, 432)
# A subject's height as a share of the picture's, and how many such subjects a scene has.
_SCALES = ((0.15, 0.24, 7), (0.25, 0.45, 5), (0.5, 0.85, 3))
_PAINT = {
    "red": (200, 35, 45), "green": (50, 150, 70), "blue": (45, 80, 190), "yellow": (230, 200, 50),
    "white": (235, 235, 235), "black": (35, 35, 38),
}  # fmt: skip


@dataclass(frozen=True)
class Actor:
    query: str
    frames: list[tuple[Picture, NDArray[np.float32], NDArray[np.float64]]]  # rgb, alpha, box


def compose_scene(
    samples: Sequence[Sample], backdrops: Sequence[Path], path: Path, seed: int
) -> list[Sample]:
    """Write one scene to `path` and return its labels.

    A sample's target is cut along its mask if `<video>-masks.mp4` exists, else with a soft margin.
    """
    rng = random.Random(seed)
    boxed = [sample for sample in samples if sample.events and sample.events[0].boxes]
    masked = [sample for sample in boxed if _masks_of(sample).exists()]
    pool = masked if masked and seed % 4 == 3 else boxed
    low, high, count = _SCALES[seed % 3]
    cast = sorted(pool, key=lambda sample: rng.expovariate(_casting_weight(sample)))[:count]
    actors = [_cut_out(sample, rng) for sample in cast]
    scene = draw_backdrop(masked + rng.sample(boxed, min(12, len(boxed))), backdrops, rng)
    return stage(actors, scene, (low, high), path, rng)


def stage(
    actors: Sequence[Actor],
    scene: Picture,
    heights: tuple[float, float],
    path: Path,
    rng: random.Random,
) -> list[Sample]:
    """Write a video in which actors cross a scene, at `heights` in shares of its own."""
    pictures = [scene.copy() for _ in range(int(SCENE_S * _RATE))]
    labels: dict[str, list[Tube]] = {}
    for actor in actors:
        height_px = rng.uniform(*heights) * SIZE_PX[1]
        shown = dict(_perform(actor, height_px, pictures, rng))
        labels.setdefault(actor.query, []).extend(_events(shown))
    write_mp4(path, pictures, SIZE_PX, _RATE)
    return [
        Sample(f"{path.stem}-{number}", path, query, tuple(events))
        for number, (query, events) in enumerate(labels.items())
        if events
    ]


def compose_stay(
    samples: Sequence[Sample], backdrops: Sequence[Path], path: Path, seed: int
) -> list[Sample]:
    """A scene in which two subjects come, idle, do their brief action once, idle and go.

    Only the action is labelled.
    """
    rng = random.Random(f"stay {seed}")
    boxed = [sample for sample in samples if sample.events and sample.events[0].boxes]
    acting = [sample for sample in boxed if phrases_of(sample.query).is_brief]
    scene = draw_backdrop(rng.sample(boxed, min(12, len(boxed))), backdrops, rng)
    pictures, labels = [scene.copy() for _ in range(int(SCENE_S * _RATE))], []
    for side, sample in enumerate(rng.sample(acting, min(2, len(acting)))):
        actor = _cut_out(sample, rng)
        extent = np.median([box[2:] - box[:2] for _, _, box in actor.frames], axis=0)
        scale = min(rng.uniform(0.5, 0.9) * SIZE_PX[1] / extent[1], 0.4 * SIZE_PX[0] / extent[0])
        spot = np.array([0.27 + 0.46 * side, 0.5]) * SIZE_PX
        walk = np.linspace((side * 1.3 * SIZE_PX[0] - 0.15 * SIZE_PX[0], spot[1]), spot, 9)
        idle, count = rng.randrange(2, 44), len(actor.frames)
        turns = [0] * (9 + idle) + list(range(count)) + [count - 1] * (9 + rng.randrange(2, 44))
        places = [*walk, *[spot] * (len(turns) - 18), *walk[::-1]]
        start, shown = rng.randrange(-9, 9), {}
        for step, (turn, place) in enumerate(zip(turns, places, strict=True)):
            sway = np.array([rng.gauss(0, 0.7), rng.gauss(0, 0.7)])
            if 0 <= start + step < len(pictures):
                box = _paint(pictures[start + step], actor, turn, scale, place + sway)
                if box is not None and 0 <= step - 9 - idle < count:
                    shown[start + step] = box
        if events := tuple(_events(shown)):
            labels.append(Sample(f"{path.stem}-{side}", path, actor.query, events))
    write_mp4(path, pictures, SIZE_PX, _RATE)
    return labels


def _casting_weight(sample: Sample) -> float:
    """Favour standing figures that are told apart by colour: they make the best look-alikes."""
    x1, y1, x2, y2 = sample.events[0].boxes[0].box
    return (6 if phrases_of(sample.query).colours else 1) * (5 if y2 - y1 > 2 * (x2 - x1) else 1)


def _masks_of(sample: Sample) -> Path:
    return sample.video.with_name(f"{sample.video.stem}-masks.mp4")


def _frames(video: Path, start_s: float, end_s: float) -> list[tuple[float, Picture]]:
    """Return a span's sampled frames. If it is too brief to hold any, take the one before."""
    shown: list[tuple[float, Picture]] = []
    with closing(FrameReader(probe(video), float(_RATE)).frames()) as frames:
        for frame in frames:
            if shown and frame.time_s >= end_s:
                break
            if shown and shown[-1][0] < start_s:
                shown.clear()
            shown.append((frame.time_s, frame.rgb))
    return shown


def _cut_out(sample: Sample, rng: random.Random) -> Actor:
    event = sample.events[0]
    span_s = event.start + 0.01, min(event.end - 0.01, event.start + 8)
    has_masks = _masks_of(sample).exists()
    masks = dict(_frames(_masks_of(sample), *span_s)) if has_masks else {}
    frames = []
    for time_s, rgb in _frames(sample.video, *span_s):
        box = event.boxes_at(time_s)
        if time_s in masks:
            alpha = (masks[time_s].max(-1) > 64).astype(np.float32)
        else:
            margin = 0.07 * np.sqrt((box[2:] - box[:2]).prod())
            x1, y1, x2, y2 = (box + margin * np.array([-1, -1, 1, 1])).clip(min=0).astype(int)
            alpha = np.zeros(rgb.shape[:2], np.float32)
            alpha[y1:y2, x1:x2] = 1
        softness_px = 1 if has_masks else 4
        alpha = np.asarray(cv2.GaussianBlur(alpha, (0, 0), softness_px), np.float32)
        frames.append((rgb, alpha, box))
    actor = Actor(sample.query, frames)
    noun = phrases_of(sample.query).noun.split()[-1]
    return _repaint(actor, noun, rng) if has_masks and noun in ANIMALS + VEHICLES else actor


def _repaint(actor: Actor, noun: str, rng: random.Random) -> Actor:
    """Recolour a subject's clothes, so that their colour is known for certain."""
    colour = rng.choice(sorted(_PAINT))
    frames = []
    for rgb, alpha, box in actor.frames:
        light = rgb.mean(-1, keepdims=True)
        shading = light - (light[..., 0] * alpha).sum() / (alpha.sum() + 1)
        frames.append(((_PAINT[colour] + 0.8 * shading).clip(0, 255).astype(np.uint8), alpha, box))
    query = with_article(f"{colour} {noun}") + rng.choice(["", " passes by", " is moving"])
    return replace(actor, query=query, frames=frames)


def draw_backdrop(
    samples: Sequence[Sample], backdrops: Sequence[Path], rng: random.Random
) -> Picture:
    """A frame of unlabelled footage, or of a sample with a small target, which is painted out."""
    if backdrops and rng.random() < 0.2:
        rgb = rng.choice(_frames(rng.choice(backdrops), 0, 30))[1]
    else:
        by_height = sorted(samples, key=lambda s: np.ptp(s.events[0].boxes[0].box[1::2]))
        sample = rng.choice(by_height[: len(samples) // 2 + 1])
        event = sample.events[0]
        time_s, rgb = _frames(sample.video, event.start + 0.01, event.start + 1)[0]
        x1, y1, x2, y2 = (event.boxes_at(time_s) + np.array([-6, -6, 6, 6])).clip(min=0).astype(int)
        hole = np.zeros(rgb.shape[:2], np.uint8)
        hole[y1:y2, x1:x2] = 1
        rgb = np.asarray(cv2.inpaint(rgb, hole, 3, cv2.INPAINT_TELEA), np.uint8)
    return np.asarray(cv2.resize(rgb, SIZE_PX, interpolation=cv2.INTER_CUBIC), np.uint8)


def _perform(
    actor: Actor, height_px: float, pictures: list[Picture], rng: random.Random
) -> Iterator[tuple[int, NDArray[np.float64]]]:
    """Paint an actor's visits onto the pictures; yield its box wherever it shows."""
    canvas = np.array(SIZE_PX)
    extents = [box[2:] - box[:2] for _, _, box in actor.frames]
    start, pace = rng.randrange(-8, len(pictures) - 20), rng.choice([1, 1, 2, 3])
    extent = np.median(extents, axis=0)
    scale = min(height_px / extent[1], 0.5 * canvas[0] / extent[0])
    for _ in range(rng.choice([1, 1, 2])):
        route = _route(extent * scale, rng)
        for step, place in enumerate(route):
            if not 0 <= start + step < len(pictures):
                continue
            turn = step * pace % (2 * len(actor.frames))  # forward, then backward
            turn = min(turn, 2 * len(actor.frames) - 1 - turn)
            if (box := _paint(pictures[start + step], actor, turn, scale, place)) is not None:
                yield start + step, box
        start += len(route) + rng.randrange(12, 24)


def _paint(
    picture: Picture, actor: Actor, turn: int, scale: float, centre_px: NDArray[np.float64]
) -> NDArray[np.float64] | None:
    """Paint one of an actor's frames. Returns its box, if a third of it shows."""
    rgb, alpha, box = actor.frames[turn]
    shift = centre_px - scale * (box[:2] + box[2:]) / 2
    matrix = np.array([[scale, 0, shift[0]], [0, scale, shift[1]]])
    sharp = cv2.GaussianBlur(rgb, (0, 0), 0.35 / scale) if scale < 0.7 else rgb
    layer = cv2.warpAffine(sharp, matrix, SIZE_PX, borderMode=cv2.BORDER_REPLICATE)
    cover = cv2.warpAffine(alpha, matrix, SIZE_PX)
    picture[:] = cv2.blendLinear(layer, picture, cover, 1 - cover)
    whole = box * scale + np.tile(shift, 2)
    visible = whole.clip(0, SIZE_PX * 2)
    shows = (visible[2:] - visible[:2]).prod() > (whole[2:] - whole[:2]).prod() / 3
    return visible if shows else None


def _route(extent_px: NDArray[np.float64], rng: random.Random) -> NDArray[np.float64]:
    """Centres [N, 2], one a frame: in from an edge, a pause, and out at an edge."""
    canvas = np.array(SIZE_PX)

    def inside() -> NDArray[np.float64]:
        return np.array(
            [rng.uniform(*ends) for ends in zip(extent_px / 2, canvas - extent_px / 2, strict=True)]
        )

    def outside() -> NDArray[np.float64]:
        point, axis = inside(), int(rng.random() < 0.3)
        point[axis] = rng.choice([-0.6 * extent_px[axis], canvas[axis] + 0.6 * extent_px[axis]])
        return point

    step_px = rng.uniform(0.15, 0.4) * np.sqrt(extent_px.prod())
    entry, stop, leave = outside(), inside(), outside()
    legs = [
        np.linspace(a, b, int(np.linalg.norm(b - a) / step_px) + 2)
        for a, b in ((entry, stop), (stop, leave))
    ]
    return np.concatenate([legs[0], np.tile(stop, (rng.choice([0, 0, 10, 30]), 1)), legs[1][1:]])


def _events(shown: dict[int, NDArray[np.float64]]) -> Iterator[Tube]:
    """Return one event for each run of consecutive frames."""
    for _, run in groupby(enumerate(shown), key=lambda pair: pair[1] - pair[0]):
        boxes = tuple(
            TimedBox(float(frame / _RATE), tuple(shown[frame].round(1).tolist()))
            for _, frame in run
        )
        if len(boxes) > 2:
            yield Tube(boxes[0].time, boxes[-1].time + float(1 / _RATE), 1.0, boxes)
