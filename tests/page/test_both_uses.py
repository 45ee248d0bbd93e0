"""Reviewing, which must work alike in a report and on the server's page."""

import csv
import re
import shutil
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest
from browsing import FRAME_NUMBER
from helpers import ffmpeg, invoke, tube
from scripted import ScriptedSession, served
from selenium.webdriver import ActionChains, Keys

from artstvg_cli.core.questions import answer_of
from artstvg_cli.core.results import Evidence, TimedStep
from artstvg_cli.query.reader import read

NASTY = "\"></h2><script>document.title='hacked'</script> <img src=x> 100% 红色"
ELSEWHERE = 0, 50, 60, 150


class Use:
    """Footage in `cams`, searched into `out`. Showing it again is a later search, in a new page."""

    def __init__(self, page, numbered):
        self.page, self.numbered, self.stack = page, numbered, ExitStack()
        self.qualities = iter(["balanced", "best", "fast"])  # so that no search is skipped as done

    def show(self, script, query="a thing", name="leads"):
        self.page.open(url := self.make(script, query, name))
        self.page.find(".card[aria-current=true]")
        return url

    def session_for(self, script):
        Path("cams").mkdir(exist_ok=True)
        for stem in script:
            if not [*Path("cams").glob(f"{stem}.*")]:  # each has a checksum of its own
                tag = "-metadata", f"title={stem}"
                ffmpeg("-i", self.numbered, "-c", "copy", *tag, f"cams/{stem}.mp4")
        return ScriptedSession(script, next(self.qualities))

    def exported(self, *fields):
        self.page.until_saved()
        done = invoke("export", "out", "--review", self.review(), "-o", "x.csv")
        assert done.returncode == 0, done.stderr
        table = csv.DictReader(Path("x.csv").read_text("utf-8-sig").splitlines())
        return sorted(tuple(row[name] for name in fields) for row in table)


class Report(Use):
    def make(self, script, query="a thing", name="leads"):
        output = "out" if name == "leads" else name
        assert all(
            x.saved for x in self.session_for(script).ground_folder("cams", query, output=output)
        )
        assert invoke("report", output, "-o", f"{name}.html").returncode == 0
        return Path(f"{name}.html").absolute().as_uri()

    def review(self):
        return self.page.download(lambda: self.page.click("#save"))


class Server(Use):
    def make(self, script, query="a thing", name="leads"):
        if name == "leads":
            self.stack.close()
        session, output = self.session_for(script), "out" if name == "leads" else name
        api = self.stack.enter_context(served(session, "cams", output=output))
        return f"{api.url}#{api.search(query)['id']}"

    def review(self):
        return "out/decisions.review"


