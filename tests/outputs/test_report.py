"""The HTML report, in headless Chromium."""

import os
import shutil
from dataclasses import replace

import pytest
from helpers import ffmpeg, result_for, run, tube
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from artstvg_cli import render
from artstvg_cli.results import QueryResult, Timeline

NASTY = "\"></h2><script>document.title='hacked'</script> <img src=x> 100% 红色"
FRAME_NUMBER = """
    const video = document.querySelector("video"), canvas = document.createElement("canvas");
    const context = canvas.getContext("2d", { willReadFrequently: true });
    context.drawImage(video, 0, 0, 80, 60);
    const bits = [...Array(8).keys()].map(i => context.getImageData(10 * i + 5, 4, 1, 1).data[0]);
    return bits.reduce((sum, level, i) => sum + ((level > 128) << i), 0);
"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("THE REPORT WAS NOT TESTED: chromium and chromedriver are not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost",
        "--allow-file-access-from-files",  # so that a test can read the player's pixels
        "--window-size=1300,900",
        f"--user-data-dir={tmp_path_factory.mktemp('browser')}",
    ]
    for flag in flags + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def wait_for(browser, condition):
    script = f"const video = document.querySelector('video'); return {condition}"
    WebDriverWait(browser, 30).until(lambda _: browser.execute_script(script))


def test_a_click_plays_the_hit_with_its_box_and_text_stays_text(browser, numbered, tmp_path):
    video = tmp_path / "no browser plays this.avi"
    ffmpeg("-i", numbered, "-c:v", "mjpeg", video)
    found = QueryResult(NASTY, (tube(0.2, 0.6), tube(4.4, 5, (160, 60, 320, 180), 0.7)), None)
    missed = QueryResult("a dog", (), tube(0, 0.4, score=0.1), Timeline(0, 0.5, (0.1,) * 12))
    replace(result_for(video), results=(found, missed)).save(tmp_path / "r.json")
    assert run("report", tmp_path / "r.json", "-o", tmp_path / "made/50% #1.html").returncode == 0
    browser.get(((tmp_path / "made").rename(tmp_path / "sent") / "50% #1.html").as_uri())

    assert [h.text for h in browser.find_elements(By.TAG_NAME, "h2")] == [NASTY, "a dog"]
    assert browser.title == "artstvg report"
    assert (
        browser.execute_script("return [...document.images].map(i => i.naturalWidth)") == [360] * 3
    )
    assert browser.find_element(By.CSS_SELECTOR, ".timeline path").size["width"] > 300
    assert "nearest miss" in browser.find_element(By.CSS_SELECTOR, "button.miss").text

    browser.find_elements(By.CSS_SELECTOR, "button.hit")[1].click()
    wait_for(browser, "video.played.length && video.paused && !video.seeking")  # back at its start
    WebDriverWait(browser, 30).until(lambda _: browser.execute_script(FRAME_NUMBER) == 110)
    picture, box = (browser.find_element(By.CSS_SELECTOR, s).rect for s in ("video", "#box"))
    place = [(box[a] - picture[a]) / picture[side] for a, side in (("x", "width"), ("y", "height"))]
    assert place == pytest.approx([0.5, 0.25], abs=0.02)
    assert box["width"] / picture["width"] == pytest.approx(0.5, abs=0.02)
    assert browser.get_log("browser") == []  # no script failed, and nothing was fetched in vain


def test_possible_hits_and_warnings_are_shown(browser, numbered, tmp_path):
    possible = tube(3, 4, score=0.4), tube(0, 1, score=0.3)
    answer = QueryResult("two dogs", (), possible[0], None, possible, (NASTY,))
    replace(result_for(numbered), results=(answer,)).save(tmp_path / "r.json")
    assert run("report", tmp_path).returncode == 0
    browser.get((tmp_path / "r.html").as_uri())
    cards = browser.find_elements(By.CSS_SELECTOR, "button[data-play] b")
    assert [card.text for card in cards] == ["0.40 possible", "0.30 possible"]
    assert NASTY in browser.find_element(By.CSS_SELECTOR, ".warning").text


def test_without_its_video_a_report_still_lists_the_hits(browser, tmp_path):
    result_for(tmp_path / "gone.mp4", tube(1, 2)).save(tmp_path / "r.json")
    done = run("report", tmp_path)
    assert done.returncode == 3 and "gone.mp4" in done.stderr
    browser.get((tmp_path / "r.html").as_uri())
    assert "00:00:01.0 to 00:00:02.0" in browser.find_element(By.TAG_NAME, "button").text


def test_the_annotated_mp4_plays_in_a_browser(browser, numbered, tmp_path):
    browser.get(render(result_for(numbered, tube(1, 2)), tmp_path / "hits.mp4").as_uri())
    wait_for(browser, "video.readyState >= 2 && video.videoWidth == 320 && video.duration == 1")
