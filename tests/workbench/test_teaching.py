"""Decisions rank the hits anew, pinned searches go on, and the page opens on who was there."""

import csv
import json
import shutil
from dataclasses import replace

import pytest
from helpers import ffmpeg, invoke, read_all, tube
from lookalikes import hit
from scripted import ScriptedSession, hits_of, served, until
from selenium.webdriver import ActionChains

DOOR = hit(0, "a", 0.95), hit(1, "b", 0.9), hit(2, "a", 0.85), hit(3, "b", 0.8), hit(4, "c", 0.75)
TOP = "document.querySelector('.card[aria-current=true]').getBoundingClientRect().top"


@pytest.fixture
def scripted():
    return ScriptedSession({"door": DOOR, "yard": (hit(1, "b", 0.7),), "late": (hit(2, "b"),)})


def kinds(api, search):
    sections = api.json("GET", f"searches/{search['id']}")["sections"]
    return {(x["video"]["file"][:4], y["start"]): y["kind"] for x in sections for y in x["hits"]}


def fallen(api, search):
    return sorted(key for key, kind in kinds(api, search).items() if kind == "possible")


def reject(api, search, start, verdict="reject"):
    key = next(x["id"] for x in hits_of(search) if x["start"] == start)
    api.json("PATCH", "review", [{"id": key, "verdict": verdict}])


def add_video(cams, stem):
    ffmpeg("-i", cams / "door.mp4", "-c", "copy", "-metadata", f"title={stem}", cams / ".new.mp4")
    (cams / ".new.mp4").rename(cams / f"{stem}.mp4")


def test_a_lesson_reaches_other_and_later_files_and_the_exports_and_is_taken_back(
    api, cams, tmp_path
):
    reject(api, search := api.search(), 1)
    assert fallen(api, search) == [("door", 3), ("yard", 1)]
    add_video(cams, "late")
    api.search_when(search["id"], lambda x: x["searched"] == 3)
    assert fallen(api, search) == [("door", 3), ("late", 2), ("yard", 1)]
    assert invoke("export", tmp_path / "out", "-o", tmp_path / "a.csv").returncode == 0
    for path in api.export(search, "csv", tmp_path), tmp_path / "a.csv":
        rows = csv.DictReader(path.read_text("utf-8-sig").splitlines())
        assert [float(row["start"]) for row in rows] == [0, 2, 4]
    reject(api, search, 1, None)
    assert fallen(api, search) == []


def test_a_lesson_from_one_camera_holds_in_anothers_search_after_a_restart(
    scripted, cams, tmp_path
):
    with served(scripted, cams, output=tmp_path / "out") as api:
        reject(api, api.search(camera="door"), 1)
    with served(scripted, cams, output=tmp_path / "out") as api:
        assert fallen(api, api.search("A Thing", camera="yard")) == [("yard", 1)]
        assert fallen(api, api.search("another thing")) == []


def test_the_page_ranks_anew_without_moving_what_was_passed_and_undo_takes_it_back(page, api):
    def until_numbers(*numbers):
        page.until(lambda: page.js("results.order.map(x => x.parts[0].hit.number)") == [*numbers])

    page.open(f"{api.url}#{api.search()['id']}")
    ActionChains(page.browser).move_to_element(page.find("video")).perform()
    page.find(".card[aria-current=true]")
    page.press("n", "n")
    top = page.js(TOP)
    page.press("x")  # the third, who is also the first
    page.until(lambda: page.texts(".card .badge")[0].startswith("↓"))
    until_numbers(1, 2, 3, 4, 5, 1)
    assert page.texts(".card .badge")[2] == "0.85 found" and page.js(TOP) == top
    page.press("p", "x")  # the second, who is also the fourth
    until_numbers(1, 2, 3, 5, 4, 1)
    page.press("n", "n", "n")
    page.until_text("#facts", "looks like the rejected hit at 00:00:01.0 in door.mp4")
    page.press("u", "u")
    page.until(lambda: "↓" not in page.text("#list"))
    until_numbers(1, 2, 3, 4, 5, 1)

    page.click_card("#2")  # now the pointer is on the list
    page.press("x")
    page.until(lambda: page.texts(".card .badge")[3].startswith("↓"))
    until_numbers(1, 2, 3, 4, 5, 1)
    ActionChains(page.browser).move_to_element(page.find("video")).perform()
    until_numbers(1, 2, 3, 5, 4, 1)


