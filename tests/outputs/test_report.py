"""The HTML report, in headless Chromium."""

import json
import os
import shlex
import shutil
from dataclasses import replace

import opentimelineio as otio
import pytest
from helpers import FIRST_PASS, ffmpeg, invoke, read_all, result_for, tube
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from artstvg_cli import render
from artstvg_cli.core.results import QueryResult, Timeline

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
    missed = QueryResult("a dog", (), tube(0, 0.4, score=0.15), Timeline(0, 0.5, (0.1,) * 12))
    replace(result_for(video), results=(found, missed)).save(tmp_path / "r.json")
    assert (
        invoke("report", tmp_path / "r.json", "-o", tmp_path / "made/50% #1.html").returncode == 0
    )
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


def test_the_box_is_hidden_while_the_target_is(browser, numbered, tmp_path):
    result_for(numbered, replace(tube(1, 4), gaps=((2, 3),))).save(tmp_path / "r.json")
    assert invoke("report", tmp_path).returncode == 0
    browser.get((tmp_path / "r.html").as_uri())
    wait_for(browser, "video.readyState >= 2")
    for time_s, state in (2.5, "hidden"), (3.5, "visible"):
        browser.execute_script(f"video.currentTime = {time_s} - hit.shift")
        wait_for(browser, f"document.querySelector('#box').getAttribute('visibility') == '{state}'")


def test_possible_hits_and_warnings_are_shown(browser, numbered, tmp_path):
    possible = tube(3, 4, score=0.4), tube(0, 1, score=0.3, verified=False)
    answer = QueryResult("two dogs", (), possible[0], None, possible, (NASTY,))
    replace(result_for(numbered), results=(answer,)).save(tmp_path / "r.json")
    assert invoke("report", tmp_path).returncode == 0
    browser.get((tmp_path / "r.html").as_uri())
    cards = browser.find_elements(By.CSS_SELECTOR, "button[data-play] b")
    assert [card.text for card in cards] == [
        "#1 0.40 possible, verified",
        "#2 0.30 possible, not verified",
    ]
    assert NASTY in browser.find_element(By.CSS_SELECTOR, ".warning").text


def test_without_its_video_a_report_still_lists_the_hits(browser, tmp_path):
    result_for(tmp_path / "gone.mp4", tube(1, 2)).save(tmp_path / "r.json")
    done = invoke("report", tmp_path)
    assert done.returncode == 3 and "gone.mp4" in done.stderr
    browser.get((tmp_path / "r.html").as_uri())
    assert "00:00:01.0 to 00:00:02.0" in browser.find_element(By.CSS_SELECTOR, "button.hit").text


def test_zones_are_drawn_and_dragged_and_empty_videos_fold_into_a_line(browser, numbered, tmp_path):
    zone = ((0, 0), (160, 0), (160, 120))
    replace(result_for(numbered, tube(1, 2)), zones=(zone,)).save(tmp_path / "z.json")
    missed = (QueryResult("a thing", (), tube(0, 1, score=0.02)),)
    for n in range(499):
        replace(result_for(tmp_path / f"{n}.mp4"), results=missed).save(tmp_path / f"{n}.json")
    assert invoke("report", tmp_path).returncode == 0
    browser.get((tmp_path / "hits.html").as_uri())
    assert browser.find_element(By.TAG_NAME, "details").text == "Not found in 499 videos"
    assert len(browser.find_elements(By.TAG_NAME, "article")) == 1
    picture, drawn = (browser.find_element(By.CSS_SELECTOR, s) for s in ("video", ".zones"))
    width, height = picture.size["width"], picture.size["height"]
    assert drawn.size["height"] / height == pytest.approx(0.5, abs=0.02)
    drag = ActionChains(browser).send_keys("z").move_to_element(picture).click_and_hold()
    drag.move_by_offset(-width // 8, height // 4).release().perform()
    flag, shares = browser.find_element(By.ID, "flag").get_attribute("value").split()
    shares = [float(share.removesuffix("%")) for share in shares.split(",")]
    assert flag == "--zone" and shares == pytest.approx([37.5, 50, 50, 75], abs=1)


def test_from_a_first_lead_to_a_checked_cut_list(browser, artstvg, bikes, tmp_path):
    def command(*arguments):
        done = artstvg(*arguments, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout

    # A man in a suit, and a cyclist whom the recorder split over two files.
    (tmp_path / "cameras").mkdir()
    names = "road_20240301_142500", "door_20240301_142600", "door_20240301_142602"
    for name, part in zip(names, ("1.25:1.85", "4.3:4.9", "4.9:5.4"), strict=True):
        slowed = f"trim={part},setpts=3*(PTS-STARTPTS),fps=25"
        ffmpeg("-i", bikes, "-vf", slowed, tmp_path / f"cameras/{name}.mp4")
    table = command("ground", "cameras", "a man", "--top", 1, "--no-video", *FIRST_PASS)
    assert all(f"{name}.mp4" in table for name in names) and "2024-03-01 14:26:02" in table
    command("report", "artstvg-out", "-o", "leads.html")
    browser.get((tmp_path / "leads.html").as_uri())
    assert len(browser.find_elements(By.CSS_SELECTOR, ".lane")) == 2
    assert len(browser.find_elements(By.CSS_SELECTOR, ".lane .event")) == 2

    def card(name):
        return browser.find_element(By.CSS_SELECTOR, f".hit[data-hit*='{name}']")

    card(names[0]).click()
    ActionChains(browser).send_keys("x").perform()
    card(names[2]).click()
    for field, text in (("start", "0.4"), ("end", "1.2"), ("note", "keeps his helmet on")):
        browser.find_element(By.ID, field).send_keys(Keys.CONTROL, "a", Keys.NULL, text, Keys.ENTER)
    like = shlex.split(browser.find_element(By.ID, "like").get_attribute("value"))
    browser.refresh()
    assert "Rejected" in card(names[0]).text and "Kept, trimmed, keeps his" in card(names[2]).text
    saving = {"behavior": "allow", "downloadPath": str(tmp_path)}
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", saving)
    browser.find_element(By.ID, "save").click()
    WebDriverWait(browser, 30).until(lambda _: (tmp_path / "leads.review").exists())
    assert browser.get_log("browser") == []

    lines = command(*like[1:], "--json", "--no-video").splitlines()
    answers = [json.loads(line)["results"][0] for line in lines]  # door, door, road
    assert [len(answer["tubes"]) for answer in answers] == [1, 1, 0]
    assert answers[0]["query"] == f"like {names[2]}.json#1"

    kept = "export", "artstvg-out", "--review", "leads.review", "--format"
    clips = command(*kept, "clips", "-o", "clips").split()
    assert clips == [f"clips/{name}-00.00.00-a-man-unverified-hit1.mp4" for name in names[1:]]
    assert len(read_all(tmp_path / clips[1])) == 20
    _, edl = command(*kept, "edl").split()
    (clip,) = otio.adapters.read_from_file(str(tmp_path / edl), rate=25).find_clips()
    assert (clip.source_range.start_time.value, clip.source_range.duration.value) == (10, 20)
    assert clip.markers[0].name == "#1 a man: keeps his helmet on"


def test_the_annotated_mp4_plays_in_a_browser(browser, numbered, tmp_path):
    browser.get(render(result_for(numbered, tube(1, 2)), tmp_path / "hits.mp4").as_uri())
    wait_for(browser, "video.readyState >= 2 && video.videoWidth == 320 && video.duration == 1")
