import shutil
import threading
from fractions import Fraction

import numpy as np
import pytest
from helpers import FRAMES, HEIGHT, RATE, WIDTH, ffmpeg, number_of, read_all

from artstvg_cli.errors import ArtstvgError
from artstvg_cli.video import FrameReader, probe

TONE = ["-f", "lavfi", "-i", "sine=duration=6"]
FORMS = {
    "offset.ts": ["-c", "copy", "-output_ts_offset", "3600"],
    "wrap.ts": ["-c", "copy", "-output_ts_offset", "95440"],
    "raw.h264": ["-bf", "0"],
    "plain.mkv": ["-c", "copy"],
    "anamorphic.mp4": ["-vf", "setsar=1,scale=160:240"],
    "variable.mp4": ["-vf", "select='lt(n,50)+not(mod(n,7))'", "-fps_mode", "passthrough"],
    "late.mkv": [*TONE, "-vf", "trim=start_frame=10", "-fps_mode", "passthrough", "-c:a", "flac"],
    "late.ts": [*TONE, "-vf", "trim=start_frame=25", "-fps_mode", "passthrough"],
}


def test_sampling_takes_the_first_frame_of_each_interval(numbered):
    reader = FrameReader(probe(numbered), 3.2)
    frames = list(reader.frames())
    assert [number_of(f.rgb) for f in frames] == [int(np.ceil(k * RATE / 3.2)) for k in range(20)]
    assert (reader.end_s, reader.damage) == (pytest.approx(FRAMES / RATE), None)


@pytest.mark.parametrize("name", FORMS)
def test_times_and_shape_are_a_players(numbered, tmp_path, name):
    ffmpeg("-i", numbered, *FORMS[name], tmp_path / name)
    reader = FrameReader(probe(tmp_path / name), 3.2)
    frames = list(reader.frames())
    assert len(frames) > 12 and reader.damage is None
    for frame in frames:
        assert frame.rgb.shape == (HEIGHT, WIDTH, 3)
        assert frame.time_s == pytest.approx(number_of(frame.rgb) / RATE, abs=0.015)


def test_a_rotated_video_is_read_upright(numbered, tmp_path):
    turned, tagged = tmp_path / "turned.mp4", tmp_path / "tagged.mp4"
    ffmpeg("-i", numbered, "-vf", "transpose=clock", turned)
    if b"-display_rotation" in ffmpeg("-h", "full"):
        ffmpeg("-display_rotation", "90", "-i", turned, "-c", "copy", tagged)
    else:
        ffmpeg("-i", turned, "-c", "copy", "-metadata:s:v:0", "rotate=90", tagged)
    assert (probe(tagged).width, probe(tagged).height) == (WIDTH, HEIGHT)
    assert [number_of(frame.rgb) for frame in read_all(tagged, 1)] == list(range(0, FRAMES, RATE))


@pytest.mark.parametrize("name", ["-dash.mp4", "cam1:12.30.mp4", "café 视频 [1], it's 100%d.mp4"])
def test_names_stay_names(numbered, tmp_path, monkeypatch, name):
    shutil.copy(numbered, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert len(read_all((tmp_path / name).relative_to(tmp_path), 1)) == 6


def test_ntsc_rates_stay_fractions(numbered, tmp_path):
    ffmpeg("-i", numbered, "-r", "30000/1001", tmp_path / "ntsc.mp4")
    assert probe(tmp_path / "ntsc.mp4").rate == Fraction(30000, 1001)


def test_a_single_frame_is_read(numbered, tmp_path):
    ffmpeg("-i", numbered, "-frames:v", "1", tmp_path / "one.mp4")
    assert [frame.time_s for frame in read_all(tmp_path / "one.mp4", 3.2)] == [0]


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_truncated_file_is_not_taken_for_whole(numbered, tmp_path, suffix):
    path = tmp_path / f"cut.{suffix}"
    ffmpeg("-i", numbered, "-g", "12", "-movflags", "+faststart", path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    reader = FrameReader(probe(path), 3.2)
    assert list(reader.frames())
    assert reader.damage and reader.end_s < 5


def test_what_is_not_a_video_is_refused(numbered, tmp_path):
    ffmpeg(*TONE, tmp_path / "sound.mp4")
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.txt").write_text("This is not a video.\n" * 200)
    shutil.copy(numbered, tmp_path / "other.mp4")
    (tmp_path / "playlist.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    reasons = {
        "sound.mp4": "no video stream",
        "empty.mp4": "empty",
        "notes.txt": "not a video",
        "playlist.mp4": "not a video",
        "missing.mp4": "no such file",
    }
    for name, reason in reasons.items():
        with pytest.raises(ArtstvgError, match=f"{name}: .*{reason}"):
            probe(tmp_path / name)


def test_stopping_early_ends_the_threads(numbered):
    before = threading.active_count()
    frames = FrameReader(probe(numbered)).frames()
    next(frames)
    frames.close()
    assert threading.active_count() == before
