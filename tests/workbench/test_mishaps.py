"""The server when footage changes or goes, when its disk fills or goes, and when a client does."""

import csv
import errno
import logging
import os
import shutil
import socket
from pathlib import Path

import pytest
from helpers import ffmpeg, invoke, tube
from scripted import ScriptedSession, hits_of, served


def summary(path):
    rows = csv.DictReader(path.read_text("utf-8-sig").splitlines())
    return {row["video"]: (row["hits"], row["searched_whole"], row["remark"]) for row in rows}


def test_an_earlier_search_says_nothing_of_footage_that_it_has_not_seen(
    api, cams, numbered, tmp_path
):
    first, _ = api.search("a man"), api.search("a dog")
    ffmpeg("-i", numbered, "-vf", "hflip", cams / "yard.mp4")
    shutil.copy(numbered, cams / "new.mp4")
    assert summary(api.export(first, "summary", tmp_path)) == {
        "door.mp4": ("2", "true", ""),
        "new.mp4": ("", "false", "it has not been searched yet"),
        "yard.mp4": ("", "false", "the file has changed since it was searched"),
    }
    now = api.json("GET", f"searches/{first['id']}")
    assert [now[x] for x in ("state", "videos", "searched", "changed")] == [
        "stopped",
        3,
        1,
        ["yard.mp4"],
    ]
    assert api.search("a man")["searched"] == 3


def test_a_commands_summary_says_nothing_of_such_footage_either(scripted, cams, numbered, tmp_path):
    assert all(x.saved for x in scripted.ground_folder(cams, "a man", output=tmp_path / "out"))
    ffmpeg("-i", numbered, "-vf", "hflip", cams / "yard.mp4")
    (cams / "door.mp4").unlink()
    assert invoke("export", tmp_path / "out", "-f", "summary", "-o", tmp_path / "x.csv").stdout
    assert summary(tmp_path / "x.csv") == {
        "door.mp4": ("2", "true", "the file is no longer there"),
        "yard.mp4": ("", "false", "the file has changed since it was searched"),
    }


@pytest.mark.parametrize("moved", ["day", "day/door.mp4"])
def test_what_is_moved_away_is_named_keeps_its_hits_and_comes_back(scripted, cams, tmp_path, moved):
    def assert_is_missing():
        search = api.search_when(key, lambda x: x["missing"] == ["day/door.mp4"])
        assert len(hits_of(search)) == 2 and api.json("GET", "status")["missing"] == 1
        rows = summary(api.export(search, "summary", tmp_path))
        assert rows["day/door.mp4"] == ("2", "true", "the file is no longer there")
        refused = api.post(f"/api/searches/{key}/exports", json={"format": "clips"})
        assert "no longer there" in refused.json()["error"]

    (cams / "day").mkdir()
    (cams / "door.mp4").rename(cams / "day/door.mp4")
    with served(scripted, cams, output=tmp_path / "out") as api:
        key, _ = api.search("a man")["id"], api.search("a dog")
        (cams / moved).rename(tmp_path / "away")
        assert_is_missing()
        assert [one["video"] for one in api.search("a cat")["failed"]] == ["day/door.mp4"]
    with served(session := ScriptedSession({}), cams, output=tmp_path / "out") as api:
        assert_is_missing()
        (tmp_path / "away").rename(cams / moved)
        search = api.search_when(key, lambda x: not x["missing"] and x["state"] == "done")
        assert len(hits_of(search)) == search["searched"] == 2 and not session.requests
        assert api.export(search, "mp4", tmp_path).stat().st_size


def begin_with_one_hit(api, scripted):
    scripted.verdicts = 1
    key = api.json("POST", "searches", {"query": "a man"})["id"]
    return api.search_when(key, lambda x: any(hit["kind"] == "hit" for hit in hits_of(x)))


def test_a_stopped_search_has_its_hits_after_a_restart(scripted, cams, tmp_path):
    with served(scripted, cams, output=tmp_path / "out") as api:
        key = begin_with_one_hit(api, scripted)["id"]
        (hit,) = hits_of(api.json("POST", f"searches/{key}/cancel"))
        api.json("PATCH", "review", [{"id": hit["id"], "verdict": "keep", "note": "him"}])
    scripted.verdicts = None
    with served(scripted, cams, output=tmp_path / "out") as api:
        again = api.json("GET", f"searches/{key}")
        assert (again["state"], hits_of(again)) == ("stopped", [hit])
        assert "him" in api.export(again, "csv", tmp_path).read_text()
        assert len(hits_of(api.search("a man"))) == 2


