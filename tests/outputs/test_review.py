"""Hits' numbers, a review's decisions, and what cut lists make of them."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import opentimelineio as otio
import pytest
from helpers import assert_refused, invoke, number_of, read_all, result_for, tube

from artstvg_cli import ArtstvgError, Result
from artstvg_cli.core.results import QueryResult
from artstvg_cli.outputs.drawing import Mark, annotate
from artstvg_cli.outputs.events import events
from artstvg_cli.outputs.review.files import read_review
from artstvg_cli.outputs.review.identity import hit_id
from artstvg_cli.outputs.review.selection import Selection


def two_queries(video):
    possible = (tube(0.2, 0.6, score=0.4),)
    cars = QueryResult("a car", (tube(4, 5), tube(1, 3, score=0.6)), None, None, possible)
    vans = QueryResult("A  van", (tube(2, 3.6, score=0.8),), None)
    return replace(result_for(video), results=(cars, vans))


def review_of(result, **by_number):
    ids = {f"n{hit.tube.number}": hit_id(result, hit) for hit in result.listed}
    return {"review": 1, "decisions": [{"hit": ids[n], **x} for n, x in by_number.items()]}


def kept(result, *options):
    return [(hit.tube.number, hit.tube.start) for hit in Selection(*options).apply(result).hits]


def test_numbers_run_through_the_hits_and_then_the_possible_and_leave_answers_alone(tmp_path):
    (result := two_queries("v.mp4")).save(tmp_path / "r.json")
    saved = json.loads(result.to_json())
    listed = [(one["number"], one["start"], one["found"]) for one in saved["numbers"]]
    assert listed == [(1, 4, True), (2, 1, True), (3, 2, True), (4, 0.2, False)]
    assert [hit.tube.number for hit in Result.load(tmp_path / "r.json").hits] == [2, 3, 1]
    alone = result_for("v.mp4", tube(2, 3.6, score=0.8), query="A  van")
    assert alone.results[0] == result.results[1]
    assert json.loads(alone.to_json())["results"][0] == saved["results"][1]


def test_a_verdict_goes_before_the_threshold_and_hits_keep_their_numbers():
    result = two_queries("v.mp4")
    assert kept(result, {}, (" a VAN",)) == [(3, 2)]
    assert kept(result, {}, (), 0.7) == [(3, 2), (1, 4)]
    assert kept(result, {}, ("a car",), 0.3) == [(4, 0.2), (2, 1), (1, 4)]
    review = review_of(result, n1={"verdict": "reject"}, n4={"verdict": "keep", "span": [0.3, 0.5]})
    decisions = {one["hit"]: one for one in review["decisions"]}
    assert kept(result, decisions) == [(4, 0.3), (2, 1), (3, 2)]
    assert kept(result, decisions, (), 0.85) == [(4, 0.3)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "not JSON"),
        ("[]", "not an artstvg review"),
        ('{"schema": 1}', "'review' is missing"),
        ('{"review": 3, "decisions": []}', "version 3"),
        ('{"review": 2, "decisions": [{"verdict": "keep"}]}', "'id' is missing"),
        ('{"review": 2, "decisions": [{"id": "a", "place": {"start": 1}}]}', "'footage'"),
        ('{"review": 1, "decisions": [{"hit": "a", "verdict": "kep"}]}', "'kep'"),
        ('{"review": 1, "decisions": [{"hit": "a", "span": [2, 1]}]}', "later end"),
        ('{"review": 1, "decisions": [{"hit": "a", "span": [0, "x"]}]}', "not a number"),
    ],
)
def test_a_bad_review_is_named(tmp_path, content, cause):
    (tmp_path / "a.review").write_text(content)
    with pytest.raises(ArtstvgError, match=f"a.review.*{cause}"):
        read_review(tmp_path / "a.review")


def test_a_hits_id_never_changes_since_saved_reviews_hold_it():
    result = Result.load(Path(__file__).parents[1] / "released/a68f6e4/open-result.json")
    assert hit_id(result, result.listed[0]) == "c74a1f23bdec7081"


def test_options_that_have_nothing_to_act_on_are_refused(numbered, tmp_path):
    two_queries(numbered).save(tmp_path / "r.json")
    other = review_of(result_for(numbered, tube(1, 2)), n1={"verdict": "keep"})
    (tmp_path / "a.review").write_text(json.dumps(other))
    assert_refused(
        invoke("export", tmp_path, "--review", tmp_path / "a.review"), 1, "other results"
    )
    assert_refused(invoke("report", tmp_path, "--query", "a bus"), 2, "a bus", "a car")
    assert_refused(invoke("export", tmp_path, "--merge"), 2, "csv")
    assert_refused(invoke("export", tmp_path, "-f", "edl", "--handles", -1), 2, "handles")


def test_the_csv_and_the_mp4_hold_what_a_review_left(numbered, tmp_path):
    result = two_queries(numbered)
    video = replace(result.video, recorded_at="2024-03-01T23:59:59")
    (result := replace(result, video=video)).save(tmp_path / "r.json")
    trimmed = {"span": [1.2, 1.6], "note": "=him"}
    review = review_of(result, n1={"verdict": "reject"}, n2=trimmed)
    (tmp_path / "a.review").write_text(json.dumps(review), encoding="utf-16")
    options = "--review", tmp_path / "a.review", "--query", "a car"
    assert "1 hit neither kept nor rejected" in invoke("export", tmp_path, *options).stderr
    (row,) = csv.DictReader((tmp_path / "r.csv").read_text("utf-8-sig").splitlines())
    facts = [row[name] for name in ("number", "recorded_at", "note")]
    assert facts == ["2", "2024-03-02T00:00:00.200", "'=him"]
    assert invoke("render", tmp_path / "r.json", *options).returncode == 0
    assert [number_of(frame.rgb) for frame in read_all(tmp_path / "r.mp4")] == [*range(30, 40)]
    assert Result.load(tmp_path / "r.json") == result


@pytest.mark.parametrize("kind", ["otio", "edl"])
def test_cut_lists_mark_each_query_and_take_handles_and_merge(numbered, tmp_path, kind):
    def clips(*options):
        done = invoke("export", tmp_path, "-o", tmp_path / f"cuts.{kind}", *options)
        rate = {"rate": 25} if kind == "edl" else {}
        timeline = otio.adapters.read_from_file(str(tmp_path / f"cuts.{kind}"), **rate)
        return list(timeline.video_tracks()[0].find_clips()), done.stderr

    two_queries(numbered).save(tmp_path / "r.json")
    apart, advice = clips()
    assert len(apart) == 3 and "1.0 s" in advice and "--merge" in advice
    (whole,), advice = clips("--merge", "--handles", 1.2)
    span = whole.source_range
    assert (span.start_time.value, span.duration.value, advice) == (0, 150, "")
    marks = [(m.name, m.color, m.marked_range.start_time.value) for m in whole.markers]
    assert [(name, at) for name, _, at in marks] == [
        *(("#2 a car", 25), ("#3 A  van", 50), ("#1 a car", 100))
    ]
    assert marks[0][1] == marks[2][1] != marks[1][1]


@pytest.mark.parametrize("corner", [(0, 0), (150, 3), (300, 100), (2, 222), (140, 120)])
def test_no_caption_covers_a_small_target(corner):
    boxes = [np.add((*corner, *corner), (x, y, x + 12, y + 16)) for x, y in ((0, 0), (-20, -20))]
    marks = [Mark(0, "a person in a long coat", "0.90", box.clip(0), 1) for box in boxes]
    picture = annotate(np.full((240, 320, 3), 99, np.uint8), "00:00:00.0", marks)
    for x1, y1, x2, y2 in boxes:
        assert (
            picture[max(0, y1 + 3) : max(0, y2 - 3), max(0, x1 + 3) : max(0, x2 - 3)] == 99
        ).all()


def segment(path, began, *tubes):
    result = result_for(path, *tubes)
    return replace(result, video=replace(result.video, recorded_at=began))


def test_an_event_runs_on_only_into_the_same_cameras_next_file_and_the_same_place():
    def parts(path, began, box=(100, 100, 200, 200)):
        first = segment("/a/door_20240301_142500.mp4", "2024-03-01T14:25:00", tube(4, 6))
        return [*map(len, events([segment(path, began, tube(0, 2, box)), first], "a thing"))]

    assert parts("/a/door_20240301_142506.mp4", "2024-03-01T14:25:06") == [2]
    assert parts("/a/door_20240301_142600.mp4", "2024-03-01T14:26:00") == [1, 1]
    assert parts("/a/yard_20240301_142506.mp4", "2024-03-01T14:25:06") == [1, 1]
    assert parts("/a/door_20240301_142506.mp4", "2024-03-01T14:25:06", (900, 0, 950, 90)) == [1, 1]
    untimed = [segment(f"/a/20.{n:02}.mp4", None, tube(0, 6)) for n in (9, 15, 21)]
    assert [*map(len, events(untimed, "a thing"))] == [3]
