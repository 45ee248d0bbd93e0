"""Searches through the JSON API, over footage that comes, grows and goes."""

import csv
import json
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from helpers import ffmpeg, invoke, number_of, read_all, tube
from scripted import ScriptedSession, hits_of, served, until

from artstvg_cli import Result

RELEASED = Path(__file__).parents[1] / "released"


def kinds(search):
    return [(hit["kind"], hit["start"]) for hit in hits_of(search)]


def rows(path, *fields):
    table = csv.DictReader(path.read_text("utf-8-sig").splitlines())
    return [(Path(row["video"]).stem, *(row[name] for name in fields)) for row in table]


def test_candidates_are_shown_at_once_and_each_is_found_or_drops_out(api, scripted):
    scripted.verdicts = 0
    key = api.json("POST", "searches", {"query": "a man"})["id"]
    for expected in (
        [("checking", 1), ("checking", 4), ("checking", 2.4)],
        [("hit", 1), ("checking", 4), ("checking", 2.4)],
        [("hit", 1), ("checking", 4)],
    ):
        api.search_when(key, lambda search, expected=expected: kinds(search) == expected)
        scripted.verdicts = 1
    done = api.search_when(key, lambda search: search["state"] == "done")
    assert kinds(done) == [("hit", 1), ("hit", 4)]
    assert api.json("GET", f"searches/{key}", since=done["revision"])["sections"] == []


def test_a_cancelled_search_keeps_what_it_verified_says_so_and_goes_on(api, scripted, tmp_path):
    scripted.verdicts = 1
    key = api.json("POST", "searches", {"query": "a man"})["id"]
    api.search_when(key, lambda search: ("hit", 1) in kinds(search))
    stopped = api.json("POST", f"searches/{key}/cancel")
    assert (stopped["state"], kinds(stopped)) == ("stopped", [("hit", 1)])
    summary = rows(api.export(stopped, "summary", tmp_path), "hits", "searched_whole")
    assert summary == [("door", "1", "false"), ("yard", "", "false")]
    api.json("PATCH", "review", [{"id": hits_of(stopped)[0]["id"], "note": "him"}])
    scripted.verdicts = None
    assert kinds(api.search("a man")) == [("hit", 1), ("hit", 4)]
    options = "--review", tmp_path / "out/decisions.review", "-o", tmp_path / "x.csv"
    assert invoke("export", tmp_path / "out", *options).returncode == 0
    assert rows(tmp_path / "x.csv", "note") == [("door", "him"), ("door", "")]


def test_a_new_question_goes_first_and_the_earlier_one_is_finished_after(api, scripted):
    scripted.verdicts = 0
    first = api.json("POST", "searches", {"query": "a man"})["id"]
    api.search_when(first, hits_of)
    api.search_when(api.json("POST", "searches", {"query": "a dog"})["id"], hits_of)
    assert api.json("GET", f"searches/{first}")["state"] == "waiting"
    scripted.verdicts = None
    assert len(hits_of(api.search_when(first, lambda search: search["state"] == "done"))) == 2


def test_new_files_join_the_search_and_a_bad_one_is_named(api, scripted, cams, numbered):
    key = api.search()["id"]
    scripted.script["late"] = (tube(3, 4),)
    (cams / "broken.mp4").write_text("This is no video.")
    shutil.copy(numbered, cams / "late.mp4")
    search = api.search_when(key, lambda search: search["searched"] == 3 and search["failed"])
    assert [one["video"] for one in search["failed"]] == ["broken.mp4"]
    assert len(hits_of(search)) == 3
    until(lambda: api.json("GET", "status")["indexed"] == 3)
    (cams / "door.mp4").unlink()
    after = api.search_when(key, lambda search: search["missing"] == ["door.mp4"])
    assert sorted(kinds(after)) == [("hit", 1), ("hit", 3), ("hit", 4)]


