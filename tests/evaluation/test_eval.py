import json

import pytest
from helpers import assert_refused, ffmpeg, invoke, result_for, tube

from artstvg_cli import ArtstvgError, Result
from artstvg_cli.core.results import TimedBox, Tube
from artstvg_cli.datasets.manifest import read_manifest
from artstvg_cli.evaluation.metrics import calibration_error
from artstvg_cli.evaluation.overlap import overlap

BOX, HALF = (0, 0, 10, 10), (0, 0, 10, 5)


def labelled(name, *spans, boxes=True):
    events = [
        {"start": a, "end": b, "boxes": [[t, *BOX] for t in range(a, b) if boxes]} for a, b in spans
    ]
    return {"id": name, "video": "v.mp4", "query": "a café", "events": events}


def predicted(start, end, box=BOX):
    return {"start": start, "end": end, "score": 0.9, "boxes": [{"time": start, "box": box}]}


def write(path, *records):
    path.write_text("".join(json.dumps(r, ensure_ascii=False) + "\n" for r in records), "utf-8")
    return path


@pytest.mark.parametrize(
    ("guess", "expected"),
    [
        (tube(10, 20, BOX), (1, 1)),
        (tube(15, 25, BOX), (1 / 3, 1 / 3)),
        (tube(10, 20, HALF), (0.5, 1)),
        (tube(20, 30, BOX), (0, 0)),
    ],
)
def test_overlap(guess, expected):
    event = Tube(10, 20, 1, tuple(TimedBox(t, BOX) for t in range(10, 20)))
    assert overlap(guess, event) == pytest.approx(expected)


def test_boxes_are_interpolated_and_held():
    moving = Tube(0, 9, 1, (TimedBox(2, (0, 0, 2, 2)), TimedBox(4, (4, 0, 6, 2))))
    assert moving.boxes_at([0, 3, 8])[:, 0].tolist() == [0, 2, 4]


def test_the_command_scores_predictions(tmp_path):
    dataset = write(
        tmp_path / "set.jsonl",
        labelled("repeat", (0, 4), (10, 20)),
        labelled("rejected", (10, 20)),
        labelled("time only", (0, 10), boxes=False),
        labelled("absent"),
    )
    predictions = write(
        tmp_path / "predictions.jsonl",
        {"id": "repeat", "tubes": [predicted(10, 20), predicted(30, 40)]},
        {"id": "rejected", "tubes": [], "best_rejected": predicted(10, 20, HALF)},
        {"id": "time only", "tubes": [predicted(0, 4)]},
        {"id": "absent", "tubes": []},
    )
    figures = json.loads(
        invoke("eval", "--dataset", dataset, "--predictions", predictions, "--json").stdout
    )
    expected = {"m_tIoU": 80, "m_vIoU": 75, "vIoU@0.3": 100, "vIoU@0.5": 50}
    assert figures.items() >= (expected | {"balanced_accuracy": 83.33, "repeat_recall": 50}).items()
    assert "75.0" in invoke("eval", "--dataset", dataset, "--predictions", predictions).stdout

    write(predictions, {"id": "repeat", "tubes": []})
    done = invoke("eval", "--dataset", dataset, "--predictions", predictions)
    assert_refused(done, 1, predictions, "3 of 4")


def test_calibration_error_is_the_gap_within_each_bin():
    assert calibration_error([0.9] * 10 + [0.1] * 10, [True] * 9 + [False] * 10 + [True]) == 0
    assert calibration_error([1.0, 1.0, 0.0, 0.0], [True, False, False, True]) == 50


def test_a_manifest_saved_on_windows_reads_the_same(tmp_path):
    clean = write(tmp_path / "clean.jsonl", labelled("a", (0, 2)), labelled("b"))
    saved = tmp_path / "saved.jsonl"
    saved.write_bytes(b"\xef\xbb\xbf" + clean.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert read_manifest(saved) == read_manifest(clean)
    saved.write_text(clean.read_text("utf-8"), "utf-16")
    with pytest.raises(ArtstvgError, match="save it as UTF-8"):
        read_manifest(saved)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"id": "a"}, "used twice"),
        ({"query": " "}, "empty"),
        ({"events": [{"start": 2}]}, "'end' is missing"),
        ({"events": [{"start": 2, "end": 1}]}, "does not end after"),
        ({"events": [{"start": "2,5", "end": 3}]}, "'2,5' is not a number"),
        ({"events": [{"start": 0, "end": 1, "boxes": [[0, 50, 50, 10, 10]]}]}, "corners"),
        ({"events": 3}, "wrong type"),
    ],
)
def test_a_bad_line_is_named(tmp_path, fault, cause):
    path = write(tmp_path / "set.jsonl", labelled("a"), labelled("b") | fault)
    with pytest.raises(ArtstvgError, match=rf"set\.jsonl, line 2: .*{cause}"):
        read_manifest(path)


