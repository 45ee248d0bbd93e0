"""What users type, and the files that their editors save."""

import json

import pytest
from helpers import result_for, tube

from artstvg_cli import ArtstvgError, Result
from artstvg_cli.core.request import read_queries, span_between
from artstvg_cli.datasets.manifest import read_manifest

QUERIES = ["a café", '"the red car", again', "红色的车"]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("1.5", 1.5), ("1:30", 90), ("90:00", 5400), ("01:02:03.25", 3723.25), (" 7 ", 7)],
)
def test_times(text, seconds):
    assert span_between(text, 1e6) == (seconds, 1e6)


@pytest.mark.parametrize("text", ["", "soon", "-1", "1:75", "1:60:00", "1:2:3:4", "nan", "1,5"])
def test_what_is_no_time_is_refused(text):
    with pytest.raises(ArtstvgError, match="not a time"):
        span_between(text, None)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_lines_load_the_same_from_any_editor(tmp_path, encoding, newline):
    path = tmp_path / "file"
    path.write_text(" \n\n".join(QUERIES) + "\n\n", encoding, newline=newline)
    assert read_queries(path) == QUERIES
    records = [{"id": q, "video": "clips\\a.mp4", "query": q, "events": []} for q in QUERIES]
    lines = (json.dumps(record, ensure_ascii=False) for record in records)
    path.write_text("\n".join(lines), encoding, newline=newline)
    assert [(s.query, s.video.name) for s in read_manifest(path)] == [(q, "a.mp4") for q in QUERIES]


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 2), ("utf-16", 1), ("utf-16-le", 1)])
def test_another_encoding_is_named_with_its_line(tmp_path, encoding, line):
    text = "a car\n" + "a café\n" * (encoding != "utf-16-le")
    (tmp_path / "queries.txt").write_text(text, encoding)
    with pytest.raises(ArtstvgError, match=f"queries.txt, line {line}: .*UTF-8"):
        read_queries(tmp_path / "queries.txt")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])  # PowerShell's `>` writes UTF-16
def test_a_result_saved_on_windows_loads_the_same(tmp_path, encoding):
    result, path = result_for("a.mp4", tube(1, 2), query=QUERIES[2]), tmp_path / "r.json"
    text = json.dumps(json.loads(result.to_json()), indent=2, ensure_ascii=False)
    path.write_text(text, encoding, newline="\r\n")
    assert Result.load(path) == result
    path.write_text(text.replace('"complete",', '"complete"'), encoding, newline="\r\n")
    with pytest.raises(ArtstvgError, match=r"r.json, line \d+: not JSON"):
        Result.load(path)


def test_a_result_with_only_the_fields_of_the_contract_loads(tmp_path):
    video = {"path": "a.mp4", "width": 320, "height": 240, "duration": 6}
    answer = {"query": "a thing", "tubes": [], "best_rejected": None}
    data = {"schema": 1, "video": video, "status": "complete", "results": [answer]}
    (tmp_path / "r.json").write_text(json.dumps(data))
    assert Result.load(tmp_path / "r.json") == result_for("a.mp4")
