"""Each format, read back by something other than its writer."""

import csv
import re
import zipfile
from dataclasses import replace
from fractions import Fraction

import numpy as np
import opentimelineio as otio
import pytest
from helpers import assert_refused, ffmpeg, invoke, number_of, read_all, result_for, tube

from artstvg_cli.core.results import QueryResult, TimedBox, Tube
from artstvg_cli.outputs.exports.cuts import edits_of, to_edl
from artstvg_cli.outputs.exports.mot import labels
from artstvg_cli.outputs.exports.spans import Cutting
from artstvg_cli.outputs.exports.timecode import Timebase
from artstvg_cli.video import probe

NASTY = '=cmd|" <script>alert(1)</script> --> 100% a/b\n红色, & car'
MOVING = Tube(1, 2, 0.6, (TimedBox(1, (10, 20, 60, 120)), TimedBox(2, (110, 20, 160, 120))), True)


def export(video, folder, *options):
    result_for(video, tube(4, 4.52), MOVING, query=NASTY).save(folder / "r.json")
    done = invoke("export", "r.json", *options, cwd=folder)
    assert done.returncode == 0, done.stderr
    return [folder / line for line in done.stdout.splitlines()]


def test_csv_is_ranked_and_holds_no_formula(numbered, tmp_path):
    with export(numbered, tmp_path)[0].open(encoding="utf-8-sig", newline="") as file:
        best, second = csv.DictReader(file)
    assert (best["query"], best["video"], best["start"]) == ("'" + NASTY, numbered.name, "4.0")
    assert [second[name] for name in ("score", "x1", "y2")] == ["0.6", "60.0", "120.0"]
    assert (best["duration"], second["duration"]) == ("0.52", "1.0")


def test_webvtt_keeps_its_text_and_times(numbered, tmp_path):
    srt = ffmpeg("-i", export(numbered, tmp_path, "-o", "a.vtt")[0], "-f", "srt", "-").decode()
    assert "00:00:01,000 --> 00:00:02,000" in srt and "00:00:04,000 --> 00:00:04,520" in srt
    assert srt.count(NASTY.replace("\n", " ")) == 2


def test_mot_counts_the_frames_that_the_file_really_has(numbered, tmp_path):
    varied = tmp_path / "varied.mp4"
    ffmpeg("-i", numbered, "-vf", "select='gte(n,25)+not(mod(n,5))'", "-fps_mode", "vfr", varied)
    (path,) = export(varied, tmp_path, "-f", "mot")
    table, frames = np.loadtxt(path, delimiter=","), read_all(varied)
    shown = [number_of(frames[int(row) - 1].rgb) for row in table[:, 0]]
    assert shown == [*range(25, 50), *range(100, 113)]
    assert table[5, 1:].tolist() == [1, 30, 20, 50, 100, 0.6, 1, 1] and table[-1, 1] == 2
    with zipfile.ZipFile(export(varied, tmp_path, "-f", "cvat")[0]) as archive:
        assert archive.read("gt/gt.txt") == path.read_bytes()
        assert len(archive.read("gt/labels.txt").splitlines()) == 1


@pytest.mark.parametrize("kind", ["otio", "edl"])
@pytest.mark.parametrize(
    ("rate", "timecode", "frames"),
    [(25, None, [(25, 25), (100, 13)]), (30000 / 1001, "01:03:00;02", [(30, 30), (120, 16)])],
)
def test_cut_lists_are_frame_exact(numbered, tmp_path, kind, rate, timecode, frames):
    video = tmp_path / "my clip.mov"
    ffmpeg("-i", numbered, "-r", rate, *(["-timecode", timecode] if timecode else []), video)
    (path,) = export(video, tmp_path, "-f", kind)
    timeline = otio.adapters.read_from_file(str(path), **{"rate": rate} if kind == "edl" else {})
    first = otio.opentime.from_timecode(timecode, rate).value if timecode else 0
    ranges = [clip.source_range for clip in timeline.find_clips()]
    assert [(r.start_time.value - first, r.duration.value) for r in ranges] == frames
    assert timeline.duration().value == sum(count for _, count in frames)


def test_each_hit_becomes_a_clip_with_a_safe_name(numbered, tmp_path):
    clips = export(numbered, tmp_path, "-f", "clips", "-o", "clips")
    assert clips == sorted((tmp_path / "clips").iterdir())
    assert clips[0].name == "r-00.00.01-cmd-script-alert-1-script-100-a-b-红色-car-hit2.mp4"
    numbers = [[number_of(frame.rgb) for frame in read_all(clip)] for clip in clips]
    assert numbers == [[*range(25, 50)], [*range(100, 113)]]


def test_a_folder_of_results_goes_on_past_a_missing_video(numbered, tmp_path):
    result_for(tmp_path / "gone.mp4", tube(1, 2)).save(tmp_path / "a.json")
    replace(result_for(numbered, tube(1, 2)), status="partial").save(tmp_path / "b.json")
    done = invoke("export", tmp_path, "-f", "edl", "-o", tmp_path / "lists")
    assert done.returncode == 3 and "gone.mp4" in done.stderr and "partial" in done.stderr
    assert [path.name for path in (tmp_path / "lists").iterdir()] == ["b.edl"]
    assert invoke("export", tmp_path).returncode == 0
    assert len((tmp_path / "hits.csv").read_text().splitlines()) == 3
    itself = invoke("export", tmp_path / "a.json", "-f", "csv", "-o", tmp_path / "a.json")
    assert_refused(itself, 1, "another name")


