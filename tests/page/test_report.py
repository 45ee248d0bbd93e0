"""What is particular to a report, in headless Chromium."""

import json
import shlex
from dataclasses import replace

import opentimelineio as otio
import pytest
from helpers import FIRST_PASS, ffmpeg, invoke, read_all, result_for, tube

from artstvg_cli import render
from artstvg_cli.core.results import QueryResult, Timeline

NASTY = "\"></h2><script>document.title='hacked'</script> <img src=x> 100% 红色"


def test_a_report_that_was_sent_on_plays_and_lists_each_query(page, numbered, tmp_path):
    found = QueryResult(NASTY, (tube(0.2, 0.6), tube(4.4, 5, score=0.7)), None)
    missed = QueryResult("a dog", (), tube(0, 0.4, score=0.15), Timeline(0, 0.5, (0.1,) * 12))
    replace(result_for(numbered), results=(found, missed)).save(tmp_path / "r.json")
    assert invoke("report", tmp_path, "-o", tmp_path / "made/50% #1.html").returncode == 0
    page.open(((tmp_path / "made").rename(tmp_path / "sent") / "50% #1.html").as_uri())
    assert page.texts("h2") == [NASTY, "a dog"] and page.browser.title == "artstvg report"
    page.until("[...document.images].filter(image => image.naturalWidth == 320).length == 3")
    assert page.find(".chart .searched").size["width"] > 300
    assert "nearest miss" in page.text(".card.miss")
    page.click_card("#2")
    page.until_paused_at(124)
    assert page.browser.get_log("browser") == []  # nothing was fetched in vain


def test_possible_hits_and_warnings_are_shown(page, numbered, tmp_path):
    possible = tube(3, 4, score=0.4), tube(0, 1, score=0.3, verified=False)
    answer = QueryResult("two dogs", (), possible[0], None, possible, (NASTY,))
    replace(result_for(numbered), results=(answer,)).save(tmp_path / "r.json")
    assert invoke("report", tmp_path).returncode == 0
    page.open((tmp_path / "r.html").as_uri())
    assert page.texts(".card .badge") == ["0.40 possible", "0.30 possible, not verified"]
    assert NASTY in page.text(".warning")


def test_without_its_video_a_report_still_lists_the_hits(page, tmp_path):
    result_for(tmp_path / "gone.mp4", tube(1, 2)).save(tmp_path / "r.json")
    done = invoke("report", tmp_path)
    assert done.returncode == 3 and "gone.mp4" in done.stderr
    page.open((tmp_path / "r.html").as_uri())
    assert "00:00:01.0 to 00:00:02.0" in page.text(".card.hit")
    page.until_text("#notice", "was not at hand")


def test_zones_are_drawn_and_dragged_and_empty_videos_fold_into_a_line(page, numbered, tmp_path):
    zone = ((0, 0), (160, 0), (160, 120))
    replace(result_for(numbered, tube(1, 2)), zones=(zone,)).save(tmp_path / "z.json")
    missed = (QueryResult("a thing", (), tube(0, 1, score=0.02)),)
    for n in range(499):
        replace(result_for(tmp_path / f"{n}.mp4"), results=missed).save(tmp_path / f"{n}.json")
    assert invoke("report", tmp_path).returncode == 0
    page.open((tmp_path / "hits.html").as_uri())
    assert page.text("summary") == "Not found in 499 videos" and len(page.texts(".heading")) == 1
    picture, drawn = page.find("video"), page.find(".zones")
    assert drawn.size["height"] / picture.size["height"] == pytest.approx(0.5, abs=0.02)
    page.drag_zone()
    flag, shares = page.value("#flag").split()
    shares = [float(share.removesuffix("%")) for share in shares.split(",")]
    assert flag == "--zone" and shares == pytest.approx([37.5, 50, 50, 75], abs=1)


def test_from_a_first_lead_to_a_checked_cut_list(page, artstvg, bikes, tmp_path):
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
    command("export", "artstvg-out", "--format", "clips", "-o", "cameras/cuts")
    command("report", "artstvg-out", "-o", "cameras/leads.html")
    page.open((tmp_path / "cameras/leads.html").as_uri())
    assert len(page.texts(".lane")) == 2 and page.text("#title").endswith("as 2 events")

    page.click_card("14:25:00")
    page.press("x")
    page.click_card("14:26:00")
    first_s = page.js("player.event.parts[1].offset")
    for field, text in ("#start", first_s + 0.4), ("#end", first_s + 1.2), ("#note", "a helmet"):
        page.fill(field, str(text))
    like = shlex.split(page.value("#like"))
    page.until_saved()
    page.browser.refresh()
    page.until(lambda: {*page.texts(".hit em")} == {"Rejected", "Kept, trimmed, a helmet"})
    review = page.download(lambda: page.click("#save"))
    assert review.name == "leads.review" and page.browser.get_log("browser") == []

    # The clips and the report's videos lie among the sources, and are not searched.
    lines = command(*like[1:], "--json", "--no-video").splitlines()
    answers = [json.loads(line)["results"][0] for line in lines]  # door, door, road
    assert [len(answer["tubes"]) for answer in answers] == [1, 1, 0]
    assert answers[0]["query"] == f"like {names[1]}.json#1"

    kept = "export", "artstvg-out", "--review", review, "--format"
    (clip,) = command(*kept, "clips", "-o", "clips").split()
    assert clip == f"clips/{names[2]}-00.00.00-a-man-unverified-hit1.mp4"
    assert len(read_all(tmp_path / clip)) == 20
    (edl,) = command(*kept, "edl").split()
    (clip,) = otio.adapters.read_from_file(str(tmp_path / edl), rate=25).find_clips()
    assert (clip.source_range.start_time.value, clip.source_range.duration.value) == (10, 20)
    assert clip.markers[0].name == "#1 a man: a helmet"


def test_the_annotated_mp4_plays_in_a_browser(page, numbered, tmp_path):
    page.open(render(result_for(numbered, tube(1, 2)), tmp_path / "hits.mp4").as_uri())
    plays = "video.readyState >= 2 && video.videoWidth == 320 && video.duration == 1"
    page.until(f"(video => {plays})(document.querySelector('video'))")
