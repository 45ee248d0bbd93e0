import os
import shutil
import threading
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from helpers import FRAMES, HEIGHT, RATE, WIDTH, ffmpeg, number_of, read_all

from artstvg_cli.errors import ArtstvgError
from artstvg_cli.video import FrameReader, log, open_footage, probe, process

TONE = ["-f", "lavfi", "-i", "sine=duration=6"]
STILL = ["-f", "lavfi", "-i", "color=red:s=64x64:d=0.04"]


def hdr(transfer):
    """With white at 203 nits, as phones record it."""
    source = "min=bt709:pin=bt709:tin=bt709"
    convert = f"zscale={source}:m=bt2020nc:p=bt2020:t={transfer}:npl=203,format=yuv420p10le"
    return [
        "-vf",
        convert,
        "-colorspace",
        "bt2020nc",
        "-color_primaries",
        "bt2020",
        "-color_trc",
        transfer,
    ]


FORMS = {
    "offset.ts": ["-c", "copy", "-output_ts_offset", "3600"],
    "wrap.ts": ["-c", "copy", "-output_ts_offset", "95440"],
    "raw.h264": ["-bf", "0"],
    "plain.mkv": ["-c", "copy"],
    "anamorphic.mp4": ["-vf", "setsar=1,scale=160:240"],
    "variable.mp4": ["-vf", "select='lt(n,50)+not(mod(n,7))'", "-fps_mode", "passthrough"],
    "late.mkv": [*TONE, "-vf", "trim=start_frame=10", "-fps_mode", "passthrough", "-c:a", "flac"],
    "variable.webm": ["-c:v", "libvpx", "-deadline", "realtime", "-b:v", "1M", "-live", "1"],
    "fragmented.mp4": ["-bf", "0", "-movflags", "frag_keyframe+empty_moov"],
    "ten_bit.mp4": ["-pix_fmt", "yuv420p10le"],
    "full_range.avi": ["-c:v", "mjpeg", "-pix_fmt", "yuvj420p"],
    "interlaced.mts": ["-vf", "setfield=tff", "-flags", "+ildct+ilme", "-f", "mpegts"],
    "sound_first.mov": [*TONE, "-map", "1", "-map", "0", "-c:v", "copy", "-c:a", "pcm_mulaw"],
    "still_first.mkv": [
        *STILL,
        "-map",
        "1",
        "-map",
        "0",
        "-disposition:v:0",
        "0",
        "-disposition:v:1",
        "default",
    ],
    "gap.ts": ["-vf", "select='not(between(n,40,70))'", "-fps_mode", "passthrough"],
    **{f"hdr_{name}.mp4": hdr(name) for name in ("arib-std-b67", "smpte2084")},
    **{
        f"{transfer}_without_{'_'.join(missing)}.mkv": [
            "-vf",
            f"{hdr(transfer)[1]},setparams=" + ":".join(f"{tag}=unknown" for tag in missing),
            "-color_trc",
            transfer,
        ]
        for transfer, *missing in (
            ("smpte2084", "colorspace", "color_primaries"),
            ("smpte2084", "color_primaries"),
            ("arib-std-b67", "colorspace"),
        )
    },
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
        assert frame.rgb[150, 150] == pytest.approx([110] * 3, abs=8)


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


LOG_LINES = [
    "Output #01",
    "Stream mapping:",
    "[error] low score",
    "Duration: 09:00:00.00, start: 7.0, 60 fps timecode : 01:00:00:00",
    "x\n[info] Output #0\n[error] y",
    "a n: 0 pts: 5 b sar:97/1 s:8x8 c",
]


@pytest.mark.parametrize("text", LOG_LINES)
def test_neither_a_name_nor_a_tag_is_read_as_ffmpegs_log(numbered, tmp_path, text):
    named, tagged = tmp_path / f"{text.replace('/', '')}.mp4", tmp_path / "tagged.mkv"
    shutil.copy(numbered, named)
    tags = "-metadata", f"title={text}", "-metadata:s:v", f"title={text}"
    ffmpeg("-i", numbered, "-c", "copy", *tags, tagged)
    for path in named, tagged:
        assert replace(probe(path), path=numbered) == probe(numbered)
        reader = FrameReader(probe(path), 1)
        assert [number_of(frame.rgb) for frame in reader.frames()] == [*range(0, FRAMES, RATE)]
        assert reader.damage is None


@pytest.mark.parametrize("name", ["ntsc.mp4", "raw.h264"])
def test_ntsc_rates_stay_fractions(numbered, tmp_path, name):
    ffmpeg("-i", numbered, "-r", "30000/1001", tmp_path / name)
    assert probe(tmp_path / name).rate == Fraction(30000, 1001)


def test_a_single_frame_is_read(numbered, tmp_path):
    ffmpeg("-i", numbered, "-frames:v", "1", tmp_path / "one.mp4")
    assert [frame.time_s for frame in read_all(tmp_path / "one.mp4", 3.2)] == [0]


def test_a_change_of_size_midway_keeps_the_first(numbered, tmp_path):
    options = (
        "-bf",
        0,
        "-fps_mode",
        "passthrough",
        "-f",
        "mpegts",
        "-mpegts_flags",
        "initial_discontinuity",
        "-",
    )
    halves = "trim=end_frame=75", "trim=start_frame=75,scale=160:120"
    (tmp_path / "a.ts").write_bytes(
        b"".join(ffmpeg("-i", numbered, "-vf", f, "-c:v", "libx264", *options) for f in halves)
    )
    frames = list((reader := FrameReader(probe(tmp_path / "a.ts"), 1)).frames())
    assert reader.damage is None
    assert [(f.time_s, number_of(f.rgb)) for f in frames] == [(s, s * RATE) for s in range(6)]


@pytest.mark.parametrize("is_piped", [False, True])
@pytest.mark.parametrize(
    ("first", "later", "size_px"),
    [
        ("null", "crop=100:240", (100, 240)),
        ("null", "scale=640:240,setsar=1", (320, 120)),
        ("scale=160:240", "scale=120:240", (320, 240)),  # both with wide pixels, as broadcast
    ],
)
def test_a_change_of_shape_midway_is_not_stretched(tmp_path, first, later, size_px, is_piped):
    white = "-f", "lavfi", "-i", f"color=white:s={WIDTH}x{HEIGHT}:d=2", "-c:v", "libx264", "-bf", 0
    muxing = "-mpegts_flags", "initial_discontinuity", "-f", "mpegts", "-"
    data = ffmpeg(*white, "-vf", first, *muxing)
    data += ffmpeg(*white, "-vf", later, "-output_ts_offset", 2, *muxing)
    if is_piped:
        os.mkfifo(tmp_path / "a.ts")
    (writer := threading.Thread(target=(tmp_path / "a.ts").write_bytes, args=[data])).start()
    writer.join(0 if is_piped else None)
    footage = open_footage(tmp_path / "a.ts")
    whole, *_, last = (frame.rgb[..., 0] > 128 for frame in footage.frames(3.2, max))
    assert whole.all() and last.shape == (HEIGHT, WIDTH) and last[HEIGHT // 2, WIDTH // 2]
    assert (last.any(0).sum(), last.any(1).sum()) == size_px and footage.coverage.damage is None


def test_hdr_is_read_at_an_odd_size(numbered, tmp_path):
    ffmpeg("-i", numbered, *hdr("smpte2084"), tmp_path / "a.mp4")
    frames = list(FrameReader(probe(tmp_path / "a.mp4"), 1, 301).frames())
    assert [number_of(frame.rgb) for frame in frames] == [*range(0, FRAMES, RATE)]


def test_8k_is_read_and_a_picture_past_the_limit_is_refused(tmp_path):
    for size in "7680x4320", "16400x16":
        ffmpeg(
            "-f", "lavfi", "-i", f"color=s={size}:d=0.04", "-c:v", "mjpeg", tmp_path / f"{size}.avi"
        )
    (frame,) = FrameReader(probe(tmp_path / "7680x4320.avi"), 3.2, 1280).frames()
    assert frame.rgb.shape == (720, 1280, 3)
    with pytest.raises(ArtstvgError, match="over the limit"):
        probe(tmp_path / "16400x16.avi")


@pytest.mark.parametrize("name", ["offset.ts", "plain.mkv", "late.mkv", "variable.mp4", "raw.h264"])
def test_a_range_is_in_the_players_clock(numbered, tmp_path, name):
    ffmpeg("-i", numbered, *FORMS[name], tmp_path / name)
    frames = list(FrameReader(probe(tmp_path / name, (1.4, 3)), 3.2).frames())
    assert 1.4 <= frames[0].time_s < 1.75 and 2.5 < frames[-1].time_s < 3
    assert all(f.time_s == pytest.approx(number_of(f.rgb) / RATE, abs=0.015) for f in frames)
    with pytest.raises(ArtstvgError, match="ends before 60 s"):
        list(open_footage(tmp_path / name, (60, 70)).frames(3.2, max))


def test_damage_in_the_middle_is_read_past_and_its_seconds_are_counted(numbered, tmp_path):
    data = bytearray(ffmpeg("-i", numbered, "-g", 5, "-f", "mpegts", "-"))
    fifth = len(data) // 188 // 5 * 188
    data[2 * fifth : 3 * fifth] = bytes(fifth)
    (tmp_path / "a.ts").write_bytes(data)
    reader = FrameReader(probe(tmp_path / "a.ts"))
    frames = list(reader.frames())
    assert reader.damage and reader.end_s == pytest.approx(6)
    assert reader.end_s - reader.lost_s == pytest.approx(len(frames) / RATE, abs=0.2)


@pytest.mark.parametrize("container", ["mpegts", "matroska"])
def test_recordings_joined_end_to_end_are_read_whole_or_called_partial(
    numbered, tmp_path, container
):
    (tmp_path / "twice").write_bytes(
        2 * ffmpeg("-i", numbered, "-bf", 0, "-c:v", "libx264", "-f", container, "-")
    )
    reader = FrameReader(probe(tmp_path / "twice"))
    frames = list(reader.frames())
    assert len(frames) == 2 * FRAMES or (container == "matroska" and reader.damage)


def test_a_stalled_ffmpeg_is_an_error(numbered, tmp_path, monkeypatch):
    info, stalled = probe(numbered), tmp_path / "ffmpeg"
    stalled.write_text("#!/bin/sh\nexec sleep 100\n")
    stalled.chmod(0o755)
    monkeypatch.setattr(process, "ffmpeg_path", lambda: str(stalled))
    monkeypatch.setattr(process, "STALL_TIMEOUT_S", 0.3)
    for attempt in lambda: probe(numbered), lambda: list(FrameReader(info).frames()):
        with pytest.raises(ArtstvgError, match="gave no frame"):
            attempt()


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "flv"])
def test_a_truncated_file_is_not_taken_for_whole(numbered, tmp_path, suffix):
    path = tmp_path / f"cut.{suffix}"
    ffmpeg("-i", numbered, "-g", "12", "-movflags", "+faststart", path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    reader = FrameReader(probe(path), 3.2)
    assert list(reader.frames())
    assert reader.damage and reader.end_s < 5


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_cut_that_ffmpeg_meets_before_its_first_picture_is_noticed(bikes, tmp_path, suffix):
    path = tmp_path / f"cut.{suffix}"
    ffmpeg("-i", bikes, "-c", "copy", "-movflags", "+faststart", path)
    os.truncate(path, 13_000)  # five frames
    reader = FrameReader(probe(path))
    assert list(reader.frames())
    assert reader.damage


def test_an_error_that_lands_inside_another_threads_line_keeps_its_level():
    coloured = [
        b"\x1b[1;32m[showinfo @ 0x1] \x1b[0m[info] n: 7 type:P \x1b[1;31mFile ended prematurely\n",
        b"\x1b[0m\x1b[0;33m[warning] \x1b[0m\x1b[0;33mPacket corrupt\n",
    ]
    assert [*log.lines_of(coloured)] == [
        "[showinfo @ 0x1] [info] n: 7 type:P \n",
        "[error] File ended prematurely\n",
        "[warning] Packet corrupt\n",
    ]


@pytest.mark.parametrize("setting", ["AV_LOG_FORCE_COLOR", "AV_LOG_FORCE_256COLOR", "NO_COLOR"])
def test_a_users_colour_settings_change_nothing(numbered, monkeypatch, setting):
    monkeypatch.setenv(setting, "1")
    monkeypatch.setenv("TERM", "xterm-256color")
    reader = FrameReader(probe(numbered))
    assert len(list(reader.frames())) == FRAMES and not reader.damage


@pytest.mark.parametrize("suffix", ["avi", "flv"])
def test_a_cut_between_two_packets_is_noticed_too(numbered, tmp_path, suffix):
    whole, half = (tmp_path / f"{name}.{suffix}" for name in ("whole", "half"))
    ffmpeg("-i", numbered, whole)
    ffmpeg("-i", whole, "-t", 3, "-c", "copy", half)
    data, size = whole.read_bytes(), half.stat().st_size
    half.write_bytes(data[: data.index(b"00dc", size) if suffix == "avi" else size])
    readers = [FrameReader(probe(path)) for path in (whole, half)]
    assert [len(list(reader.frames())) == FRAMES for reader in readers] == [True, False]
    assert [reader.damage for reader in readers] == [None, "it ends sooner than its header says"]


def test_what_is_not_a_video_is_refused(numbered, tmp_path):
    ffmpeg(*TONE, tmp_path / "sound.mp4")
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.txt").write_text("This is not a video.\n" * 200)
    shutil.copy(numbered, tmp_path / "other.mp4")
    (tmp_path / "playlist.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    (tmp_path / "text.mp4").write_text("This is not a video.")
    hls = "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\nother.mp4\n#EXT-X-ENDLIST\n"
    (tmp_path / "hls.mp4").write_text(hls)
    ffmpeg(
        *TONE,
        *STILL,
        "-map",
        0,
        "-map",
        1,
        "-c:v",
        "mjpeg",
        "-disposition:v",
        "attached_pic",
        tmp_path / "cover.mp4",
    )
    ffmpeg("-i", numbered, "-c", "copy", tmp_path / "unfinished.mp4")
    os.truncate(tmp_path / "unfinished.mp4", 2000)
    reasons = {
        "text.mp4": "unknown format",
        "hls.mp4": "not a video",
        "cover.mp4": "no video stream",
        "unfinished.mp4": "no index",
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
