"""Files as recorders write them: with pauses, faulty clocks, several tracks, or as pictures."""

import os
import shutil
import subprocess
import sys
from fractions import Fraction

import cv2
import numpy as np
import pytest
from helpers import FRAMES, RATE, ffmpeg, number_of, read_all, result_for, tube

from artstvg_cli import ArtstvgError, render
from artstvg_cli.video import WHOLE, ReadOptions, open_footage, parse_fps, probe, process
from artstvg_cli.video.folders import list_inputs


def sampled(path, span_s=WHOLE, **options):
    footage = open_footage(path, span_s, ReadOptions(**options))
    return footage, [(f.time_s, number_of(f.rgb)) for f in footage.frames(3.2, max)]


def part(numbered, first, stop, offset_s=0):
    """Some frames as MPEG-TS, at their own times plus an offset."""
    trim = "-vf", f"trim=start_frame={first}:end_frame={stop}", "-fps_mode", "passthrough"
    muxing = "-output_ts_offset", 10 + offset_s, "-mpegts_flags", "initial_discontinuity"
    return ffmpeg("-i", numbered, *trim, "-c:v", "libx264", "-bf", 0, *muxing, "-f", "mpegts", "-")


@pytest.mark.parametrize("jump_s", [30, 7200, 40000])
def test_a_jump_ahead_is_kept(numbered, tmp_path, jump_s):
    (tmp_path / "a.ts").write_bytes(part(numbered, 0, 50) + part(numbered, 50, 150, jump_s))
    footage, frames = sampled(tmp_path / "a.ts")
    expected_s = [number / RATE + jump_s * (number >= 50) for _, number in frames]
    assert [time_s for time_s, _ in frames] == pytest.approx(expected_s)
    assert sampled(tmp_path / "a.ts", (jump_s, 1e9))[1][0][1] == 50
    assert footage.coverage.end_s == pytest.approx(jump_s + 6)


def test_a_jump_back_is_reported_and_loses_nothing(numbered, tmp_path):
    (tmp_path / "a.ts").write_bytes(part(numbered, 0, 50, 100) + part(numbered, 50, 150))
    footage, frames = sampled(tmp_path / "a.ts")
    assert frames[-1][1] > 140 and all(t == pytest.approx(n / RATE) for t, n in frames)
    assert "jumps back at 2.0 s" in footage.coverage.warnings[0]


@pytest.mark.parametrize(("wild_s", "count"), [(600, 1), (5, 2), (-8, 1)])
def test_a_wild_timestamp_shifts_nothing(numbered, tmp_path, wild_s, count):
    parts = (0, 30), (30, 30 + count, wild_s), (30 + count, 150)
    (tmp_path / "a.ts").write_bytes(b"".join(part(numbered, *own) for own in parts))
    footage, frames = sampled(tmp_path / "a.ts")
    assert len(frames) >= 20 and all(t == pytest.approx(n / RATE, abs=0.041) for t, n in frames)
    assert footage.coverage.end_s == pytest.approx(6)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_after_a_pause_outputs_keep_the_real_frames(numbered, tmp_path, suffix):
    pause = "-vf", "setpts='PTS+gte(T,1)*600/TB'", "-fps_mode", "passthrough", "-bf", 0
    ffmpeg("-i", numbered, *pause, "-c:v", "libx264", video := tmp_path / f"a.{suffix}")
    footage, _ = sampled(video)
    assert footage.coverage.end_s == pytest.approx(606, abs=0.01)
    result = result_for(video, tube(602, 604), duration_s=606)
    shown = read_all(render(result, tmp_path / "out.mp4"))
    assert [number_of(frame.rgb) for frame in shown] == [*range(50, 100)]


def test_a_skipped_track_is_named_and_can_be_picked(numbered, tmp_path):
    both = "-filter_complex", "[0]trim=start_frame=100,setpts=PTS-STARTPTS[b]", "-map", 0
    ffmpeg("-i", numbered, *both, "-map", "[b]", video := tmp_path / "a.mp4")
    footage, frames = sampled(video)
    assert (footage.track, frames[0][1]) == (1, 0) and "--track 2" in footage.warnings[0]
    footage, frames = sampled(video, track=2)
    assert (footage.track, frames[0][1], footage.warnings) == (2, 100, [])
    shown = read_all(render(result_for(video, tube(0, 1), track=2), tmp_path / "out.mp4"))
    assert number_of(shown[0].rgb) == 100
    with pytest.raises(ArtstvgError, match="no video track 3; it has 2"):
        sampled(video, track=3)


@pytest.mark.parametrize(("fps", "count"), [("all", FRAMES), ("5", 30), ("1/2", 3), (100, FRAMES)])
def test_the_sampling_can_be_set(numbered, fps, count):
    assert len(sampled(numbered, fps=parse_fps(fps))[1]) == count


