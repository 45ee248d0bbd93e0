"""What is sent holds what the sender chose, and nothing else."""

import csv
import json
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_refused, invoke, number_of, read_all, tube
from scripted import UNCHOSEN_BOX, Possible, ScriptedSession, hits_of, served

FORMATS = "csv", "summary", "vtt", "edl", "otio", "mot", "cvat", "clips", "mp4", "report"


def contents(path):
    """Return all the text in a file or folder, names too, and the numbers of all its frames."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            archive.extractall(path := path.with_suffix(""))
    if path.is_dir():
        parts = [*map(contents, sorted(path.iterdir()))]
        return "".join(text for text, _ in parts), {n for _, frames in parts for n in frames}
    frames = {number_of(x.rgb) for x in read_all(path)} if path.suffix == ".mp4" else set()
    return path.name + path.read_bytes().decode(errors="ignore"), frames


def by_command(kind, folder, *options):
    """`folder` holds `out`. Returns what was written, and stderr."""
    command = {"mp4": ["render", "out/door.json"], "report": ["report", "out"]}
    command = command.get(kind, ["export", "out", "-f", kind])
    shutil.rmtree(folder / "sent", ignore_errors=True)
    done = invoke(*command, "-o", "sent/", *options, cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder / "sent", done.stderr


def table(folder, *fields, options=()):
    (path,) = by_command("csv", folder, *options)[0].iterdir()
    rows = csv.DictReader(path.read_text("utf-8-sig").splitlines())
    return sorted(tuple(row[name] for name in fields) for row in rows)


def decide(api, *pairs):
    api.json("PATCH", "review", [{"id": hit["id"], **fields} for hit, fields in pairs])


def test_nothing_that_was_rejected_or_never_chosen_is_in_any_export(cams, tmp_path):
    hidden = tube(2, 3, UNCHOSEN_BOX, 0.8)
    session = Possible({"door": (tube(3.2, 5), hidden), "yard": (hidden,)})
    with served(session, cams, output=tmp_path / "out") as api:
        kept, rejected, _, only, _ = hits_of(search := api.search("a car"))
        other = hits_of(api.search("a secret lover"))[0]
        decide(
            api,
            (kept, {"verdict": "keep", "span": [3.2, 4.4], "note": "for you"}),
            *((hit, {"verdict": "reject", "note": "private"}) for hit in (rejected, only)),
            (other, {"note": "private"}),
        )
        for kind in FORMATS:
            from_command, said = by_command(kind, tmp_path, "--query", "a car")
            assert "decisions.review" in said
            for text, frames in map(contents, (api.export(search, kind, tmp_path), from_command)):
                assert not re.search(r"private|secret|\b17\.3\b|\b143\.9\b", text), kind
                assert kind == "otio" or tmp_path.name not in text
                assert ("for you" in text) == (kind in ("csv", "edl", "otio", "report"))
                # A report's lead stops at the rejected hit, and at what was trimmed away.
                first = {"clips": 80, "mp4": 80, "report": 75}.get(kind, 110)
                assert frames == {*range(first, 110)}, kind


def test_the_servers_decisions_are_found_wherever_it_keeps_them(scripted, cams, tmp_path):
    with served(scripted, cams, output=tmp_path / "out", review=tmp_path / "mine.review") as api:
        decide(api, (hits_of(api.search())[0], {"verdict": "reject"}))
    assert table(tmp_path, "start") == [("4.0",)]
    (tmp_path / "mine.review").unlink()
    assert_refused(invoke("export", tmp_path / "out"), 1, "mine.review", "--only-named-reviews")
    assert len(table(tmp_path, "start", options=["--only-named-reviews"])) == 2


@pytest.mark.parametrize(("at", "starts"), [("2020", ["4.0"]), ("2999", ["1.0", "4.0"])])
def test_of_a_named_review_and_the_folders_own_the_newer_verdict_is_taken(
    api, tmp_path, at, starts
):
    decide(api, (hit := hits_of(api.search())[0], {"verdict": "reject"}))
    theirs = {"id": hit["id"], "verdict": "keep", "at": f"{at}-01-01T00:00:00.000Z"}
    (tmp_path / "a.review").write_text(json.dumps({"review": 2, "decisions": [theirs]}))
    assert table(tmp_path, "start", options=["--review", "a.review"]) == [(x,) for x in starts]


@pytest.mark.parametrize("new_name", ["gate.mp4", "old/door.mp4"])
def test_a_video_that_was_renamed_keeps_its_rejection_and_counts_once(
    api, scripted, cams, tmp_path, new_name
):
    scripted.script["gate"] = scripted.script["door"]
    decide(api, (hits_of(search := api.search())[0], {"verdict": "reject"}))
    (cams / new_name).parent.mkdir(exist_ok=True)
    (cams / "door.mp4").rename(cams / new_name)
    names = sorted([new_name, "yard.mp4"])
    api.search_when(
        search["id"], lambda x: sorted(y["video"]["path"] for y in x["sections"]) == names
    )
    assert table(tmp_path, "video", "start") == [(new_name, "4.0")]
    assert len(table(tmp_path, "start", options=["--only-named-reviews"])) == 2
    assert contents(by_command("clips", tmp_path)[0])[1] == {*range(100, 125)}


def test_an_undecided_neighbour_is_no_duplicate_of_a_kept_hit(cams, tmp_path):
    pair = tube(1, 3), tube(1.2, 3, (115, 100, 215, 200), 0.8)
    with served(ScriptedSession({"door": pair}), cams, output=tmp_path / "out") as api:
        decide(
            api, (hits_of(api.search("a person enters"))[0], {"verdict": "keep", "span": [1, 2]})
        )
        api.search("A person  enters")
    assert table(tmp_path, "start", "end") == [("1", "2"), ("1.2", "3.0")]


def test_a_hit_that_was_made_longer_has_no_box_where_its_subject_was_not_seen(api, tmp_path):
    first, second = hits_of(search := api.search())
    decide(api, (first, {"span": [0.6, 5]}), (second, {"verdict": "reject"}))
    mot = np.loadtxt(api.export(search, "mot", tmp_path), delimiter=",")
    assert (mot[:, 0] - 1).tolist() == [*range(25, 50)]
    frames = read_all(api.export(search, "mp4", tmp_path))
    boxed = [number_of(x.rgb) for x in frames if x.rgb[200, 150, 0] > 200]
    assert len(frames) == 110 and boxed == [*range(25, 50)]
    door, _ = csv.DictReader(api.export(search, "summary", tmp_path).read_text().splitlines())
    assert (float(door["seconds_in_view"]), float(door["last"])) == (1, 5)


def test_an_output_that_is_named_as_a_file_is_one(api, scripted, tmp_path):
    def export(name, *options):
        return invoke("export", "out", "-o", name, *options, cwd=tmp_path)

    decide(api, (hits_of(api.search("a car"))[0], {"verdict": "reject"}))
    for name, kind in ("cars.edl", "edl"), ("cars.vtt", "vtt"), ("car.mp4", "clips"):
        assert export(name, "-f", kind).returncode == 0 and (tmp_path / name).is_file()
    scripted.script["yard"] = (tube(1, 2),)
    api.search("a van")
    refused = export("vans.edl", "--only-named-reviews")
    assert_refused(refused, 2, "-o vans/")
    assert not Path(tmp_path, "vans.edl").exists()
