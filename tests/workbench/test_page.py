"""What only the server's page does, in headless Chromium."""

import zipfile

import cv2
import pytest
from helpers import ffmpeg, read_all, tube
from scripted import served
from selenium.webdriver import Keys

from artstvg_cli.video import probe

DROP = """((bytes, transfer = new DataTransfer()) => {
    transfer.items.add(new File([Uint8Array.from(bytes)], "<i>him.png"));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer: transfer, bubbles: true }));
})(arguments[0])"""


def test_a_search_is_read_followed_stopped_and_found_again(page, api, scripted, cams):
    (cams / "<b>bad.mp4").write_text("This is no video.")
    scripted.verdicts = 0
    page.open(api.url)
    page.until_text("#title", "Ask about your footage")
    page.until_text("#failures", "1 failed")
    page.press("a man in a red jacket falls")
    page.until(lambda: all(word in page.text("#reading") for word in ("red jacket", "fall")))
    page.press(Keys.ENTER)
    page.until_text("#title", "0 hits so far, 3 being checked")
    assert page.texts(".card .badge") == ["being checked"] * 3
    assert not page.find("#keep").is_enabled()
    scripted.verdicts = 2
    page.until(lambda: page.texts(".card .badge") == ["0.90 found", "being checked"])
    page.press(Keys.ESCAPE, "k")
    page.click("#stop")
    page.until_text("#progress", "2 videos not searched")
    scripted.verdicts = None
    page.click("#resume")
    page.until_text("#title", "2 hits in 2 videos")
    assert page.texts(".card em") == ["Kept", ""] and "<b>bad.mp4" in page.text("#empty")

    scripted.script = {}
    page.fill("#query", "a giraffe")
    page.until_text("#empty", "Nothing was found")
    page.click("#open-history")
    page.click("#past .entry:last-child")
    page.until(lambda: page.texts(".card em") == ["Kept", ""])
    assert page.value("#query") == "a man in a red jacket falls"


def test_an_empty_folder_and_a_failed_search_say_so(page, scripted, numbered, tmp_path):
    (folder := tmp_path / "empty").mkdir()
    with served(scripted, folder, output=tmp_path / "out") as api:
        page.open(api.url)
        page.until_text("#empty", "There is no video in these folders yet")
        ffmpeg("-i", numbered, "-c", "copy", folder / "door.mp4")
        page.until_paused_at(0)
        page.fill("#query", "?")
        page.until_text("#alerts", "That cannot be searched")
        scripted.prepare = lambda _: [][0]
        page.fill("#query", "a man")
        page.until_text("#title", "The search failed")
        del scripted.prepare
        page.click("#resume")
        page.until_text("#title", "2 hits in 1 video")
    page.press("k")
    page.until_text("#alerts", "Your latest decisions are not saved")
    assert '"keep"' in page.download(lambda: page.click("#alerts button")).read_text()


def test_a_zone_a_hit_and_a_dropped_picture_each_begin_a_search(page, api, scripted, numbered):
    def next_request(action):
        known, before = len(scripted.requests), page.js("search.latest.id")
        action()
        page.until(f"search.latest?.state == 'done' && search.latest.id != {before!r}")
        return scripted.requests[known]

    page.open(f"{api.url}#{api.search()['id']}")
    page.until_paused_at(25)
    page.drag_zone()
    (zone,), _ = next_request(lambda: page.click("#search-zone")).zones.in_pixels((320, 240))
    assert [*zone[0], *zone[2]] == pytest.approx([120, 120, 160, 180], abs=3)
    page.until_text("#title", "in 1 video")
    assert "in a zone of door" in page.text("#filters") and page.find("#zones .zones")

    page.click_card("#2")
    assert next_request(lambda: page.click("#more")).names[0].startswith("like door-00.00.04-")
    picture = cv2.imencode(".png", read_all(numbered)[0].rgb)[1].tolist()
    (example,) = next_request(lambda: page.js(DROP, picture)).examples
    assert "him" in example.name
    page.js(DROP, [1, 2, 3])
    page.until_text("#alerts", "<i>him.png: not a whole")


def test_every_export_is_a_button(page, api):
    page.open(f"{api.url}#{api.search('a man')['id']}")
    page.until_paused_at(25)
    page.press("x")
    page.click("#open-exports")
    page.click("#spotlight")
    page.find("#follow").send_keys("Follow in 9")
    names = []
    for kind in page.js(
        "[...document.querySelectorAll('[data-format]')].map(x => x.dataset.format)"
    ):
        path = page.download(lambda kind=kind: page.click(f"[data-format={kind}]"))
        names.append(path.name.removeprefix("a-man-"))
        if kind == "clips":
            assert (probe(path).width, probe(path).height) == (134, 240)
        if kind == "report":
            assert "report.html" in zipfile.ZipFile(path).namelist()
    assert names == [
        *("door-00.00.04-a-man-hit2.mp4", "mp4.mp4", "report.zip", "csv.csv", "summary.csv"),
        *("otio.otio", "edl.edl", "vtt.vtt", "mot.txt", "cvat.zip", "coco.zip"),
    ]


def test_a_file_that_browsers_cannot_play_runs_on_from_piece_to_piece(
    page, scripted, numbered, tmp_path
):
    ffmpeg("-stream_loop", 1, "-i", numbered, "-c:v", "mpeg2video", tmp_path / "long.ts")
    scripted.script["long"] = (tube(9.6, 10.4),)
    with served(scripted, tmp_path / "long.ts", output=tmp_path / "out") as api:
        page.open(f"{api.url}#{api.search()['id']}")
        page.until_paused_at(90)
        page.click("#play")
        page.until_paused_at(109)
        assert "pieces/1" in page.js("video.src")