def test_decisions_hold_for_a_file_that_grows_and_not_for_other_footage(numbered, tmp_path):
    def exported(length_s):
        is_due = lambda x: [y["video"]["duration"] for y in x["sections"]] == [length_s]  # noqa: E731
        search = api.search_when(first["id"], is_due)
        return rows(api.export(search, "csv", tmp_path), "start")

    noisy = "-vf", "noise=alls=30:allf=t", "-g", 25, "-bf", 0
    whole = ffmpeg("-i", numbered, *noisy, "-c:v", "libx264", "-f", "mpegts", "-")
    (video := tmp_path / "cam.ts").write_bytes(whole[: len(whole) // 376 * 188])
    session = ScriptedSession({"cam": (tube(0.4, 1), tube(1.2, 2, score=0.8))})
    with served(session, video, output=tmp_path / "out") as api:
        first = api.search()
        api.json("PATCH", "review", [{"id": hits_of(first)[0]["id"], "verdict": "reject"}])
        video.write_bytes(whole)
        assert exported(6) == [("cam", "1.2")]
        ffmpeg("-i", numbered, "-t", 4, "-c:v", "libx264", video)
        assert exported(4) == [("cam", "0.4"), ("cam", "1.2")]
        old = first["sections"][0]["video"]
        played = api.get(f"/api/videos/{old['id']}/playback", params={"footage": old["footage"]})
        assert played.status_code == 409 and "changed" in played.text


def test_searches_and_decisions_outlast_a_restart(scripted, cams, tmp_path):
    with served(scripted, cams, output=tmp_path / "out") as api:
        search = api.search("a man", zones=["0%,0%,90%,90%"], camera="door")
        patch = {"id": hits_of(search)[0]["id"], "verdict": "keep", "note": "him"}
        api.json("PATCH", "review", [patch])
        (stored,) = json.loads((tmp_path / "out/decisions.review").read_text())["decisions"]
        assert stored.items() >= patch.items() and stored["place"]["end"] == 2
    with served(session := ScriptedSession({}), cams, output=tmp_path / "out") as api:
        (past,) = api.json("GET", "searches")["searches"]
        again = api.json("GET", f"searches/{past['id']}")
        assert (again["state"], again["sections"]) == ("done", search["sections"])
        assert api.json("GET", "review")["decisions"] == [stored] and not session.requests


def test_no_decision_is_lost_between_two_servers_and_a_bad_one_changes_nothing(cams, tmp_path):
    session = ScriptedSession({"door": tuple(tube(n / 4, n / 4 + 0.2) for n in range(20))})
    review = tmp_path / "shared.review"
    with (
        served(session, cams, output=tmp_path / "a", review=review) as one,
        served(session, cams, output=tmp_path / "b", review=review) as other,
        ThreadPoolExecutor(8) as pool,
    ):
        for api, change in (one, {"verdict": "keep"}), (other, {"note": "seen"}):
            for hit in hits_of(api.search()):
                pool.submit(api.json, "PATCH", "review", [{"id": hit["id"], **change}])
        pool.shutdown()
        before = review.read_bytes()
        for bad in {"verdict": "maybe"}, {"span": [2, 1]}, {"id": "none"}, {"place": 3}:
            patches = [{"id": hit["id"], "note": "lost"}, {"id": hit["id"], **bad}]
            assert one.patch("/api/review", json=patches).status_code == 400
    decisions = [(x["verdict"], x["note"]) for x in json.loads(before)["decisions"]]
    assert decisions == [("keep", "seen")] * 20 and review.read_bytes() == before


def test_a_released_review_is_taken_up_and_loses_nothing(scripted, cams, tmp_path):
    review = Path(shutil.copy(RELEASED / "6e8dc46/leads.review", tmp_path))
    old = json.loads(review.read_text())["decisions"]
    with served(scripted, cams, output=tmp_path / "out", review=review) as api:
        api.json("PATCH", "review", [{"id": hits_of(api.search())[0]["id"], "verdict": "keep"}])
    stored = json.loads(review.read_text())
    assert stored["review"] == 2
    assert stored["decisions"][:2] == [{"id": one.pop("hit")} | one for one in old]
    options = "--review", review, "-o", tmp_path / "x.csv"
    assert invoke("export", RELEASED / "6e8dc46/result.json", *options).returncode == 0
    assert rows(tmp_path / "x.csv", "start", "note") == [("bikes", "4.2", "him")]


def test_an_export_holds_what_the_review_left(api, tmp_path):
    first, second = hits_of(search := api.search())
    decisions = [{"id": first["id"], "verdict": "reject"}, {"id": second["id"], "span": [4.2, 4.6]}]
    api.json("PATCH", "review", decisions)
    for kind in "clips", "mp4":
        frames = read_all(api.export(search, kind, tmp_path))
        assert [number_of(frame.rgb) for frame in frames] == [*range(105, 115)]
    with zipfile.ZipFile(api.export(search, "report", tmp_path)) as archive:
        archive.extractall(tmp_path / "report")
    (played,) = (tmp_path / "report").rglob("*.mp4")
    assert min(number_of(frame.rgb) for frame in read_all(played)) > 50
    misspelt = {"format": "clips", "spotlite": True}
    assert api.post(f"/api/searches/{search['id']}/exports", json=misspelt).status_code == 400


def test_with_the_real_models_it_answers_as_ground_does(session, bikes, tmp_path):
    ffmpeg("-ss", 4, "-t", 1.5, "-i", bikes, video := tmp_path / "street.mp4")
    query, seen = "a cyclist in a helmet", set()

    def is_done(search):
        seen.update(hit["kind"] for hit in hits_of(search))
        return search["state"] == "done"

    with served(session, video, output=tmp_path / "out") as api:
        until(lambda: api.json("GET", "status")["indexed"])
        assert "cyclist" in json.dumps(api.json("GET", "plan", query=query)["explanation"])
        (section,) = api.search_when(api.json("POST", "searches", {"query": query})["id"], is_done)[
            "sections"
        ]
        alike = api.search("", like=f"{section['saved']}#1")
    assert seen >= {"checking", "hit"} and kinds(alike)[0][0] == "hit"
    ours = Result.load(tmp_path / "out" / section["saved"])
    theirs = session.with_options(cache=False).ground(video, query)
    assert ours.hits and ours.to_json() == theirs.to_json()
