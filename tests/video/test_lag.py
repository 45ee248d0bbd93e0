"""`--live` on a machine that is slower than its camera. The clock is made up."""

import os
import threading

import numpy as np
import pytest
from helpers import ffmpeg

from artstvg_cli import Result
from artstvg_cli.core.request import Request
from artstvg_cli.search.result import build_result
from artstvg_cli.video import WHOLE, Frame, ReadOptions, lag, open_footage


@pytest.fixture
def now_s(monkeypatch):
    monkeypatch.setattr(lag, "monotonic", lambda: clock[0])
    return (clock := [0.0])


def simulate(now_s, cost_s):
    """The samples that are taken of ten minutes, and the worst delay."""
    watcher, taken, delay_s = lag.Lag(), [], 0
    frames = (Frame(n / 3.2, np.zeros(0), scene_score=50 * (n == 701)) for n in range(1920))
    for frame in watcher.thinned(frames, lambda: True):
        now_s[0] = max(now_s[0], frame.time_s) + cost_s(frame.time_s)
        taken.append(frame)
        delay_s = max(delay_s, now_s[0] - frame.time_s)
    return taken, delay_s, watcher.thinned_s


def test_a_machine_that_keeps_up_between_its_stalls_loses_nothing(now_s):
    taken, _, thinned_s = simulate(now_s, lambda t: 9 if t % 60 == 0 else 0.2)
    assert len(taken) == 1920 and thinned_s == []


def test_a_slow_one_samples_less_only_while_it_must_and_says_where(now_s):
    taken, delay_s, thinned_s = simulate(now_s, lambda t: 1.0 if 100 < t < 400 else 0.1)
    ((from_s, to_s),) = thinned_s
    assert delay_s < 16 and 100 < from_s < 110 and 395 < to_s < 410
    times_s = np.array([frame.time_s for frame in taken])
    assert np.diff(times_s).max() < 1.5 and sum(frame.scene_score for frame in taken) == 50
    assert (times_s < 100).sum() == 320 and (times_s > 410).sum() == 607


@pytest.mark.parametrize(
    ("name", "is_live", "is_thinned"),
    [("camera.ts", True, True), ("camera.ts", False, False), ("recording.mkv", True, False)],
)
def test_only_a_live_camera_is_thinned(now_s, numbered, tmp_path, name, is_live, is_thinned):

    ffmpeg("-i", numbered, "-c", "copy", tmp_path / name)
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[(tmp_path / name).read_bytes()]).start()
    footage = open_footage(pipe, WHOLE, ReadOptions(reconnects=is_live))
    for _ in footage.frames(3.2, max):
        now_s[0] += 3
    assert footage.is_behind == is_thinned
    result = build_result(footage, Request(("a",)), [], footage.coverage)
    assert bool(result.thinned) == any("sampled less" in w for w in result.warnings) == is_thinned
    result.save(tmp_path / "result.json")
    assert Result.load(tmp_path / "result.json") == result
