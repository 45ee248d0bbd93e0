"""Tiles, crops and visits, on pictures made of a real cyclist. It runs the real models."""

from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import read_all

from artstvg_cli.core.boxes import box_iou
from artstvg_cli.index.config import Framing
from artstvg_cli.index.crops import crop_box, room_between
from artstvg_cli.models.images import resize
from artstvg_cli.runtime.cache import Cache
from artstvg_cli.runtime.device import CPU_FP32
from artstvg_cli.search.loading import load_encoders
from artstvg_cli.video import WHOLE, IterableFootage, open_footage, write_mp4

FPS = 3.2


@pytest.fixture(scope="module")
def cyclist(bikes):
    return next(frame.rgb for frame in read_all(bikes) if frame.time_s >= 4.7)[:, 340:510]


def scene(size_px, cyclist, height_px, *corners):
    """A plain picture with a cyclist at each corner. Returns it with the last one's box."""
    rgb = np.full((size_px[1], size_px[0], 3), 120, np.uint8)
    small = resize(cyclist, round(height_px * 170 / 272), height_px)
    for left, top in corners:
        shown = small[:, max(0, -left) : max(0, size_px[0] - left)]
        rgb[top : top + height_px, max(0, left) : max(0, left) + shown.shape[1]] = shown
    box = np.array([left, top, left + small.shape[1], top + height_px]) if corners else None
    return rgb, box


def best_logits(index, pictures, boxes):
    """For each frame, the best mover score of the boxes that lie on the expected one."""
    footage = IterableFootage(((n / FPS, rgb) for n, rgb in enumerate(pictures)), WHOLE)
    windows, expected, best = [*index.read(footage)], iter(boxes), []
    for w in windows:
        for box, seen, score in zip(w.box.numpy(), w.seen.numpy(), w.mover_score, strict=True):
            is_on = box_iou(box * (footage.size_px * 2), next(expected)) > 0.3
            best.append(np.where(seen & is_on, score, -9).max())
    return np.array(best)


def test_a_small_thing_is_seen_whether_it_stands_or_moves(first_pass, cyclist, monkeypatch):
    index, size_px = first_pass.grounder.index, (2560, 1280)
    # On a plain picture the detector would take any speck for something.
    clutter = resize(np.random.default_rng(0).integers(60, 180, (40, 80, 3), np.uint8), *size_px)

    def cluttered(*corners):
        rgb, box = scene(size_px, cyclist, 110, (300, 400), *corners)
        return np.where((rgb == 120).all(-1, keepdims=True), clutter, rgb), box

    frames = cluttered(), *(cluttered((1500 + 12 * n, 100)) for n in range(3))
    pictures, boxes = zip(*frames, strict=True)
    # In fp32, since what the clutter scores turns on rounding, which differs between processors.
    exact = load_encoders(index.config, CPU_FP32, {}).detector
    plain = {name: getattr(exact, name) for name in ("name", "detect", "logits")}
    without = replace(index, models=index.models._replace(detector=SimpleNamespace(**plain)))
    assert best_logits(without, pictures, boxes).max() < -3

    detector, tiles = index.models.detector, []
    detect = detector.detect_tiles
    monkeypatch.setattr(detector, "detect_tiles", lambda x: tiles.append(x.shape) or detect(x))
    standing, _, *moving = best_logits(index, pictures, boxes)
    assert min(standing, *moving) > -2
    # The whole picture is tiled once, in two rows, and after that only the spot that changes.
    assert [shape[1] for shape in tiles] == [688, 688, 192, 192, 192]
    assert best_logits(index, pictures, boxes[:1] * 4).min() > -2


def test_a_resumed_run_remembers_what_the_tiles_showed(first_pass, cyclist, tmp_path, monkeypatch):
    monkeypatch.setenv("ARTSTVG_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr("artstvg_cli.index.window_builder.RESUME_EVERY_S", 0.6)
    size_px, index = (1408, 320), first_pass.grounder.index
    index = replace(index, config=replace(index.config, window_s=0.6), cache=Cache())
    pictures = (scene(size_px, cyclist, 48, (99, 200), (900 + 12 * n, 50))[0] for n in range(6))
    write_mp4(video := tmp_path / "a.mp4", pictures, size_px, Fraction(16, 5))
    expected = [*replace(index, cache=None).read(open_footage(video))]
    with closing(index.read(open_footage(video))) as windows:
        assert len([*islice(windows, 1)]) == len([*index.cache.folder.glob("*/*.chunk")]) == 1
    torch.testing.assert_close([*index.read(open_footage(video))], expected, atol=1e-6, rtol=0)


def test_a_crop_is_widened_only_as_far_as_its_neighbours():
    picture = torch.arange(200, dtype=torch.uint8)[None, :, None].expand(100, 200, 3).contiguous()
    box, framing = torch.tensor([0.45, 0.05, 0.55, 0.95]), Framing(1.0, 1.5)
    beside, above = [0.56, 0.1, 0.66, 0.9], [0.35, 0.0, 0.44, 0.2]
    room = room_between(box, torch.tensor([box.tolist(), beside, above]))
    columns = crop_box(picture, box, framing, 42, room)[0, :, 0]
    assert (columns[0], columns[-1]) == pytest.approx((70, 111), abs=1)


def test_a_track_is_embedded_when_it_appears_and_when_it_changes(first_pass, cyclist):
    index = first_pass.grounder.index
    index = replace(index, config=replace(index.config, window_s=0.6))
    heights_px = [110] * 6 + [130, 150, 175, 175]
    shown = [scene((384, 216), cyclist, h, (40 + 8 * n, 20)) for n, h in enumerate(heights_px)]
    footage = IterableFootage(((n / FPS, rgb) for n, (rgb, _) in enumerate(shown)), WHOLE)
    windows = [*index.read(footage)]
    track = windows[0].ids[windows[0].mover_score[0].where(windows[0].seen[0], -9).argmax()]
    first, *later = (w.appearance[w.appearance_row[-1, w.ids == track].item()] for w in windows)
    assert [x.equal(first) for x in later[:2]] == [True, True] and not later[-1].equal(first)


def test_someone_who_keeps_their_looks_gets_a_new_crop_now_and_then(first_pass, cyclist):
    lefts = (40 + 8 * abs(n % 16 - 8) for n in range(round(12 * FPS)))
    pictures = (scene((384, 216), cyclist, 110, (left, 20))[0] for left in lefts)
    footage = IterableFootage(((n / FPS, rgb) for n, rgb in enumerate(pictures)), WHOLE)
    first, second, third = (
        w.appearance[w.appearance_row[-1, w.mover_score[-1].where(w.seen[-1], -9).argmax()]]
        for w in first_pass.grounder.index.read(footage)
    )
    assert second.equal(first) and not third.equal(first)


def test_one_who_leaves_and_returns_gives_two_hits_and_one_subject(first_pass, cyclist):
    lefts = [*range(130, 384, 32), 999, 999, 999, *range(354, 120, -32)]
    pictures = (scene((384, 216), cyclist, 150, (left, 30))[0] for left in lefts)
    answer = first_pass.ground(((n / FPS, x) for n, x in enumerate(pictures)), "a man").results[0]
    first, second = sorted(answer.tubes, key=lambda tube: tube.start)
    assert first.end < 8.5 / FPS and second.start > 10 / FPS and first.subject == second.subject
