"""Several participants and their clips, on made-up stays. `test_real_events.py` has real ones."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from stays import SIZE_PX, asking, finder, stay

from artstvg_cli.core.results import Thresholds
from artstvg_cli.search.answers import AnswerBuilder
from artstvg_cli.search.when.watcher import ActionModel, Watcher
from artstvg_cli.steps.company import Company, Neighbours

STANDS = (0, 300), (20, 300)


def with_others(text, own, *others, fits=None, foot_px=360, are_people=True, **options):
    """Each path is as `stay` takes it. The others are visits 1, 2 and so on."""
    query, one = asking(text), stay(*own, **options)
    seen = one.visit.sightings
    one = replace(one, visit=replace(one.visit, samples=seen._replace(change=seen.change + 0.1)))
    boxes = [stay(*path, foot_px=foot_px).stay.boxes_at(seen.time_s) for path in others]
    ids = np.tile(np.arange(1, len(others) + 1), (len(seen.time_s), 1))
    fit = np.ones((*ids.shape, len(query.phrases.companions))) * np.c_[fits or [1] * len(others)]
    neighbours = Neighbours(ids, np.stack(boxes, 1), fit, np.full(ids.shape, are_people))
    company = Company(seen.time_s.round(3), seen.box * (SIZE_PX * 2), neighbours)
    return replace(one, query=query._replace(companions=(query,)), company=company)


def events(one, watcher=None):
    (found,) = replace(finder(), watcher=watcher).find([(one.query, one)])
    return [event for event in found if event.tube.score > 0.5]


def watcher_that_sees(from_s, to_s, clips):
    """Its head says yes to a clip whose middle is in this span. `clips` gathers them all."""

    def embeddings(_, asked):
        clips.extend(asked := [*asked])
        return {x: np.array([x.first.time_s + x.offsets_s[-1] / 2]) for x in asked}

    head = SimpleNamespace(
        logits=lambda x, _: np.where((from_s < x[:, 0]) & (x[:, 0] < to_s), 3, -5),
        directions=lambda x: x,
    )
    model = ActionModel(SimpleNamespace(frames=8), head)
    return Watcher(model, SimpleNamespace(clip_embeddings=embeddings))


def test_a_group_lasts_while_all_of_it_is_together_and_each_member_gets_a_box():
    comes_and_goes = (0, 0), (5, 0), (7, 220), (13, 220), (15, 0), (20, 0)
    (event,) = events(
        with_others(
            "three men talk",
            ((0, 430), (20, 430)),
            ((0, 500), (20, 500)),
            comes_and_goes,
        )
    )
    assert 5 < event.tube.start < 7.5 and 12.5 < event.tube.end < 15
    assert [(x.text, x.boxes[len(x.boxes) // 2].box[0]) for x in event.tube.others] == [
        ("a man", 500),
        ("a man", 220),
    ]
    assert event.shown.boxes_at(10).tolist() == [220, 200, 560, 360]


@pytest.mark.parametrize(
    "options", [{"fits": [1, 0]}, {"foot_px": 700}], ids=["one is no man", "they are far in front"]
)
def test_too_few_are_no_group(options):
    one = with_others(
        "three men talk", STANDS, ((0, 370), (20, 370)), ((0, 230), (20, 230)), **options
    )
    ((miss,),) = finder().find([(one.query, one)])
    assert miss.tube.missing == ("talk",)


@pytest.mark.parametrize(("pause_s", "count"), [(2, 0), (6, 1)])
def test_a_pause_in_a_walk_is_not_standing(pause_s, count):
    def walk(left_px):
        times_s = 0, 3, 3 + pause_s, 6 + pause_s
        return [*zip(times_s, np.add([0, 250, 250, 500], left_px), strict=True)]

    found = events(with_others("two men stand talking", walk(0), walk(70)))
    assert len([x for x in found if not x.wrong_travel]) == count


def test_a_passer_by_is_a_bystander_and_a_member_is_not():
    one = with_others(
        "two men talk", STANDS, ((0, 340), (20, 340)), ((0, 0), (20, 600)), fits=[1, 0]
    )
    (event,) = events(one)
    assert event.members == (1,) and event.tube.bystanders
    assert all(7 < x.start < 14 for x in event.tube.bystanders)


def test_a_members_shirt_is_no_bystander():
    beside = (0, 340), (20, 340)
    one = with_others("two men talk", STANDS, beside, beside, fits=[1, 0.1], are_people=False)
    (event,) = events(one)
    assert event.members == (1,) and not event.tube.bystanders


def test_at_one_frame_a_second_a_meeting_is_not_watched_and_is_possible_at_most():
    one, clips = with_others("two people hug", STANDS, ((0, 240), (20, 240)), fps=1), []
    ((meeting,),) = replace(finder(), watcher=watcher_that_sees(0, 20, clips)).find(
        [(one.query, one)]
    )
    assert not clips and meeting.members == (1,) and 0.06 < meeting.tube.score < 0.25


def test_who_chases_whom():
    behind, ahead = ((0, 0), (4, 400)), ((0, 150), (4, 550))
    assert events(with_others("a woman chases a dog", behind, ahead))
    assert not events(with_others("a woman chases a dog", ahead, behind))
    assert events(with_others("a woman is chased by a dog", ahead, behind))


def test_clips_are_watched_only_where_two_meet_and_hold_both():
    comes_and_goes = (0, 0), (5, 0), (7, 230), (13, 230), (15, 0), (20, 0)
    one, clips = with_others("two people hug", STANDS, comes_and_goes), []
    (event,) = events(one, watcher_that_sees(9.5, 10.5, clips))
    assert (event.tube.start, event.tube.end, event.action) == (8.75, 11.25, 3)
    assert clips and all(4 < x.first.time_s < 14 for x in clips)
    for left, _, right, _ in (np.multiply(x.first.region, SIZE_PX * 2) for x in clips):
        assert left <= 230 and right >= 360
    assert not events(one, watcher_that_sees(0, 0, [])) and not events(one)


def test_two_who_walk_side_by_side_need_no_clip():
    clips = []
    one = with_others("two people fight", ((0, 0), (4, 500)), ((0, 70), (4, 570)))
    assert not events(one, watcher_that_sees(0, 9, clips)) and not clips


def test_whoever_is_pushed_gives_way():
    pusher, pushed = ((0, 300), (3, 300)), ((0, 370), (1, 370), (2, 440), (3, 440))

    def found(text, *paths):
        return events(with_others(text, *paths), watcher_that_sees(0, 9, []))

    assert found("a man pushes a woman", pusher, pushed)
    assert not found("a man pushes a woman", pushed, pusher)
    assert found("a man is pushed by a woman", pushed, pusher)


def test_what_is_handed_over_must_be_seen_with_each_in_turn():
    one = with_others("a man hands a bag to a woman", STANDS, ((0, 370), (20, 370)))
    (event,) = events(one)
    giver, taker = event.carried
    assert (giver.text, giver.is_by_partner, taker.is_by_partner) == ("a bag", False, True)
    assert giver.held_s[0] < taker.held_s[0]


def test_a_group_is_one_hit_though_it_is_found_from_each_member():
    beside = (0, 370), (20, 370)
    ones = with_others("two men talk", STANDS, beside), with_others("two men talk", beside, STANDS)
    builder = AnswerBuilder([ones[0].query], Thresholds(0.5, 0.1), "")
    assert len(builder.add([replace(x, is_hit=True) for one in ones for x in events(one)])) == 1


def test_a_change_gets_one_clip_which_other_queries_share():
    sinks, clips = stay((0, 300, 200), (5, 300, 200), (5.6, 300, 320), (10, 300, 320)), []
    for text in "a man falls", "a person sits down":
        (found,) = replace(finder(), watcher=watcher_that_sees(4, 7, clips)).find(
            [(asking(text), sinks)]
        )
        assert [event.action for event in found] == [3]
    assert len(clips) == 2 and clips[0] == clips[1]
