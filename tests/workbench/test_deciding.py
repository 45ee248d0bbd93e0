"""No decision is lost or made by accident, and the page tells the truth. In headless Chromium."""

import json
import re
import socket
import time
import zipfile

import cv2
import pytest
from helpers import ffmpeg, invoke, read_all, tube
from scripted import Possible, ScriptedSession, hits_of, served
from selenium.webdriver import Keys


def opened(page, api, query="a man", **asked):
    page.open(f"{api.url}#{(search := api.search(query, **asked))['id']}")
    page.find(".card[aria-current=true]")
    return search


def decided(api):
    decisions = api.json("GET", "review")["decisions"]
    return [{name: x[name] for name in ("verdict", "span", "note") if name in x} for x in decisions]


def until_cards(page, *texts):
    page.until(lambda: page.texts(".card em") == [*texts])


def open_report(page, api, search, folder):
    with zipfile.ZipFile(api.export(search, "report", folder.parent)) as archive:
        archive.extractall(folder)
    page.open((folder / "report.html").as_uri())
    page.find(".card[aria-current=true]")


def test_a_reports_decisions_outlast_making_it_again_and_merge_field_by_field(page, api, tmp_path):
    first, second = hits_of(search := api.search("a man in a hat"))
    open_report(page, api, search, tmp_path / "report")
    page.fill("#note", "him")
    page.fill("#end", "1.5")
    page.press("k", "n")  # which takes back the verdict that the trim gave
    page.fill("#note", "mine")
    page.until_saved()
    ours = [{"id": first["id"], "verdict": "keep"}, {"id": second["id"], "note": "theirs"}]
    api.json("PATCH", "review", ours)
    for folder in "report", "report (1)":
        open_report(page, api, search, tmp_path / folder)
        until_cards(page, "Kept, trimmed, him", "mine; theirs")


def test_a_report_that_is_saved_over_another_keeps_its_decisions(page, api, tmp_path):
    search = api.search("a man in a coat")
    assert invoke("report", tmp_path / "out", "-o", tmp_path / "report/report.html").stdout
    page.open((tmp_path / "report/report.html").as_uri())
    page.find(".card[aria-current=true]")
    page.press("x")
    page.until_saved()
    open_report(page, api, search, tmp_path / "report")
    until_cards(page, "Rejected", "")


def test_a_review_is_loaded_in_one_step_and_a_bad_one_changes_nothing(page, api, tmp_path):
    def load(text):
        (tmp_path / "theirs.review").write_text(text, "utf-8-sig")
        page.find("#review-file").send_keys(str(tmp_path / "theirs.review"))

    first, second = hits_of(opened(page, api))
    page.press("x")
    page.fill("#note", "mine")
    theirs = [
        {"id": first["id"], "verdict": "keep", "note": "theirs"},
        {"id": second["id"], "span": [4.2, 4.6]},
        {"id": "of another search", "verdict": "reject"},
    ]
    load(json.dumps({"review": 2, "decisions": theirs}))
    until_cards(page, "Kept, mine; theirs", "trimmed")
    assert all(x in page.text("#alerts") for x in ("2 decisions", "On 1 hit it replaced", "1 more"))
    page.click("#undo")
    until_cards(page, "Rejected, mine", "")
    load('{"review": 2, "decisions": [{"id": "a", "span": [2, 1]}]}')
    page.until_text("#alerts", "theirs.review is not a review")
    page.until_saved()
    assert decided(api) == [{"verdict": "reject", "note": "mine"}, {}]


def test_undo_stays_in_its_search_spares_anothers_words_and_can_be_redone(page, api):
    opened(page, api, "a dog")
    page.press("x")
    page.fill("#query", "a man")
    page.until(lambda: "a man" in page.text("#caption") and "hits in" in page.text("#title"))
    page.fill("#note", "him")
    page.until_saved()
    hit = hits_of(api.search("a man"))[0]
    api.json("PATCH", "review", [{"id": hit["id"], "note": "him with a bag"}])
    page.press("u", "u", "u")
    page.until_saved()
    assert decided(api) == [{"verdict": "reject"}, {"note": "with a bag"}]
    page.press("y")
    until_cards(page, "him with a bag", "")
    assert not page.find("#redo").is_enabled()


def test_what_was_decided_while_the_server_was_down_is_saved_when_it_is_back(
    page, scripted, cams, tmp_path
):
    with socket.create_server(("127.0.0.1", 0)) as probing:
        options = {"output": tmp_path / "out", "port": probing.getsockname()[1]}
    with served(scripted, cams, **options) as api:
        opened(page, api)
    page.press("x")
    page.until_text("#alerts", "not saved")
    with served(scripted, cams, **options) as api:
        opened(page, api, "a dog")
        page.press("u", "k")
        page.until_saved()
        assert decided(api) == [{"verdict": "reject"}, {"verdict": "keep"}]
        page.js("commit([{ id: 'unknown', note: 'a' }])")  # it must not hold back the next
        page.press("n", "k")
        page.until_saved()
        assert len(decided(api)) == 3 and "could not be saved" in page.text("#alerts")
        page.click("#open-exports")
        assert page.download(lambda: page.click("[data-format=csv]"))


