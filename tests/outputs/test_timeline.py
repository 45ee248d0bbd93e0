"""Several cameras' hits in order of time of day, and as a COCO data set."""

import csv
import json
import runpy
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import opentimelineio as otio
import pytest
import supervision as sv
from helpers import assert_refused, ffmpeg, invoke, number_of, read_all, result_for, tube

from artstvg_cli.core.results import Other, TimedBox, Tube
from artstvg_cli.outputs import joined
from artstvg_cli.outputs.timeline import in_order_of_time
from artstvg_cli.video import probe

IN_TURN = [("door", 1), ("yard", 1), ("door", 4), ("shed", 0)]
MOVING = Tube(1, 2, 0.6, (TimedBox(1, (10, 20, 60, 120)), TimedBox(1.6, (70, 20, 120, 120))), True)


def timed(result, began):
    return replace(result, video=replace(result.video, recorded_at=began))


@pytest.fixture
def out(numbered, tmp_path):
    """The yard's clock is two seconds ahead of the door's, and it has sound. The shed has none."""
    (out := tmp_path / "out").mkdir()
    ffmpeg("-i", numbered, "-c", "copy", tmp_path / "door.mp4")
    ffmpeg("-i", numbered, "-f", "lavfi", "-i", "sine", "-t", 6, tmp_path / "yard.mp4")
    ffmpeg("-i", numbered, "-vf", "scale=120:120,setsar=1", "-r", 10, tmp_path / "shed.ts")
    door = result_for(tmp_path / "door.mp4", tube(4, 4.4), tube(1, 1.4, score=0.5))
    timed(door, "2024-03-01T12:00:00").save(out / "door.json")
    yard = result_for(tmp_path / "yard.mp4", tube(1, 1.4, score=0.6))
    timed(yard, "2024-03-01T12:00:02").save(out / "yard.json")
    shed = result_for(tmp_path / "shed.ts", tube(0, 0.4, (30, 60, 90, 100)))
    replace(shed, video=replace(shed.video, width=120, height=120)).save(out / "a-shed.json")
    return out


def test_one_mp4_goes_from_camera_to_camera_with_names_boxes_and_sound(out, tmp_path, monkeypatch):
    drawn, annotate = [], joined.annotate
    monkeypatch.setattr(joined, "annotate", lambda *x: drawn.append(x[1:]) or annotate(*x))
    done = invoke("render", out, "-o", mp4 := tmp_path / "all.mp4")
    assert done.returncode == 0 and "no time of day is known for 1 video" in done.stderr
    frames = read_all(mp4)
    assert len(frames) == 40
    assert [number_of(frames[n].rgb) for n in (0, 9, 10, 20)] == [25, 34, 25, 100]
    assert [drawn[n][0] for n in (0, 10, 20, 30)] == [
        *("door  2024-03-01 12:00:01", "yard  2024-03-01 12:00:03", "door  2024-03-01 12:00:04"),
        "shed  00:00:00.0",
    ]
    assert drawn[30][1][0].box.tolist() == [100, 120, 220, 200]  # twice as large, between bars
    sound = np.frombuffer(ffmpeg("-i", mp4, "-ac", 1, "-ar", 1000, "-f", "s16le", "-"), np.int16)
    assert [np.abs(sound[n : n + 200]).mean() > 300 for n in (100, 500, 900, 1300)] == [0, 1, 0, 0]


def test_a_camera_that_is_gone_is_named_and_the_others_are_rendered(out, tmp_path):
    (tmp_path / "yard.mp4").unlink()
    done = invoke("render", out, "-o", tmp_path / "all.mp4")
    assert done.returncode == 3 and "yard.mp4: no such file" in done.stderr
    assert len(read_all(tmp_path / "all.mp4")) == 30
    assert invoke("render", out, "-o", tmp_path / "door.mp4").returncode == 1
    assert probe(tmp_path / "door.mp4").header_duration_s == 6