def new_counts(api):
    return {pin["name"]: pin["new"] for pin in api.json("GET", "status")["pinned"]}


def test_any_number_of_pins_take_in_new_footage_and_outlast_a_restart(scripted, cams, tmp_path):
    queries = [f"thing {n}" for n in range(11)]
    with served(scripted, cams, output=tmp_path / "out") as api:
        ids = [api.search(query)["id"] for query in queries]
        for key in ids:
            api.json("PUT", f"searches/{key}/pin")
        api.json("DELETE", f"searches/{ids.pop()}/pin")
        latest, pinned = api.search("the latest"), queries[:-1]
        assert new_counts(api) == dict.fromkeys(pinned, 0)
        add_video(cams, "late")
        until(lambda: new_counts(api) == dict.fromkeys(pinned, 1))
        api.json("POST", f"searches/{ids[0]}/seen")
        api.search_when(latest["id"], lambda x: x["state"] == "done")
    assert invoke("export", "-o", "a.csv", cwd=_as_default(tmp_path)).returncode == 0
    assert "thing" not in (tmp_path / "a.csv").read_text()

    scripted.script["later"] = (hit(1, "a"), hit(3, "a"))
    add_video(cams, "later")
    (cams / "door.mp4").rename(cams / "gate.mp4")  # its hits are not new
    scripted.script["gate"] = DOOR
    with served(scripted, cams, output=tmp_path / "out") as api:
        until(lambda: {x["state"] for x in api.json("GET", "status")["pinned"]} == {"done"})
        until(lambda: new_counts(api) == dict.fromkeys(pinned, 3) | {pinned[0]: 2})
        search = api.json("GET", f"searches/{ids[0]}")
        api.json("POST", f"searches/{ids[0]}/seen", {"hits": search["new_hits"][:1]})
        past = {
            x["query"]: (x["pinned"], x["new"]) for x in api.json("GET", "searches")["searches"]
        }
        assert (past[pinned[0]], past[queries[-1]]) == ((True, 1), (False, 0))
    assert json.loads((tmp_path / "out/.serve/pins.json").read_text())["pins"] == 1


def _as_default(folder):
    (folder / "artstvg-out").symlink_to(folder / "out")
    return folder


