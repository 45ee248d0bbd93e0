"""Idle time costs nothing, and nothing is lost in it."""

from contextlib import closing
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest
import torch
from helpers import ffmpeg, read_all

from artstvg_cli.core.pace import Pace
from artstvg_cli.core.request import Request
from artstvg_cli.index.idle import update_gate
from artstvg_cli.models.transformer import Block
from artstvg_cli.video import open_footage

CAMERA = "eq=brightness='0.02*sin(2*PI*t/60)':eval=frame,noise=alls=6:allf=t"


def film(bikes, path, seconds, scene=""):
    """A fixed camera with noise, compression, drifting light and a clock, on a still cyclist."""
    ffmpeg("-ss", 4.7, "-i", bikes, "-frames:v", 1, still := path.with_suffix(".png"))
    sources = "-loop", 1, "-r", 5, "-i", still, "-f", "lavfi", "-i", "testsrc=s=48x16:r=1"
    graph = f"[0]{scene}{CAMERA}[v];[v][1]overlay=8:8,format=yuv420p"
    ffmpeg(*sources, "-filter_complex", graph, "-t", seconds, "-preset", "veryfast", path)
    return path


@pytest.fixture(scope="module")
def frames(bikes, tmp_path_factory):
    return read_all(film(bikes, tmp_path_factory.mktemp("idle") / "idle.mp4", 80), 3.2)


def awake_s(frames, draw=lambda rgb, time_s: None, clock=float):
    gate, times_s = None, []
    for frame in frames:
        draw(rgb := frame.rgb.copy(), frame.time_s)
        gate = update_gate(gate, clock(frame.time_s), rgb, Pace(3.2, 3.2))
        if not gate.is_idle:
            times_s.append(frame.time_s)
    return np.array(times_s)


def thing(rgb, x_px, y_px, width_px, height_px):
    """It differs by 50 levels from what is behind it."""
    part = rgb[y_px : y_px + height_px, round(x_px) : round(x_px) + width_px]
    part[:] = np.where(part > 128, part - 50, part + 50)


def test_noise_light_and_a_clock_wake_nothing(frames):
    assert 19 < awake_s(frames).max() < 26


@pytest.mark.parametrize("height_px", [8, 11, 16])
def test_nor_does_a_timestamp_whose_minute_turns(frames, height_px):
    def stamp(rgb, time_s):
        text = f"04:{17 + int(time_s) // 60}:{int(time_s) % 60:02}"
        cv2.putText(rgb, text, (450, 262), cv2.FONT_HERSHEY_SIMPLEX, height_px / 22, (255,) * 3)

    assert awake_s(frames, stamp).max() < 26


def test_a_one_second_event_is_seen_whole(frames):
    times_s = awake_s(frames, lambda rgb, t: 50 <= t < 51 and thing(rgb, 300, 150, 8, 16))
    assert {f.time_s for f in frames if 50 <= f.time_s < 55} <= set(times_s)
    assert not ((times_s > 26) & (times_s < 50) | (times_s > 57)).any()


@pytest.mark.parametrize("y_px", [10, 150])  # on the clock's line, and in the open
@pytest.mark.parametrize(
    ("size_px", "px_per_s"), [((2, 5), 3), ((2, 5), 0.5), ((30, 20), 0.25), ((30, 20), 1)]
)
def test_a_distant_or_slow_mover_keeps_it_awake(frames, y_px, size_px, px_per_s):
    times_s = awake_s(frames, lambda rgb, t: thing(rgb, 200 + px_per_s * t, y_px, *size_px))
    assert np.diff(times_s, append=80).max() * px_per_s < 10 and times_s.max() > 45


def lamps(rgb, time_s):
    for x_px in range(90, 640, 90):
        for y_px in (12, 30, 46):
            if time_s % 1.2 < 0.6:
                rgb[y_px : y_px + 4, x_px : x_px + 4] = 255, 255, 0


@pytest.mark.parametrize("from_s", [40, 50.4, 61])
@pytest.mark.parametrize(
    ("x_px", "y_px", "size_px", "px_per_s"),
    [(100, 4, (90, 44), 150), (275, 24, (8, 16), 0), (266, 26, (12, 12), 0), (60, 10, (6, 12), 9)],
    ids=["passes the lamps", "stands beside one", "stands over one", "walks by the clock"],
)
def test_blinking_lamps_wake_nothing_and_hide_nothing(
    frames, from_s, x_px, y_px, size_px, px_per_s
):
    def draw(rgb, time_s):
        if from_s <= time_s < from_s + 3:
            thing(rgb, x_px + px_per_s * (time_s - from_s), y_px, *size_px)
        lamps(rgb, time_s)

    times_s = awake_s(frames, draw)
    assert {f.time_s for f in frames if from_s + 0.4 <= f.time_s < from_s + 3} <= set(times_s)
    assert not ((times_s > 26) & (times_s < from_s)).any()


def test_movement_on_the_spot_is_no_clock(frames):
    times_s = awake_s(frames, lambda rgb, t: t % 2 < 1 and thing(rgb, 300, 150, 8, 8))
    assert len(times_s) == len(frames)


def test_a_pause_in_the_recording_is_not_taken_for_idle_time(frames):
    assert 40 in awake_s(frames, clock=lambda t: t + 500 * (t >= 40))


@pytest.fixture(scope="module")
def fast(first_pass):
    return first_pass.with_options(quality="fast")


def test_a_still_target_is_found_for_its_whole_stay_and_no_model_runs_meanwhile(
    fast, bikes, tmp_path, monkeypatch
):
    hidden = "drawbox=0:0:iw:ih:gray:fill:enable='not(between(t,30,130))',"
    footage = open_footage(film(bikes, tmp_path / "stay.mp4", 160, scene=hidden))
    ran_s, project = [], Block.project
    monkeypatch.setattr(Block, "project", lambda *a: ran_s.append(footage.latest_s) or project(*a))
    (answer,) = fast.search(footage, Request(("a man in a helmet",), 0.3)).results
    him = next(tube for tube in answer.tubes if tube.boxes_at(120)[0] < 430 < tube.boxes_at(120)[2])
    assert (him.start, him.end) == pytest.approx((30, 130), abs=0.6)
    assert any(30 < t < 50 for t in ran_s) and not any(55 < t < 129 for t in ran_s)
    stay = answer.timeline.scores[round(31 / answer.timeline.step) :][
        : round(98 / answer.timeline.step)
    ]
    assert min(stay) > 0.3
    idle = [w.time_s.tolist() for w in fast.grounder.index.read(footage) if w.is_idle]
    assert [round(time_s) for (time_s,) in idle[1::2]] == [30, 130, 160]


def test_a_run_that_is_stopped_while_idle_resumes_to_the_same_windows(
    fast, bikes, tmp_path, monkeypatch
):
    event = "drawbox=100:150:9:9:red:fill:enable='between(t,70,71)',"
    path, index = film(bikes, tmp_path / "a.mp4", 100, scene=event), fast.grounder.index
    monkeypatch.setattr("artstvg_cli.index.window_builder.MAX_IDLE_WINDOW_S", 25.0)
    expected = list(replace(index, cache=None).read(open_footage(path)))
    with closing(index.read(open_footage(path))) as windows:
        assert [bool(w.is_idle) for w in islice(windows, 4)] == [False] * 3 + [True]
    resumed = list(index.read(open_footage(path)))
    assert any(70 in window.time_s for window in expected)
    for ours, theirs in zip(resumed, expected, strict=True):
        torch.testing.assert_close(ours._asdict(), theirs._asdict(), atol=1e-6, rtol=0)
