"""`export --format summary`."""

import csv
import shutil
from dataclasses import replace
from pathlib import Path

from helpers import invoke, result_for, tube
from scripted import ScriptedSession

from artstvg_cli.core.results import Examined, QueryResult


def summary(folder, *fields):
    done = invoke("export", folder, "-f", "summary", "-o", folder / "x.csv")
    assert done.returncode == 0, done.stderr
    table = csv.DictReader((folder / "x.csv").read_text("utf-8-sig").splitlines())
    return [(Path(row["video"]).stem, *(row[name] for name in fields)) for row in table]


def test_overlaps_count_once_and_time_out_of_sight_not_at_all(tmp_path):
    hidden = replace(tube(4, 6), gaps=((4.5, 5),), subject=1)
    men = replace(tube(1, 2), subject=1), replace(tube(1.5, 3), subject=2), hidden
    result = result_for("/a.mp4")
    video = replace(result.video, recorded_at="2024-03-01T23:59:58")
    answers = QueryResult("a man", men), QueryResult("=dog", ())
    replace(result, video=video, results=answers).save(tmp_path / "a.json")
    fields = "query", "hits", "subjects", "seconds_in_view", "first", "last", "searched_whole"
    assert summary(tmp_path, *fields) == [
        ("a", "'=dog", "0", "0", "0", "", "", "true"),
        ("a", "a man", "3", "2", "3.5", "1.0", "6.0", "true"),
    ]
    assert summary(tmp_path, "last_at")[1] == ("a", "2024-03-02T00:00:04.000")


def test_a_video_is_whole_only_if_all_of_it_was_searched(tmp_path):
    def save(name, **fields):
        replace(result_for(f"/{name[0]}.mp4"), **fields).save(tmp_path / f"{name}.json")

    save("a", examined=Examined(0, 3, 3))
    save("b", examined=Examined(0, 3, 3)), save("b-2", examined=Examined(3, 6, 3))
    save("c", status="partial", damage="cut short")
    save("d", zones=(((0, 0), (9, 0), (9, 9)),))
    rows = summary(tmp_path, "searched_whole", "remark")
    assert [(name, whole, bool(remark)) for name, whole, remark in rows] == [
        *(("a", "false", True), ("b", "true", False), ("c", "false", True), ("d", "false", True))
    ]


def test_a_file_that_could_not_be_read_has_a_row_until_it_is(numbered, tmp_path):
    def searched():
        _ = [*ScriptedSession({}).ground_folder(cams, "a man", output=tmp_path / "out")]
        return summary(tmp_path / "out", "hits", "searched_whole")

    (cams := tmp_path / "cams").mkdir()
    shutil.copy(numbered, cams / "a.mp4")
    (cams / "b.mp4").write_text("This is no video.")
    assert searched() == [("a", "0", "true"), ("b", "", "false")]
    shutil.copy(numbered, cams / "b.mp4")
    assert searched() == [("a", "0", "true"), ("b", "0", "true")]