@pytest.mark.parametrize("fps", ["0", "-1", "nan", "inf", "1/0", "many", ""])
def test_an_impossible_sampling_is_refused(fps):
    with pytest.raises(ArtstvgError, match="fps is all"):
        parse_fps(fps)


@pytest.mark.parametrize("muxer", ["mpjpeg", "mjpeg"])
def test_saved_mjpeg_is_read_with_a_warning_about_its_times(numbered, tmp_path, muxer):
    ffmpeg("-i", numbered, "-c:v", "mjpeg", "-q:v", 3, "-f", muxer, tmp_path / "a.mjpg")
    footage, frames = sampled(tmp_path / "a.mjpg")
    assert len(frames) == 20 and footage.coverage.damage is None
    assert "no timestamps" in footage.warnings[0]


def test_numbered_pictures_are_one_video_in_the_order_of_their_numbers(numbered, tmp_path):
    for number, frame in zip((8, 9, 10, 12), read_all(numbered, 1), strict=False):
        cv2.imwrite(str(tmp_path / f"img_{number}.JPG"), frame.rgb)
    (pattern,) = list_inputs([tmp_path]).videos
    assert list_inputs(sorted(tmp_path.iterdir())).videos == [pattern]
    assert sampled(pattern)[1] == [(second, second * RATE) for second in range(4)]
    shown = read_all(render(result_for(pattern, tube(1, 3)), tmp_path / "out.mp4"))
    assert [number_of(frame.rgb) for frame in shown] == [25, 50]
    (tmp_path / "img_10.JPG").write_bytes(b"")
    assert "img_10.JPG" in sampled(pattern)[0].coverage.damage


def test_a_numbered_picture_of_another_shape_is_not_stretched(tmp_path):
    for number, shape in enumerate([(60, 80), (60, 80), (120, 40)]):
        cv2.imwrite(str(tmp_path / f"{number}.png"), np.full((*shape, 3), 255, np.uint8))
    is_white = read_all(tmp_path / "%d.png")[2].rgb[..., 0] > 128
    assert (is_white.shape, is_white.any(0).sum(), is_white.any(1).sum()) == ((60, 80), 20, 60)


def test_the_first_sound_that_decodes_is_taken(numbered, tmp_path):
    tone, video = ("-f", "lavfi", "-i", "sine=d=6"), tmp_path / "a.mov"
    codecs = "-c:v", "copy", "-c:a:0", "alac", "-c:a:1", "aac"
    ffmpeg("-i", numbered, *tone, "-map", 0, "-map", 1, "-map", 1, *codecs, video)
    video.write_bytes(video.read_bytes().replace(b"alac", b"qqqq"))
    written = render(result_for(video, tube(1, 2)), tmp_path / "out.mp4")
    assert np.frombuffer(ffmpeg("-i", written, "-f", "s16le", "-"), np.int16).std() > 1000


def test_a_cut_has_a_high_scene_score_and_a_pan_does_not(bikes, tmp_path):
    ffmpeg("-i", bikes, "-frames:v", 1, still := tmp_path / "still.png")
    pan = "crop=200:200:n*8:0,vflip=enable='gte(n,40)'"
    ffmpeg("-loop", 1, "-i", still, "-t", 2, "-vf", pan, tmp_path / "a.mp4")
    scores = {frame.time_s: frame.scene_score for frame in read_all(tmp_path / "a.mp4", 1 / 0.4)}
    assert scores.pop(1.6) > 2 * max(scores.values())


@pytest.mark.parametrize("lacks", ["-fps_mode", "zscale", "libx264", None])
def test_an_ffmpeg_on_the_path_is_used_only_if_it_can_do_the_job(tmp_path, lacks):
    refusal = f'case "$*" in *{lacks}*) echo "[error] no {lacks}" >&2; exit 8;; esac'
    (fake := tmp_path / "ffmpeg").write_text(
        f'#!/bin/sh\n{refusal}\nexec {process.ffmpeg_path()} "$@"\n'
    )
    fake.chmod(0o755)
    ask = "from artstvg_cli.video.process import ffmpeg_path; print(ffmpeg_path())"
    told = subprocess.check_output([sys.executable, "-c", ask], env=os.environ | {"PATH": tmp_path})
    assert (told.decode().strip() == str(fake)) == (lacks is None)


def test_a_name_that_is_not_utf8_is_read(numbered, tmp_path):
    video = shutil.copy(numbered, tmp_path / os.fsdecode(b"caf\xe9.mp4"))
    assert probe(video).rate == Fraction(RATE) and len(read_all(video, 1)) == 6