@pytest.mark.parametrize(
    ("rate", "base", "label"),
    [("25/2", 25, "01:00:00:00"), (15, 30, "01:00:00:00"), (7, 30, "01:00:00:00"),
     (100, 50, "01:00:00:00"), ("24000/1001", 23.976, "00:59:56:10")],
)  # fmt: skip
def test_an_edl_is_on_a_legal_timebase_and_right_after_an_hour(numbered, rate, base, label):
    info = replace(probe(numbered), rate=Fraction(rate))
    edits = edits_of([(result_for(numbered, tube(3600, 3602), duration_s=4000), info)], Cutting())
    (edl,) = to_edl(edits, Timebase.of(info), "hour")
    assert f" C        {label} " in edl and f"TIMEBASE: {base} FPS" in edl


@pytest.mark.parametrize("rate", [Fraction(30000, 1001), Fraction(60000, 1001)])
def test_drop_frame_labels_are_those_of_opentimelineio(rate):
    base = Timebase(rate, drops=True)
    for frame in [*range(1790, 1810), *range(17970, 17990), *range(0, 2_000_000, 9973)]:
        label = otio.opentime.to_timecode(
            otio.opentime.RationalTime(frame, float(rate)), float(rate), True
        )
        assert (base.label(frame), base.frame(label)) == (label, frame)


@pytest.mark.parametrize("kind", ["otio", "edl"])
def test_cut_lists_have_the_sound_and_keep_drop_frame(numbered, tmp_path, kind):
    tone, ntsc = ("-f", "lavfi", "-i", "sine=d=6", "-ac", 2), ("-r", "30000/1001")
    ffmpeg("-i", numbered, *tone, *ntsc, "-timecode", "00:00:59;00", tmp_path / "a.mov")
    (path,) = export(tmp_path / "a.mov", tmp_path, "-f", kind)
    timeline = otio.adapters.read_from_file(
        str(path), **{"rate": 30000 / 1001} if kind == "edl" else {}
    )
    seen, heard = timeline.video_tracks()[0], timeline.audio_tracks()[0]
    assert [clip.source_range for clip in heard] == [clip.source_range for clip in seen]
    assert kind == "otio" or all(x in path.read_text() for x in ("FCM: DROP", " 00:01:00;02 "))


@pytest.mark.parametrize("kind", ["csv", "vtt", "otio", "edl", "mot", "cvat", "clips"])
def test_every_format_says_which_hits_are_not_verified(numbered, tmp_path, kind):
    def said(is_verified):
        (folder := tmp_path / str(is_verified)).mkdir()
        result_for(numbered, tube(4, 5), tube(1, 2, verified=is_verified)).save(folder / "r.json")
        assert invoke("export", folder, "-f", kind, "-o", f"{folder}/out/").returncode == 0
        paths = sorted((folder / "out").iterdir())
        if kind == "cvat":
            with zipfile.ZipFile(paths[0]) as archive:
                return "".join(archive.read(name).decode() for name in archive.namelist())
        return "".join(path.name if kind == "clips" else path.read_text() for path in paths)

    mark = {"csv": ",false", "clips": "unverified-hit2", "mot": "verified: 1\n"}.get(kind)
    assert (mark or "not verified") in said(False)
    assert not re.search("false|verified(?!,duration\n)", said(True))


def test_no_box_is_given_while_the_target_is_out_of_sight(numbered, tmp_path):
    hidden = replace(MOVING, gaps=((1.2, 1.8),))
    result_for(numbered, hidden).save(tmp_path / "r.json")
    for command in ["render"], ["export", "-f", "mot"], ["export"]:
        assert invoke(*command, tmp_path / "r.json").returncode == 0
    seen = [*range(25, 31), *range(45, 50)]
    assert (np.loadtxt(tmp_path / "r.txt", delimiter=",")[:, 0] - 1).tolist() == seen
    frames = read_all(tmp_path / "r.mp4")
    assert [25 + n for n, f in enumerate(frames) if f.rgb[120, :, 0].max() > 200] == seen
    (row,) = csv.DictReader((tmp_path / "r.csv").read_text("utf-8-sig").splitlines())
    assert row["x1"] in ("30.0", "90.0")


def test_an_edl_of_over_999_cuts_comes_in_parts(numbered, tmp_path):
    tubes = (tube(n / 250, n / 250 + 0.04) for n in range(1001))
    result_for(numbered, *tubes).save(tmp_path / "r.json")
    names = invoke("export", "r.json", "-o", "cuts.edl", cwd=tmp_path).stdout.split()
    assert names == ["cuts.edl", "cuts-part2.edl"]
    lists = (otio.adapters.read_from_file(str(tmp_path / name), rate=25) for name in names)
    assert [len(list(one.find_clips())) for one in lists] == [999, 2]
    assert re.findall(r"^\d+", (tmp_path / names[1]).read_text(), re.MULTILINE) == ["001", "002"]


def test_cvat_labels_are_short_and_no_two_alike(numbered):
    queries = "a car", "a car", " a  car ", "a car (2)", "x" * 70 + "1", "x" * 70 + "2"
    answers = tuple(QueryResult(query, (), None) for query in queries)
    named = labels(replace(result_for(numbered), results=answers))
    assert named[0] == "a car" and len(set(named)) == 6 and max(map(len, named)) == 64