@pytest.mark.parametrize("suffix", ["otio", "edl"])
def test_a_cut_list_by_time(out, tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    assert invoke("export", out, "--by-time", "-o", path).stdout
    options = {"rate": 30} if suffix == "edl" else {}
    clips = [*otio.adapters.read_from_file(str(path), **options).video_tracks()[0].find_clips()]
    assert [(x.name[:4], x.source_range.start_time.to_seconds()) for x in clips] == IN_TURN


def test_a_csv_by_time(out, tmp_path):
    assert invoke("export", out, "--by-time", "-o", tmp_path / "a.csv").stdout
    rows = csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    assert [(row["video"][:4], float(row["start"])) for row in rows] == IN_TURN
    assert_refused(invoke("export", out, "--by-time", "-f", "vtt"), 2, "--by-time")


@pytest.mark.parametrize(("zone", "first"), [("+00:00", "paris"), ("", "london")])
def test_time_zones_count_if_every_camera_has_one(zone, first):
    began = {"london": f"2024-03-01T12:00:00{zone}", "paris": "2024-03-01T12:30:00+01:00"}
    order = in_order_of_time((timed(result_for(x), at), 0, x) for x, at in began.items())
    assert order[0] == first


def test_supervision_reads_coco_back_with_each_box_on_its_frame(numbered, tmp_path):
    bag = Other("a bag", (TimedBox(1, (200, 50, 220, 70)),))
    tubes = replace(MOVING, others=(bag,)), tube(1.2, 1.8), tube(5, 5.5)
    result_for(numbered, *tubes, query="a/b 红").save(tmp_path / "r.json")
    (line,) = invoke("export", "r.json", "-f", "coco", cwd=tmp_path).stdout.splitlines()
    annotations = tmp_path / line
    data_set = sv.DetectionDataset.from_coco(str(annotations.parent), str(annotations))
    assert data_set.classes == ["a/b 红", "a bag"]
    by_frame = {number_of(picture): boxes.xyxy.tolist() for _, picture, boxes in data_set}
    assert by_frame == {
        25: [[10, 20, 60, 120], [200, 50, 220, 70]],
        30: [[30, 20, 80, 120], [200, 50, 220, 70], [100, 100, 200, 200]],
        40: [[70, 20, 120, 120], [200, 50, 220, 70], [100, 100, 200, 200]],
        125: [[100, 100, 200, 200]],
    }
    rows = json.loads(annotations.read_text())["annotations"]
    assert [row["track_id"] for row in rows] == [1, 2, 1, 2, 3, 1, 2, 3, 4]
    assert str(numbered.parent) not in annotations.read_text()


def test_coco_again_keeps_no_frame_that_was_dropped_and_spares_what_is_not_ours(out, tmp_path):
    export = "export", out, "-f", "coco", "-o", tmp_path / "coco"
    assert invoke(*export).returncode == 0
    cv2.imwrite(str(tmp_path / "coco/mine.jpg"), np.zeros((8, 8, 3), np.uint8))
    assert len([*(tmp_path / "coco").glob("*.jpg")]) == 5
    assert invoke(*export, "--threshold", 0.8).returncode == 0
    assert len([*(tmp_path / "coco").glob("*.jpg")]) == 3
    (theirs := tmp_path / "coco/_annotations.coco.json").write_text('{"images": []}')
    assert_refused(invoke(*export), 1, "did not write")
    assert theirs.read_text() == '{"images": []}'
    assert_refused(invoke(*export[:-1], tmp_path / "a.json"), 2, "folder")


@pytest.mark.parametrize(("time_s", "boxes"), [(1.3, [[40, 20, 90, 120]]), (3, [])])
def test_the_example_gives_supervisions_detections(tmp_path, monkeypatch, time_s, boxes):
    result_for("door.mp4", MOVING).save(tmp_path / "r.json")
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path / "r.json"), str(time_s)])
    script = Path(__file__).parents[2] / "examples/to_supervision.py"
    detections = runpy.run_path(str(script))["detections"]
    assert detections.xyxy.round().tolist() == boxes
    assert detections.tracker_id.tolist() == [1] * len(boxes)
