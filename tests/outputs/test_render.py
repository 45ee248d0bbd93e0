import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import (
    FRAMES,
    RATE,
    assert_refused,
    ffmpeg,
    invoke,
    number_of,
    read_all,
    result_for,
    run,
    tube,
)

from artstvg_cli import ArtstvgError, render
from artstvg_cli.core.files import sha256
from artstvg_cli.core.text import clock
from artstvg_cli.outputs.drawing import Mark, annotate, caption
from artstvg_cli.video import probe

BEEP = ["-f", "lavfi", "-i", "aevalsrc='sin(3000*t)*between(t,4.4,4.8)':d=6"]


def is_marked(pixel):
    return pixel[0] > 200 and pixel[2] < 90


@pytest.mark.parametrize(("suffix", "codec"), [("mp4", "aac"), ("ts", "mp2"), ("mov", "pcm_mulaw")])
@pytest.mark.parametrize("early", [[tube(1, 1.5), tube(1.2, 2)], []])
def test_the_spans_come_out_frame_exact_with_their_sound(numbered, tmp_path, suffix, codec, early):
    source, out = tmp_path / f"source.{suffix}", tmp_path / "out.mp4"
    ffmpeg("-i", numbered, *BEEP, "-c:v", "copy", "-c:a", codec, source)
    render(result_for(source, tube(4, 5), *early), out)

    frames = read_all(out)
    assert [number_of(frame.rgb) for frame in frames] == [
        *range(25, 50 if early else 0),
        *range(100, 125),
    ]
    assert probe(out).rate == RATE
    assert all(is_marked(f.rgb[200, 150]) and not is_marked(f.rgb[150, 150]) for f in frames)
    sound = np.frombuffer(
        ffmpeg("-i", out, "-f", "s16le", "-ac", "1", "-ar", "8000", "-"), np.int16
    )
    loud_s = np.flatnonzero(np.abs(sound) > 8000) / 8000
    assert (loud_s[0], loud_s[-1]) == pytest.approx(np.add((0.4, 0.8), bool(early)), abs=0.04)


def test_the_file_is_one_that_browsers_play(numbered, tmp_path):
    source, out = tmp_path / "odd.mkv", tmp_path / "out.mp4"
    ffmpeg("-i", numbered, *BEEP, "-vf", "scale=321:241,setsar=1", "-pix_fmt", "yuv444p", source)
    result = result_for(source, tube(1, 2))
    object.__setattr__(result.video, "width", 321)
    object.__setattr__(result.video, "height", 241)
    data = render(result, out).read_bytes()
    assert data.index(b"moov") < data.index(b"mdat") and b"mp4a" in data
    assert data[data.index(b"avcC") + 5] == 100  # the High profile: 8-bit 4:2:0
    assert (probe(out).width, probe(out).height) == (322, 242)


def test_full_covers_everything_and_marks_only_the_span(numbered, tmp_path):
    frames = read_all(render(result_for(numbered, tube(1, 2)), tmp_path / "out.mp4", full=True))
    assert [number_of(frame.rgb) for frame in frames] == list(range(FRAMES))
    assert [n for n, f in enumerate(frames) if is_marked(f.rgb[200, 150])] == list(range(25, 50))


@pytest.mark.parametrize("query", ["it's 100%{pts}: \\ [a];b", "红色的车", "word " * 200])
def test_any_text_can_be_a_caption(numbered, tmp_path, query):
    out = render(result_for(numbered, tube(1, 1.1), query=query), tmp_path / "out.mp4")
    assert (read_all(out)[0].rgb[84:98, 104:150].max(-1) < 70).any()  # black letters


@pytest.mark.parametrize("letters", ["红车", "あア", "한글", "Жщ", "λξ", "אש", "سع"])
def test_other_scripts_get_their_own_letters(letters):
    blank, box = np.zeros((480, 640, 3), np.uint8), np.array([100.0, 100, 200, 200])
    drawn = {
        annotate(blank, "00:00:00.0", [Mark(0, text, "1.00", box)]).tobytes()
        for text in (*letters, "?")
    }
    assert len(drawn) == 3


@pytest.mark.parametrize("size_px", [(320, 240), (360, 640), (1920, 1080)])
@pytest.mark.parametrize("query", ["a man in a red jacket carries a box " * 5, "红色的车" * 20])
def test_a_long_caption_is_shown_whole_and_within_the_picture(query, size_px):
    room_px = size_px[0], round(0.4 * size_px[1])
    lines, _ = caption(query, "0.90", max(11, round(min(size_px) / 26)), room_px)
    assert "".join("".join(lines).split()) == "".join(query.split()) + "0.90"
    blank, box = np.full((*size_px[::-1], 3), 99, np.uint8), np.array([0.0, 200, 9, 209])
    picture = annotate(blank, "00:00:00.0", [Mark(0, query, "0.90", box)])
    assert (picture[:, -1] == 99).all() and is_marked(picture[190, 0])


def test_nothing_found_writes_nothing(numbered, tmp_path):
    assert render(result_for(numbered), tmp_path / "out.mp4") is None
    assert not list(tmp_path.iterdir())


def test_the_source_is_never_overwritten(numbered, tmp_path):
    source = shutil.copy(numbered, tmp_path / "source.mp4")
    with pytest.raises(ArtstvgError, match="source video"):
        render(result_for(source, tube(1, 2)), source)
    assert source.read_bytes() == numbered.read_bytes()


def test_a_video_shorter_than_its_result_leaves_no_file(numbered, tmp_path):
    ffmpeg("-i", numbered, "-t", "2", tmp_path / "short.mp4")
    with pytest.raises(ArtstvgError, match="ends before"):
        render(result_for(tmp_path / "short.mp4", tube(1, 6)), tmp_path / "out.mp4")
    assert [path.name for path in tmp_path.iterdir()] == ["short.mp4"]


def test_the_command_takes_the_newest_result_and_loads_no_torch(numbered, tmp_path):
    folder = tmp_path / "artstvg-out"
    assert_refused(run("render", cwd=tmp_path), 1, "artstvg-out")
    folder.mkdir()
    result_for(numbered, tube(0, 1)).save(folder / "z.json")
    (folder / "a.b.mp4").write_text("taken")
    result_for(numbered, tube(2, 3)).save(folder / "a.b.json")
    done = run("render", cwd=tmp_path, PYTHONPROFILEIMPORTTIME="1")
    assert "a.b-2.mp4" in done.stdout and "torch" not in done.stderr
    assert number_of(read_all(folder / "a.b-2.mp4")[0].rgb) == 50
    assert (folder / "a.b.mp4").read_text() == "taken"


def test_another_video_is_noticed_and_a_moved_one_is_taken(numbered, tmp_path):
    result = result_for(tmp_path / "was_here.mp4", tube(1, 2))
    replace(result, video=replace(result.video, sha256=sha256(numbered))).save(tmp_path / "r.json")
    assert_refused(invoke("render", tmp_path / "r.json"), 1, "was_here.mp4", "--video")
    ffmpeg("-i", numbered, "-vf", "hflip", tmp_path / "was_here.mp4")
    assert_refused(invoke("render", tmp_path / "r.json"), 1, "another video")
    assert invoke("render", tmp_path / "r.json", "--video", numbered).returncode == 0
    assert number_of(read_all(tmp_path / "r.mp4")[0].rgb) == 25


def test_clock_carries_when_it_rounds():
    assert [clock(s) for s in (0, 59.96, 3725.24)] == ["00:00:00.0", "00:01:00.0", "01:02:05.2"]