def test_a_result_in_schema_1_opens(tmp_path):
    path = tmp_path / "result.json"
    path.write_text("""{"schema": 1, "status": "complete", "added later": 0,
        "video": {"path": "v.mp4", "width": 320, "height": 240, "duration": 6},
        "results": [{"query": "a thing", "best_rejected": null, "tubes": [
            {"start": 1, "end": 2, "score": 0.9, "boxes": [
                {"time": 1, "box": [0, 0, 10, 10]}, {"time": 2, "box": [0, 0, 10, 10]}]}]}]}""")
    result = Result.load(path)
    assert result == result_for("v.mp4", tube(1, 2, BOX, verified=False))
    result.save(path)
    assert Result.load(path) == result
    path.write_text('{"schema": 2}')
    with pytest.raises(ArtstvgError, match="schema 2"):
        Result.load(path)


def test_answered_and_hit_f1_by_kind_with_intervals_over_videos(tmp_path):
    elsewhere = (50, 50, 60, 60)
    cases = {  # labels, tubes, possible
        "right, once too often": ([(0, 9), (20, 29)], [(0, 9), (1, 9), (20, 29)], []),
        "wrong place": ([(0, 9)], [(0, 9, elsewhere)], []),
        "only possible": ([(0, 9)], [], [(40, 50), (0, 9)]),
        "missed": ([(0, 9)], [], []),
        "refused": ([], [], []),
        "false": ([], [(0, 9)], []),
    }
    dataset, predictions = [], []
    for number, (name, (events, tubes, possible)) in enumerate(cases.items()):
        kind = "there" if events else "absent"
        dataset.append(labelled(name, *events) | {"video": f"{number % 2}.mp4", "kind": kind})
        tubes, possible = ([predicted(*one) for one in own] for own in (tubes, possible))
        predictions.append({"id": name, "tubes": tubes, "possible": possible})
    files = write(tmp_path / "set.jsonl", *dataset), write(tmp_path / "said.jsonl", *predictions)
    figures = json.loads(
        invoke("eval", "--dataset", files[0], "--predictions", files[1], "--json").stdout
    )
    expected = {"answered": 37.5, "hit_f1": 40, "listed": 50, "top_five": 50, "clear": 50}
    assert figures.items() >= expected.items()
    assert figures["answered_interval"] == [0, 75]  # each video drawn twice
    assert (figures["kinds"]["there"]["hit_f1"], figures["kinds"]["absent"]["clear"]) == (44.44, 50)


def test_no_row_of_the_tables_is_empty(tmp_path):
    records = labelled("a", (0, 4)) | {"kind": "there"}, labelled("b") | {"kind": "absent"}
    answers = {"id": "a", "tubes": [predicted(0, 4)]}, {"id": "b", "tubes": []}
    paths = write(tmp_path / "set.jsonl", *records), write(tmp_path / "answers.jsonl", *answers)
    text = invoke("eval", "--dataset", paths[0], "--predictions", paths[1]).stdout
    names = [line.split()[0] for line in text.splitlines() if line.strip()]
    assert (names.count("This"), names.count("there")) == (2, 2) and "95%" not in names
    assert "n/a " * 4 not in " ".join(text.split()) + " "


def test_idf1_pairs_each_subject_with_one_number_and_wrong_queries_are_listed(tmp_path):
    crowd, absent = labelled("crowd", (0, 10), (20, 30)), labelled("absent")
    for subject, event in enumerate(crowd["events"], 1):
        event["subject"] = subject
    # The first is split 6 to 4 between two numbers, and the second has the larger part's number.
    spans = (0, 6, 1), (6, 10, 2), (20, 30, 1)
    tubes = [predicted(start, end) | {"subject": subject} for start, end, subject in spans]
    answers = {"id": "crowd", "tubes": tubes}, {"id": "absent", "tubes": [predicted(3, 4)]}
    options = "--dataset", write(tmp_path / "a.jsonl", crowd, absent)
    options += "--predictions", write(tmp_path / "p.jsonl", *answers)
    figures = json.loads(invoke("eval", *options, "--json").stdout)
    assert figures["idf1"] == 70  # 4 s of the first, and all 10 s of the second, of 20 s
    assert figures["wrong"] == [
        {"id": "absent", "query": "a café", "fault": "it is absent: 0.90 from 3.0 to 4.0 s"}
    ]
    assert all(text in invoke("eval", *options).stdout for text in ("IDF1", "it is absent"))


def test_false_alarms_are_hits_that_are_near_no_event_and_are_given_by_the_hour(tmp_path):
    near, far = [predicted(5, 9.5), predicted(21, 22)], [predicted(21.5, 23)]
    answers = {"id": "there", "tubes": near + far}, {"id": "absent", "tubes": near}
    options = (
        "--dataset",
        write(tmp_path / "a.jsonl", labelled("there", (10, 20)), labelled("absent")),
    )
    options += "--predictions", write(tmp_path / "p.jsonl", *answers)
    figures = json.loads(invoke("eval", *options, "--json").stdout)
    assert (figures["false_alarms"], figures["false_alarms_per_hour"]) == (3, None)
    ffmpeg("-f", "lavfi", "-i", "color=s=64x48:r=1:d=90", tmp_path / "v.mp4")
    assert json.loads(invoke("eval", *options, "--json").stdout)["false_alarms_per_hour"] == 60
    assert "in an hour of one query: 60.0" in invoke("eval", *options).stdout
