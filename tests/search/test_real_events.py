"""Known answers on real clips, for each family of steps and for a crowd.

The clips belong to other people: docs/contributing.md says how to name their folder.
"""

import os
from pathlib import Path

import pytest

from artstvg_cli.datasets.manifest import read_manifest
from artstvg_cli.evaluation.metrics import score

FOLDER = os.environ.get("ARTSTVG_TEST_CLIPS")
pytestmark = pytest.mark.skipif(not FOLDER, reason="ARTSTVG_TEST_CLIPS names no real clips")


def ground(session, clip, *queries, **options):
    return session.ground(Path(FOLDER) / f"{clip}.mp4", queries, **options).results


def is_at(tube, time_s):
    return tube.start < time_s < tube.end < tube.start + 6


def test_a_fall_a_turn_and_no_standing_up(session):
    fall, turn, absent = ground(
        session, "ev-ur-fall-03", "a man falls", "a man turns around", "a man stands up"
    )
    assert [is_at(tube, 5.4) for tube in fall.tubes] == [True] and fall.top.score > 0.8
    assert fall.top.measured["contrast"] > 2
    assert is_at(turn.tubes[0], 4.3) and not absent.tubes


def test_coming_in_and_no_going_out(session):
    entering, leaving = ground(session, "ev-ur-adl-01", "a man walks in", "a man leaves")
    assert [is_at(tube, 1.3) for tube in entering.tubes] == [True] and not leaving.tubes


def test_a_book_is_put_down_and_gets_its_box(session):
    queries = "a woman puts a book down", "a woman picks up a book", "a woman reads a book"
    putting, picking, reading = ground(session, "ev-0BNML", *queries, start=10, end=27)
    assert is_at(putting.tubes[0], 21.5) and not any(is_at(x, 21.5) for x in picking.tubes)
    (book,) = putting.top.others
    held, lying = book.boxes[0].box, book.boxes[-1].box
    assert book.text == "a book" and lying[0] > held[2]
    assert reading.tubes[0].start < 15 < reading.tubes[0].end


def test_nothing_happens_in_a_crowd_that_walks_by(session):
    does = "falls", "sits down", "stands up", "picks up a bag", "puts a box down"
    answers = ground(session, "wild-campus", *(f"a person {x}" for x in does))
    assert not any(answer.tubes for answer in answers)


def test_the_trained_decoders_follow_a_crowd_better_than_the_prior(first_pass):
    labelled = read_manifest(Path(FOLDER).parent / "tracks.jsonl")
    (street,) = (sample for sample in labelled if sample.video.stem == "wild-sunny")

    def idf1(model):
        (answer,) = ground(first_pass.with_options(model=model), "wild-sunny", street.query)
        return score([street], {street.id: answer})["idf1"]

    assert idf1("open") > idf1("prior") + 2


def test_drinking_gets_its_own_time(session):
    (drinking,) = ground(session, "ev-0EJAG", "man drinking from a glass")
    (tube,) = drinking.tubes
    assert 11.5 < tube.start < 14 and tube.end > 20 and not tube.steps[0].is_whole_stay


def test_who_chases_whom(session):
    right, wrong = ground(
        session, "asked-dog", "the dog chases the woman", "the woman chases the dog"
    )
    assert [other.text for other in right.tubes[0].others] == ["a woman"] and not wrong.tubes


def test_a_handshake_is_no_hug_and_both_get_a_box(session):
    """The action head was trained on this clip, so this tests the stages around it."""
    queries = "two people shake hands", "a man and a man hug"
    shaking, hugging = ground(session, "../train-events/ut-02-08", *queries)
    (tube,) = shaking.tubes
    assert len(tube.others) == 1 and tube.measured["action"] > 0 and not hugging.tubes
    assert not tube.bystanders  # so a spotlight blurs neither of them


def test_three_men_are_a_group_and_not_five(session):
    queries = "three men stand talking", "five men stand talking"
    three, five = ground(session, "long-campus-2", *queries, start=33, end=40)
    assert len(three.tubes[0].others) == 2 and not five.tubes


def like_a_fall(session, clip, *who):
    return ground(session, clip, *who, like_action=f"{FOLDER}/ev-ur-fall-03.mp4#t=4.4,6.6")[0]


def test_an_example_of_a_fall_lists_anothers_fall_and_no_walking(session):
    walking = like_a_fall(session, "wild-campus")
    assert like_a_fall(session, "ev-ur-fall-01").top.score > 0.1 > walking.top.score
    assert not walking.tubes and not like_a_fall(session, "ev-ur-fall-01", "a dog").tubes


def test_an_example_of_a_fall_finds_anothers_fall(session):
    assert [is_at(tube, 3.2) for tube in like_a_fall(session, "ev-ur-fall-01").tubes] == [True]