@pytest.fixture(params=[Report, Server])
def use(request, page, numbered, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with (made := request.param(page, numbered)).stack:
        yield made


def test_a_click_plays_the_hit_with_its_box_and_text_stays_text(use, page, numbered):
    Path("cams").mkdir()
    ffmpeg("-i", numbered, "-c:v", "mjpeg", "cams/<b>no browser_20240301_142500.avi")
    told = replace(
        tube(4.4, 5, (160, 60, 320, 180), 0.7),
        steps=(TimedStep("fall", NASTY, 4.5, 4.8),),
        evidence=(Evidence(NASTY, 0.8),),
    )
    use.show({"<b>no browser_20240301_142500": (tube(0.2, 0.6), told)}, NASTY)
    page.click_card("#2")
    page.until_paused_at(124)
    page.fill("#note", NASTY)
    card = page.text(".card[aria-current=true]")
    assert "2024-03-01 14:25:04" in card and "0.70 found" in card
    assert f"{NASTY} at 00:00:04.5" in card and f"{NASTY} 0.80" in card and card.count(NASTY) == 3
    assert "<b>no browser" in page.text("#caption") and NASTY in page.text("#caption")
    assert page.browser.title != "hacked" and page.js("document.images.length") == 2
    page.until("[...document.images].every(image => image.naturalWidth == 320)")
    picture, box = page.find("video").rect, page.find("#box").rect
    place = [box["x"] - picture["x"] - picture["width"] / 2, box["y"] - picture["y"], box["height"]]
    assert [x / picture["height"] for x in place] == pytest.approx([0, 0.25, 0.5], abs=0.02)
    assert use.exported("note") == [("",), (NASTY,)]
    assert page.browser.get_log("browser") == []  # nothing was fetched in vain


def test_decisions_outlast_another_search_which_leaves_one_card_for_each_hit(use, page):
    use.show({"a": (tube(1, 2), tube(3, 4, score=0.8), tube(3, 4, ELSEWHERE, 0.7))})
    page.press("k")
    page.fill("#note", "him")
    page.press("n", "x")
    page.until_saved()
    # Every score, end and box has moved a little, and the order has changed.
    moved = 105, 98, 204, 203
    later = tube(3.1, 4, ELSEWHERE, 0.95), tube(2.9, 4.1, moved, 0.85), tube(1.1, 2.1, moved, 0.6)
    use.show({"a": later})
    page.until_text("#tally", "1 kept, 1 rejected, 1 undecided")
    assert page.texts(".card em") == ["", "Rejected", "Kept, him"]
    assert use.exported("start", "note") == [("1.1", "him"), ("3.1", "")]


def test_two_tabs_agree_and_another_page_keeps_its_own(use, page):
    script = {"a": (tube(1, 2), tube(3, 4, score=0.8))}
    url = use.show(script)
    second = page.new_tab(url)
    page.until_text("#tally", "2 undecided")
    page.click_card("#1")
    page.fill("#note", "from the second")
    page.to(page.tab).press("k", "n", "x")
    for tab in second, page.tab:
        page.to(tab).until(lambda: page.texts(".card em") == ["Kept, from the second", "Rejected"])
    page.new_tab()
    use.show(script, name="other")
    page.click_card("#2")
    page.press("k")
    page.until_saved()
    assert page.texts(".card em") == ["", "Kept"]
    page.to(page.tab).browser.refresh()
    page.until_text("#tally", "1 kept, 1 rejected")
    assert use.exported("start", "note") == [("1.0", "from the second")]


def many(count):
    """Hits that differ in time or place, the first being the best."""
    corners = ((n // 100 % 10 * 32, 40 + n // 1000 * 20, n % 100 * 0.05) for n in range(count))
    return tuple(
        tube(round(at_s, 2), round(at_s + 0.04, 2), (x, y, x + 30, y + 18), 0.99 - n * 4e-5)
        for n, (x, y, at_s) in enumerate(corners)
    )


def test_rejecting_the_undecided_reaches_every_hit(use, page):
    use.show({"a": many(510)})
    page.press("k")
    page.click("#reject-rest")
    page.until_text("#tally", "1 kept, 509 rejected, 0 undecided")
    assert use.exported("number") == [("1",)]
    page.click("#undo")
    assert len(use.exported("number")) == 510


def test_the_last_of_ten_thousand_hits_is_reached_with_few_cards_in_the_page(use, page):
    use.show({"a": many(10_000)})
    assert "10,000 hits" in page.text("#title")
    page.until(lambda: page.js("$('main').scrollTop = 1e7") and "#10000" in page.text(".card"))
    assert len(page.texts(".card")) < 150
    page.click_card("#10000")
    page.press("k")
    page.click("#reject-rest")
    assert use.exported("number") == [("10000",)]


def test_bars_that_touch_on_the_timeline_are_drawn_as_one(use, page):
    use.show({"a": (tube(4, 5), tube(1, 3), tube(1.5, 2), tube(3, 3.5))})
    path = page.until("$('.lane .hit')?.getAttribute('d')")
    # The lane is 1000 wide for these 6 s. Each bar is drawn as start, end, start.
    times_s = [6 * float(x) / 1000 for x in re.findall(r"[MH]([\d.]+)", path)]
    assert times_s == pytest.approx([1, 3.5, 1, 4, 5, 4], abs=0.01)


def test_an_event_over_two_files_stays_selected_and_has_one_note(use, page):
    first, second = "door_20240301_142500", "door_20240301_142506"
    use.show({first: (tube(5, 6), tube(1, 2, score=0.6)), second: (tube(0, 0.8),)})
    assert page.text("#title") == "3 hits in 2 videos, as 2 events"
    page.click_card("runs over 2 files")
    page.find("#note").send_keys("before ")
    page.until_paused_at(19)
    page.press("and after", Keys.ESCAPE)
    assert "runs over 2 files" in page.text(".card[aria-current=true]")
    assert use.exported("start", "note") == [("0.0", ""), ("1.0", ""), ("5.0", "before and after")]
    page.fill("#start", "6.2")  # which is in the second file
    assert use.exported("start", "note") == [("0.2", "before and after"), ("1.0", "")]


def test_a_trim_takes_the_time_that_is_shown_and_playing_stops_there(use, page):
    use.show({"a": (tube(1, 5),)})
    page.until_paused_at(25)
    scrub, frames = page.find("#scrub"), []
    for key, share in ("i", -0.15), ("o", 0.05):
        move = ActionChains(page.browser).move_to_element_with_offset
        move(scrub, round(share * scrub.size["width"]), 0).click().perform()
        page.until("player.sought == null && !video.seeking")
        shown_s = float(page.text("#clock")[-5:])
        page.until_paused_at(int(shown_s * 25 + 0.03))
        page.press(key)
        assert float(page.value("#start" if key == "i" else "#end")) == shown_s
        frames.append(page.js(FRAME_NUMBER))
    assert 45 < frames[0] < 60 and 75 < frames[1] < 90
    page.click_card("#1")
    page.until("player.isPlaying")
    page.until_paused_at(frames[1] - 1, frames[1])
    assert use.exported("end") == [(str(shown_s),)]


def test_the_box_is_hidden_while_the_target_is(use, page):
    use.show({"a": (replace(tube(1, 4), gaps=((2, 3),)),)})
    for frame, state in (62, "hidden"), (87, "visible"):
        page.js(f"seek({frame / 25}, false)")
        page.until_paused_at(frame)
        assert page.find("#box").get_attribute("visibility") == state


def test_an_old_tab_says_that_it_is_out_of_date_and_plays_no_other_video(use, page):
    use.show({"b": (tube(1, 2), tube(4, 5, score=0.8))})
    page.until_paused_at(25)
    shutil.rmtree("out" if isinstance(use, Report) else "cams")
    use.make({"a": (tube(2.5, 6),), "b": (tube(0, 0.4),)})
    page.until_text("#alerts", "This page is out of date")
    page.click_card("#2")
    page.until(f"$('#notice').innerText.includes('cannot be played') || {FRAME_NUMBER} == 124")


def test_every_decision_can_be_undone_even_after_a_reload(use, page):
    use.show({"a": (tube(1, 2), tube(3, 4, score=0.8))})
    states = [page.text(".card")]
    for change in (
        lambda: page.press("k"),
        lambda: page.fill("#end", "1.5"),
        lambda: page.fill("#note", "a whole note"),
        lambda: page.click("#untrim"),
        lambda: page.press("n", "x"),
    ):
        change()
        states.append(page.text(".card"))
    assert len({*states}) == 6
    page.until_saved()
    page.browser.refresh()
    while states:
        page.until(lambda: page.text(".card") == states[-1])
        states.pop()
        page.press("u")
    assert use.exported("end", "note") == [("2.0", ""), ("4.0", "")]


CONTROLS = """[...($("dialog[open]") ?? document).querySelectorAll("button, input, select")]
    .filter(one => one.checkVisibility() && !one.matches(":disabled"))"""


def assert_all_is_reached_by_tab(page):
    """Controls are compared by index, because saving a decision replaces some elements."""
    controls, reached = page.js(f"{CONTROLS}.map(one => one.outerHTML)"), []
    boxes = page.js(f"{CONTROLS}.map(one => one.getBoundingClientRect())")
    width = page.js("innerWidth")
    assert all(box["left"] >= 0 and box["right"] <= width for box in boxes)
    for _ in range(len(controls) + 5):
        page.press(Keys.TAB)
        reached.append(page.js(f"{CONTROLS}.indexOf(document.activeElement)"))
    assert [html for number, html in enumerate(controls) if number not in reached] == []
    assert page.js("document.documentElement.scrollWidth <= innerWidth")


def tab_to(page, selector):
    has_focus = "document.activeElement === document.querySelector(arguments[0])"
    page.until(lambda: page.js(has_focus, selector) or page.press(Keys.TAB))


def test_all_can_be_done_by_keyboard_in_a_phones_width(use, page):
    page.set_width(390)
    use.show({"a_very_long_name" * 5: (tube(1, 3), tube(4, 5, score=0.8))}, "a" + " long" * 30)
    page.until_paused_at(25)
    page.press(Keys.RIGHT, Keys.RIGHT, "i", "z")
    assert_all_is_reached_by_tab(page)
    tab_to(page, "#note")
    page.press("typed", Keys.ESCAPE)
    tab_to(page, ".card[aria-current=false]")
    page.press(Keys.ENTER, "x")
    assert page.js("$('video').getBoundingClientRect().top >= 0")
    if isinstance(use, Server):
        for opener in "#open-exports", "#open-footage", "#open-history":
            tab_to(page, opener)
            page.press(Keys.ENTER)
            assert page.texts("dialog[open]")
            assert_all_is_reached_by_tab(page)
            page.press(Keys.ESCAPE)
    assert use.exported("start", "note") == [("1.4", "typed")]


def test_the_box_is_hidden_where_a_hit_was_made_longer(use, page):
    use.show({"a": (tube(1, 2),)})
    page.fill("#end", "2.8")
    page.js("seek(2.4, false)")
    page.until_paused_at(60)
    assert page.find("#box").get_attribute("visibility") == "hidden"


def test_a_count_leads_the_list_and_follows_what_is_kept_and_rejected(use, page, monkeypatch):
    def counting(session, *arguments, search=ScriptedSession.search):
        result = search(session, *arguments)
        (answer,), van = result.results, replace(tube(4, 5, score=0.2), subject=9, kind="van")
        answer = replace(answer, plan=read(answer.query), possible=(van,))
        return replace(result, results=(replace(answer, answer=answer_of(answer)),))

    def totals():
        return page.find(".totals").text.splitlines()

    monkeypatch.setattr(ScriptedSession, "search", counting)
    car, again = (replace(tube(a, a + 1, score=1 - a / 10), subject=1, kind="car") for a in (0, 2))
    use.show({"gate": [car, again], "yard": [replace(again, kind="truck")]}, "how many vehicles?")
    assert totals()[0] == "Answer: 2 (car: 1, truck: 1), and 2 more possible"
    assert [line.split(": ", 1)[1][:12] for line in totals()[1:]] == [
        "1 (car: 1), ",
        "1 (truck: 1)",
    ]
    page.press("x")  # the car has another appearance
    assert totals()[0].startswith("Answer: 2 ")
    page.press("n", "x")
    assert totals()[0] == "Answer: 1 (truck: 1), and 2 more possible"
    page.click_card("0.20")
    page.press("k")
    assert totals()[0] == "Answer: 2 (van: 1, truck: 1), and 1 more possible"