def test_a_hit_that_was_seen_is_not_new_when_its_file_has_grown(scripted, numbered, tmp_path):
    ffmpeg("-i", numbered, "-c", "copy", whole := tmp_path / "whole.ts")
    (folder := tmp_path / "cams").mkdir()
    (folder / "door.ts").write_bytes(whole.read_bytes()[: whole.stat().st_size // 376 * 188])
    scripted.script["door"] = (tube(0, 1),)
    with served(scripted, folder, output=tmp_path / "out") as api:
        api.json("PUT", f"searches/{api.search()['id']}/pin")
        scripted.script["door"] = (tube(0, 1.2, score=0.8), tube(4, 5))
        shutil.copyfile(whole, folder / "door.ts")
        assert until(lambda: len(hits_of(grown := api.search())) == 2 and grown)["new"] == 1


def test_the_page_pins_and_shows_what_is_new(page, api, cams):
    page.open(f"{api.url}#{api.search('<b>a man')['id']}")
    page.find(".card[aria-current=true]")
    page.press("b")
    page.until_text("#pins", "<b>a man")
    page.fill("#query", "a dog")
    page.until("search.latest.query == 'a dog'")
    add_video(cams, "late")
    page.until_text("#pins", "1 new")
    page.click("#pins a")
    page.until(lambda: "new" not in page.text("#pins"))
    assert [text for text in page.texts(".card .new") if text] == ["new"]
    page.click("#pin")
    page.until(lambda: not page.text("#pins"))


def test_the_page_lists_all_cameras_by_time_and_exports_one_mp4(page, scripted, cams, tmp_path):
    for name, new in ("door", "door_20240301_120000"), ("yard", "yard_20240301_120001"):
        (cams / f"{name}.mp4").rename(cams / f"{new}.mp4")
    scripted.script = {
        "door_20240301_120000": (tube(4, 4.4), tube(0, 0.4, score=0.6)),
        "yard_20240301_120001": (tube(1, 1.4),),
    }
    with served(scripted, cams, output=tmp_path / "out") as api:
        page.open(f"{api.url}#{api.search()['id']}")
        page.find(".card[aria-current=true]")
        page.press("t")
        page.until(lambda: [x[-2:] for x in page.texts(".card b")] == ["00", "02", "04"])
        assert ["yard" in text for text in page.texts(".card")] == [False, True, False]
        page.press("e")
        assert len(read_all(page.download(lambda: page.click("[data-format=mp4]")))) == 30


def test_the_page_opens_on_the_visits_and_each_begins_a_search(page, scripted, cams, tmp_path):
    visit = replace(tube(1, 4), kind="person", subject=1)
    scripted.visits = {
        "door": (visit, replace(tube(2, 3), kind="car", subject=2)),
        "late": (visit,),
    }
    with served(scripted, cams, output=tmp_path / "out") as api:
        page.open(api.url)
        page.until_text("#progress", "2 visits")
        add_video(cams, "late")
        page.until_text("#progress", "3 visits (person: 2, car: 1)")
        page.js("document.querySelector('#cameras').scrollIntoView()")  # they load when in view
        loaded = "[...document.querySelectorAll('.strip img[src*=thumbnail]')]"
        page.until(f"{loaded}.filter(x => x.complete && x.naturalWidth).length == 3")
        page.click(".strip button")
        page.until_text("#caption", "Subject 1")
        assert not page.find("#keep").is_enabled() and not page.find("#open-exports").is_enabled()
        page.press("l")
        page.until(lambda: scripted.requests)
        (example,) = scripted.requests[0].examples
        assert example.images[0].box == pytest.approx((100 / 320, 100 / 240, 200 / 320, 200 / 240))

        page.until("search.latest?.state == 'done'")
        page.press("w")
        page.click_card("person")
        page.fill("#start", "1.5")
        page.fill("#end", "3")
        page.press("a")
        page.until(lambda: scripted.requests[-1].actions)
        (action,) = scripted.requests[-1].actions
        assert action.span_s == (1.5, 3) and action.tube.boxes and action.path.name == "door.mp4"
        page.until_text("#filters", "moving like door-00.00.01")


def test_a_hit_or_a_marked_stretch_of_footage_is_an_example_of_a_movement(page, api, scripted):
    page.open(api.url)
    page.until_paused_at(0)
    assert not page.find("#same-movement").is_enabled()
    page.fill("#start", "2")
    page.js("seek(4, false)")
    page.until_paused_at(100)
    page.press("o", "a")
    page.until(lambda: scripted.requests)
    (action,) = scripted.requests[0].actions
    assert action.span_s == (2, 4) and not action.tube.boxes
    page.until("search.latest?.state == 'done'")
    page.click_card("#2")
    page.press("a")
    page.until(lambda: scripted.requests[-1].actions[0].span_s == (1, 1.5))


@pytest.mark.parametrize(
    "body",
    [{}, {"hit": "../x.json#1"}, {"video": "door", "start": 2, "end": 1}, {"start": "soon"}],
)
def test_a_bad_example_is_refused(api, body):
    videos = until(lambda: [x for x in api.json("GET", "videos")["videos"] if x.get("footage")])
    response = api.post("/api/examples", json=body | {"video": videos[0]["id"]} if body else body)
    assert response.status_code == 400, response.text