def test_a_full_disk_fails_the_search_and_not_the_server(api, scripted, tmp_path, monkeypatch):
    def write_bytes(path, data, write=Path.write_bytes):
        if path.is_relative_to(tmp_path / "out"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, data)

    key = begin_with_one_hit(api, scripted)["id"]
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_bytes)
        scripted.verdicts = None
        failed = api.search_when(key, lambda x: x["state"] == "failed")
        assert "No space" in failed["error"] and len(hits_of(failed)) == 2
        assert summary(api.export(failed, "summary", tmp_path))["door.mp4"][0] == "2"
    again = api.search("a man")
    assert (again["state"], again["searched"], again["error"]) == ("done", 2, None)


@pytest.mark.parametrize("output", ["disk", "disk/out"])
def test_an_unplugged_disk_stops_exports_and_nothing_goes_under_its_mount_point(
    scripted, cams, tmp_path, output
):
    with served(scripted, cams, output=tmp_path / output) as api:
        first, second = hits_of(search := api.search())
        api.json("PATCH", "review", [{"id": first["id"], "verdict": "reject"}])
        (tmp_path / "disk").rename(tmp_path / "unplugged")
        (tmp_path / "disk").mkdir()
        later = [{"id": second["id"], "note": "him"}]
        for response in (
            api.post(f"/api/searches/{search['id']}/exports", json={"format": "csv"}),
            api.patch("/api/review", json=later),
            api.get("/api/review"),
            api.post("/api/searches", json={"query": "a dog"}),
        ):
            assert response.status_code == 503 and "is gone" in response.json()["error"]
        (tmp_path / "disk").rmdir()  # which it could not be, if it held anything
        (tmp_path / "unplugged").rename(tmp_path / "disk")
        api.json("PATCH", "review", later)
        (row,) = csv.DictReader(api.export(search, "csv", tmp_path).read_text().splitlines())
        assert (row["number"], row["note"]) == ("2", "him")


def test_a_decision_is_saved_though_a_reader_has_the_file_open_as_on_windows(api, monkeypatch):
    def replace(*paths, real=os.replace):
        if next(refusals, False):
            raise PermissionError(errno.EACCES, "Access is denied")
        real(*paths)

    hit, refusals = hits_of(api.search())[0], iter([True] * 5)
    monkeypatch.setattr(os, "replace", replace)
    api.json("PATCH", "review", [{"id": hit["id"], "verdict": "keep"}])
    assert [x["verdict"] for x in api.json("GET", "review")["decisions"]] == ["keep"]
    assert not [*refusals]


def test_an_aborted_upload_and_a_paused_player_log_no_fault(scripted, cams, tmp_path, caplog):
    def request(head):
        client = socket.create_connection(("127.0.0.1", api.base_url.port))
        guard = f"host: 127.0.0.1:{api.base_url.port}\r\nauthorization: Bearer {api.token}"
        client.sendall(f"{head}\r\n{guard}\r\n\r\n".encode())
        return client

    with (cams / "door.mp4").open("ab") as file:  # more than the sockets' buffers hold
        file.write((size := 40 * 10**6).to_bytes(4, "big") + b"free" + bytes(size - 8))
    with served(scripted, cams, output=tmp_path / "out") as api:
        request("POST /api/pictures HTTP/1.1\r\ncontent-length: 999").close()
        door = api.search()["sections"][0]["video"]
        player = request(f"GET /api/videos/{door['id']}/file?footage={door['footage']} HTTP/1.1")
        assert b" 200 " in player.recv(100)
    player.close()
    assert [x.getMessage() for x in caplog.records if x.levelno >= logging.WARNING] == []


@pytest.mark.parametrize(
    ("codec", "is_direct"),
    [("aac", True), ("ac3", False), ("alac", False), ("adpcm_ima_qt", False)],
)
def test_a_file_whose_sound_a_browser_lacks_is_played_in_pieces(
    numbered, tmp_path, codec, is_direct
):
    video = tmp_path / "door.mov"
    ffmpeg("-i", numbered, "-f", "lavfi", "-i", "sine=d=6", "-c:v", "copy", "-c:a", codec, video)
    with served(ScriptedSession({"door": (tube(1, 2),)}), video, output=tmp_path / "out") as api:
        door = api.search()["sections"][0]["video"]
        path, asked = f"/api/videos/{door['id']}", {"footage": door["footage"], "duration": 6}
        assert api.get(f"{path}/playback", params=asked).json()["direct"] == is_direct
        assert b"mp4a" in api.get(f"{path}/pieces/0", params=asked).content