def test_typing_on_after_enter_decides_nothing(page, api):
    opened(page, api, "a dog")
    page.find("#note").send_keys("him", Keys.ENTER)
    page.press(" kicks a box")
    page.find("#query").send_keys(Keys.CONTROL, "a", Keys.NULL, "a man", Keys.ENTER)
    page.until(lambda: "a man" in page.text("#caption"))
    page.press(" kicks a box")
    page.until_saved()
    assert page.value("#query") == "a man kicks a box"
    assert decided(api) == [{"note": "him kicks a box"}]


def test_an_example_is_shown_and_no_filter_outlasts_its_sentence(page, api, numbered):
    def until_asked(**fields):
        page.until(lambda: fields.items() <= page.js("search.latest ?? {}").items())

    picture = cv2.imencode(".png", read_all(numbered)[0].rgb)[1].tobytes()
    like = api.post("/api/pictures", content=picture).json()["like"]
    opened(page, api, "", like=like, zones=["0%,0%,90%,90%"], camera="door")
    page.until("$('#filters img').naturalWidth == 320")
    page.click("#filters [aria-label^='Remove: in a zone']")
    until_asked(like=like, zones=[], camera=None)
    page.find("#query").send_keys("a man")
    page.click("#filters [aria-label^='Add: like']")
    page.press(Keys.ENTER)
    until_asked(like=like, query="a man")
    page.fill("#query", "a dog")
    until_asked(like=None, query="a dog")
    opened(page, api, "", like=like)
    page.click("#filters [aria-label^='Remove: like']")
    page.until_text("#title", "Ask about your footage")


def test_a_queued_search_and_the_file_being_read_say_so(page, cams, tmp_path):
    class NeverIndexed(ScriptedSession):
        def index(self, footage, on_progress, keep=True):
            while True:
                on_progress(0)
                time.sleep(0.01)

    (session := NeverIndexed({"door": (tube(1, 2),)})).verdicts = 0
    with served(session, cams, output=tmp_path / "out") as api:
        first, second = (api.json("POST", "searches", {"query": x}) for x in ("a man", "a dog"))
        api.search_when(second["id"], hits_of)
        page.open(f"{api.url}#{first['id']}")
        page.until_text("#progress", 'Waiting until "a dog" is done')
        page.click("#open-footage")
        page.until(lambda: page.texts("#files small") == ["indexing, 0%", "waiting"])


def test_the_title_counts_what_an_export_would_hold(page, cams, tmp_path):
    with served(Possible({}), cams, output=tmp_path / "out") as api:
        opened(page, api)
        page.until_text("#empty", "Nothing was found")
        page.press("k")
        page.until_text("#title", "1 hit in 2 videos")
        assert page.text("#empty") == "" and page.texts(".heading small")[0] == "1 hit"
        page.press("x")
        page.until_text("#title", "0 hits in 2 videos")


ON_TOP = """(node => {
  const { x, y, width, height } = node.getBoundingClientRect();
  return node.contains(document.elementFromPoint(x + width / 2, y + height / 2));
})(document.querySelector(arguments[0]))"""


@pytest.mark.parametrize("width_px", [390, 800])
def test_the_player_the_total_and_the_first_hit_are_in_the_window(page, api, width_px):
    page.set_width(width_px)
    opened(page, api)
    for selector in "video", "#keep", "#title", ".card":
        box = page.js("document.querySelector(arguments[0]).getBoundingClientRect()", selector)
        assert box["top"] >= 0 and box["bottom"] <= 800 and box["right"] <= width_px
    for selector in "#keep", "#title", ".card":  # and no other pane covers them
        assert page.js(ON_TOP, selector)


def test_recordings_that_are_days_apart_are_wide_and_can_be_zoomed(page, numbered, tmp_path):
    def widths():
        path = page.until("$('.lane .hit')?.getAttribute('d')")
        return [float(b) - float(a) for a, b in re.findall(r"M([\d.]+) [\d.]+H([\d.]+)", path)]

    (tmp_path / "cams").mkdir()
    stems = [f"door_202403{day}_142500" for day in ("01", "09")]
    for stem in stems:
        ffmpeg(
            "-i",
            numbered,
            "-c",
            "copy",
            "-metadata",
            f"title={stem}",
            tmp_path / f"cams/{stem}.mp4",
        )
    session = ScriptedSession(dict.fromkeys(stems, (tube(1, 2),)))
    with served(session, tmp_path / "cams", output=tmp_path / "out") as api:
        opened(page, api)
        assert widths() == pytest.approx([69.4, 69.4], abs=0.5) and "left out" in page.text(".axis")
        page.press("+", "+")
        assert widths() == pytest.approx([277.8], abs=1) and "03-09" not in page.text(".axis")
        page.press("n")
        page.until(lambda: "03-09" in page.text(".axis"))
