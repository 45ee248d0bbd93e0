"""Each family of steps with the real models, on drawn footage."""

import json
from dataclasses import replace

import pytest
from helpers import ffmpeg
from puppet import BENT, LYING, SITTING, STANDING, act, film

from artstvg_cli.core.listener import Listener
from artstvg_cli.outputs.captions import weakest_part
from artstvg_cli.search.crops import frames
from artstvg_cli.search.options import Search
from artstvg_cli.video import FrameReader


def assert_found_at(result, time_s):
    """Its one hit is a few seconds around this time."""
    (hit,) = result.tubes
    assert hit.verified and time_s - 3 < hit.start < time_s < hit.end < time_s + 3.5, hit.steps


FALL = (0, {"x": 300}), (3, {}), (3.7, LYING), (7, {})


def test_a_fall_has_one_box_that_follows_him_down(session, tmp_path):
    queries = "a man falls", "a man stands up", "a man walks in"
    fall, *absent = session.ground(film(tmp_path, *FALL), queries).results
    assert_found_at(fall, 3.4)
    before, after = fall.top.boxes_at([fall.top.start, fall.top.end])
    assert before[3] - before[1] > 2 * (after[3] - after[1]) and after[2] - after[0] > 170
    assert not any(result.tubes for result in absent)


def test_all_stages_of_all_queries_share_one_more_pass(agreeing, tmp_path, monkeypatch):
    passes, video = [], tmp_path / "cannot_seek.ts"
    ffmpeg("-i", film(tmp_path, *FALL, (12, {})), "-c", "copy", video)
    monkeypatch.setattr(frames, "FrameReader", lambda *x: passes.append(x) or FrameReader(*x))
    results = agreeing.ground(video, ["a man falls", "a man in a room"]).results
    assert all(result.top.verified for result in results) and len(passes) == 1


def test_a_fall_may_begin_lying_on_a_bed(session, tmp_path):
    script = (0, LYING | {"x": 290, "hip": 108}), (3, {}), (3.5, {"hip": 0}), (7, {})
    (fall,) = session.ground(film(tmp_path, *script, has_bed=True), "a person falls").results
    assert_found_at(fall, 3.3)


def test_who_lies_down_on_purpose_has_not_fallen(session, tmp_path):
    on_floor = SITTING | {"hip": 18, "shin": 90}
    video = film(tmp_path, (0, {"x": 300}), (1.5, {}), (4, on_floor), (6, LYING), (8.5, {}))
    lying, fall = session.ground(video, ["a man lies down", "a man falls"]).results
    assert lying.tubes and not fall.tubes


def test_a_visit_has_its_steps_in_order(session, artstvg, tmp_path):
    script = (0, {"x": -60}), (1.5, {}), (4.5, {"x": 256}), (6, {}), (7.3, SITTING), (10, {})
    script += (11.3, STANDING), (13, {}), (16, {"x": 580}), (17.5, {})
    times_s = {"walks in": 2.5, "stops": 4.7, "sits down": 6.6, "stands up": 10.6, "leaves": 15}
    queries = [f"a man {does}" for does in times_s]
    video = film(tmp_path, *script, chair_x=256)
    for result, time_s in zip(
        session.ground(video, queries).results, times_s.values(), strict=True
    ):
        assert_found_at(result, time_s)

    queries = "a man sits down and then leaves", "a man leaves and then sits down"
    done = artstvg("ground", video, *queries, "how many people enter?", "--json", cwd=tmp_path)
    right, wrong, counted = json.loads(done.stdout)["results"]
    (hit,) = right["tubes"]
    assert [step["kind"] for step in hit["steps"]] == ["sit-down", "leave"] and not wrong["tubes"]
    assert (hit["start"], hit["end"]) == (hit["steps"][0]["start"], hit["steps"][1]["end"])
    assert counted["answer"] == {"count": 1, "possible": 0, "kinds": {"person": 1}}
    assert right["answer"] is None


def test_picking_up_a_thing(session, tmp_path):
    script = (0, {"x": 270, "box": 0}), (4, {}), (5, BENT), (5.2, {"box": 1})
    video = film(tmp_path, *script, (6.2, STANDING | {"arm": 50}), (10, {}))
    queries = "a man picks up a box", "a man bends over", "a man picks up a dog"
    picking, bending, absent = session.ground(video, queries).results
    assert_found_at(picking, 5.4)
    (box,) = picking.top.others
    assert box.text == "a box" and box.boxes[0].box == pytest.approx((320, 294, 380, 342), abs=15)
    assert_found_at(bending, 5)
    assert not absent.tubes


def test_who_only_bends_beside_a_thing_has_not_picked_it_up(session, tmp_path):
    script = (0, {"x": 270, "box": 0}), (4, {}), (5, BENT), (6.2, STANDING | {"arm": 50}), (10, {})
    (picking,) = session.ground(film(tmp_path, *script), "a man picks up a box").results
    assert not picking.tubes and picking.possible


def test_a_live_search_tells_a_fall_while_he_still_lies_there(session):
    now_s, told = [0.0], []

    def camera():
        for now_s[0], rgb in act(*FALL, (14, {})):
            yield now_s[0], rgb

    def on_hit(_, hit):
        told.append((now_s[0], hit))

    search = Search.parse("a man falls", {})
    live = replace(search.request, is_live=True)
    (result,) = session.search(search.open(camera()), live, Listener(on_hit=on_hit)).results
    assert_found_at(result, 3.4)
    assert [time_s < hit.end + 8 for time_s, hit in told] == [True]


@pytest.mark.parametrize("is_moving", [False, True])
def test_a_picture_of_someone_is_not_running(first_pass, is_moving):
    frames = [*act((0, {"x": 80}), (2, {"x": 430}))]
    frames = frames if is_moving else [(time_s, frames[2][1]) for time_s, _ in frames]
    (result,) = first_pass.ground(iter(frames), "a man running").results
    assert (result.top.score > 0.2) == is_moving


def test_who_does_a_denied_step_at_any_time_is_not_found(session, first_pass, tmp_path):
    queries = "a man who does not fall", "a man who never falls over", "a man who does not leave"
    video = film(tmp_path, *FALL)
    *denied, true = session.ground(video, queries).results
    assert not any(result.tubes for result in denied) and true.tubes
    assert 'weakest: "not falling"' in weakest_part(denied[0].top)
    assert not first_pass.ground(video, queries[0]).hits
    standing = film(tmp_path, (0, {"x": 300}), (4, {"x": 340}))
    assert session.ground(standing, queries[0]).hits


def test_a_sentence_with_a_step_that_never_happens_is_at_most_possible(session, tmp_path):
    script = (0, {"x": -60}), (1.5, {}), (4.5, {"x": 256}), (6, {}), (9, {"x": 580}), (10.5, {})
    queries = "a man walks in, opens a suitcase and leaves", "a man falls"
    lacking, absent = session.ground(film(tmp_path, *script), queries).results
    assert not lacking.tubes and lacking.possible[0].missing == ("opens a suitcase",)
    scores = {part.text: part.score for part in absent.top.evidence}
    assert scores["a man"] > 0.4 and min(scores, key=scores.get) == "falls"
    assert absent.possible == (absent.top,)
