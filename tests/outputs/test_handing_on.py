"""What is handed on is what was chosen: all of it, once, and nothing else."""

import csv
import json
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import assert_refused, ffmpeg, invoke, result_for, tube

from artstvg_cli import Result
from artstvg_cli.core.files import sha256
from artstvg_cli.core.results import Examined, QueryResult
from artstvg_cli.outputs.last_run import RunRecord
from artstvg_cli.outputs.names import short_names
from artstvg_cli.outputs.review.identity import hit_ids


@pytest.fixture
def artstvg(numbered, tmp_path, monkeypatch):
    """Runs the command beside two videos, and gives its stderr."""
    monkeypatch.chdir(tmp_path)
    for folder in "cams", "artstvg-out/.finished":
        (tmp_path / folder).mkdir(parents=True)
    for name in "ab":  # each has a checksum of its own
        ffmpeg("-i", numbered, "-c", "copy", "-metadata", f"title={name}", f"cams/{name}.mp4")

    def command(*arguments):
        done = invoke(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stderr

    return command


def save(name, *tubes, query="a car", **fields):
    """As the newest result. Its first letter says which video it is of."""
    video, path = Path(f"cams/{name[0]}.mp4").absolute(), Path(f"artstvg-out/{name}.json")
    result = result_for(video, *tubes, query=query)
    replace(result, video=replace(result.video, sha256=sha256(video)), **fields).save(path)
    os.utime(path, (age := len(list(path.parent.iterdir())), age))


def review(name, result, **by_number):
    ids = hit_ids(Result.load(f"artstvg-out/{result}.json"))
    decisions = [{"hit": ids[int(n[1:])], **decision} for n, decision in by_number.items()]
    Path(name).write_text(json.dumps({"review": 1, "decisions": decisions}))
    return "--review", name


def rows(*fields):
    table = csv.DictReader(Path("x.csv").read_text("utf-8-sig").splitlines())
    return sorted((Path(row["video"]).stem, *(row[name] for name in fields)) for row in table)


def names(folder, pattern="*"):
    return sorted(path.name for path in Path(folder).glob(pattern))


def sections_of(page):
    return json.loads(re.search(r'application/json">(.*)</script>', Path(page).read_text())[1])[
        "sections"
    ]


REJECT, KEEP = {"verdict": "reject"}, {"verdict": "keep"}


def test_a_bare_export_takes_the_whole_last_run_and_no_other(artstvg):
    save("a", tube(1, 2)), save("b", tube(1, 2)), save("a-2", tube(3, 4), query="a van")
    (record := RunRecord(Path("artstvg-out"))).begin()
    assert_refused(invoke("export"), 1, "no result")
    record.add("a.json")
    assert "has not finished" in artstvg("export", "-o", "x.csv")
    record.finish(["a.json", "b.json"])
    assert artstvg("export", "-o", "x.csv") == "" and rows("query") == [(x, "a car") for x in "ab"]
    artstvg("report", "-o", "x.html")
    assert [(x["video"]["path"], len(x["hits"])) for x in sections_of("x.html")] == [
        *(("a.mp4", 1), ("b.mp4", 1))
    ]
    os.utime("artstvg-out/a-2.json")  # a search of one video comes after it
    artstvg("export", "-o", "x.csv")
    assert rows("query") == [("a", "a van")]


def test_a_search_that_is_made_again_replaces_the_first_where_it_looked(artstvg):
    def exported(*given):
        artstvg("export", *given or ["artstvg-out"], "-o", "x.csv")
        return [start for _, start in rows("start")]

    save("a", tube(0, 1), tube(2, 3), tube(4, 5))
    vans = QueryResult("a van", (tube(5, 6),), None)
    save("a-2", results=(QueryResult("A  car", (tube(2.1, 3, score=0.8),), None), vans))
    assert exported() == ["2.1", "5.0"]
    assert exported("artstvg-out/a.json", "artstvg-out/a-2.json") == ["0.0", "2.1", "4.0", "5.0"]
    save("a-3", tube(4.2, 5), examined=Examined(4, 6, 2))
    assert exported() == ["2.1", "4.2", "5.0"]
    zone = ((0, 0), (320, 0), (320, 240))
    save("a-4", tube(2.5, 3), tube(4.2, 5, (0, 0, 50, 50)), zones=(zone,))
    assert exported() == ["2.5", "4.2", "4.2", "5.0"]
    assert exported("artstvg-out", *review("x.review", "a", n2=REJECT)) == ["4.2", "4.2", "5.0"]


def test_rejected_footage_leaves_the_report_and_the_clips_and_the_users_files_stay(artstvg):
    def hand_on(*options):
        artstvg("report", "artstvg-out", "-o", "leads.html", *options)
        artstvg("export", "artstvg-out", "-f", "clips", "-o", "clips", *options)

    save("a", tube(1, 2)), save("b", tube(1, 2), tube(3, 4), tube(5, 6))
    hand_on()
    shutil.copy("clips/b-00.00.01-a-car-hit1.mp4", "clips/renamed.mp4")
    shutil.copy("leads_files/hits-2.mp4", "leads_files/hits-9.mp4")
    with Path("clips/b-00.00.03-a-car-hit2.mp4").open("r+b") as edited:
        edited.seek(900), edited.write(b"edit")
    hand_on(*review("x.review", "b", n1=REJECT, n2=REJECT, n3=REJECT))
    (kept,) = (hit for section in sections_of("leads.html") for hit in section["hits"])
    left = ["artstvg-edition.js", Path(kept["thumbnail"]).name, "hits-1.mp4", "hits-9.mp4"]
    assert names("leads_files") == left
    assert names("clips") == [
        *("a-00.00.01-a-car-hit1.mp4", "b-00.00.03-a-car-hit2.mp4", "renamed.mp4")
    ]


def test_footage_of_other_searches_and_of_lost_videos_stays(artstvg):
    save("a", tube(1, 2)), save("a-2", tube(3, 4), query="a van"), save("b", tube(1, 2))
    for name in "a", "a-2", "b", "a":
        artstvg("export", f"artstvg-out/{name}.json", "-f", "clips", "-o", "clips")
    assert len(before := names("clips")) == 3
    artstvg("report", "artstvg-out", "-o", "x.html")
    Path("cams/b.mp4").unlink()
    assert invoke("report", "artstvg-out", "-o", "x.html").returncode == 3
    assert len(names("x_files", "*.mp4")) == 3
    assert invoke("export", "artstvg-out", "-f", "clips", "-o", "clips").returncode == 3
    assert names("clips") == before


def test_the_videos_of_a_report_from_before_stamps_are_known_by_its_page(artstvg):
    save("a", tube(1, 2)), save("b", tube(1, 2))
    Path("x_files").mkdir()
    Path("x.html").write_text(
        '<a data-play="x_files/hits-1.mp4"><a data-play="x_files/hits-2.mp4">'
    )
    for name in "hits-1.mp4", "hits-2.mp4", "hits-3.mp4":
        Path("x_files", name).write_text("It has no stamp, and is longer than one would be.")
    artstvg("report", "artstvg-out", "-o", "x.html", *review("x.review", "b", n1=REJECT))
    assert names("x_files", "*.mp4") == ["hits-1.mp4", "hits-3.mp4"]


def test_a_named_output_keeps_nothing_once_all_is_rejected(artstvg):
    save("a", tube(1, 2))
    for options in (), review("x.review", "a", n1=REJECT):
        artstvg("export", "-o", "x.vtt", *options), artstvg("render", "-o", "x.mp4", *options)
        assert ("a car" in Path("x.vtt").read_text()) == Path("x.mp4").exists() == (not options)


@pytest.mark.parametrize("cwd", [".", "cams"])
def test_a_report_names_no_folder_above_its_footage(artstvg, tmp_path, cwd):
    save("a", tube(1, 2), status="partial", damage=f"file:{tmp_path}/cams/a.mp4: I/O error")
    save("b", tube(1, 2))
    review("x.review", "b", n1=KEEP | {"video": f"{tmp_path}/cams/b.mp4"})
    options = "-o", tmp_path / "x.html", "--review", tmp_path / "x.review"
    assert invoke("report", tmp_path / "artstvg-out", *options, cwd=cwd).returncode == 0
    assert tmp_path.name not in (page := Path("x.html").read_text()) and "b.json#" in page
    assert [*short_names(["/home/me/a/x.mp4", "/mnt/b/a/x.mp4"]).values()] == [
        *("me/a/x.mp4", "b/a/x.mp4")
    ]


def test_reviews_add_up_and_where_they_disagree_the_last_wins(artstvg):
    save("a", tube(0, 1), tube(2, 3), tube(4, 5))
    first = review("1.review", "a", n1=REJECT, n3={"note": "him"})
    second = review("2.review", "a", n2=REJECT, n3=KEEP | {"note": "surely"})
    artstvg("export", "-o", "x.csv", *first, *second)
    assert rows("start", "note") == [("a", "4.0", "him; surely")]
    third = review("3.review", "a", n1=KEEP)
    said = artstvg("export", "-o", "x.csv", *first, *second, *third)
    assert "hit 1 of a.mp4" in said and "verdict of 3.review (keep)" in said
    assert rows("start") == [("a", "0.0"), ("a", "4.0")]
    assert "of 1.review (reject)" in artstvg("export", "-o", "x.csv", *third, *second, *first)
    assert rows("start") == [("a", "4.0")]
    assert_refused(invoke("export", "--video", "a.mp4", "--video=b.mp4"), 2, "--video")


def test_a_trailing_slash_names_a_folder(artstvg):
    save("a", tube(1, 2))
    for number, command in enumerate([["export"], ["export", "-f", "edl"], ["render"], ["report"]]):
        artstvg(*command, "-o", f"send{number}/")
        assert Path(names(f"send{number}")[0]).stem == "a"
    assert_refused(invoke("convert", "a.pth", "-o", "weights/"), 2, "folder")
