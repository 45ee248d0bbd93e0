"""Who else a sentence needs, and what they must do together."""

import pytest

from artstvg_cli.query.explanation import explanation
from artstvg_cli.query.phrases import alternatives
from artstvg_cli.query.reader import read


def participants(query):
    return [[x.subject, *(y.subject for y in x.companions)] for x in alternatives(read(query))]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("two people shake hands", ["a person"] * 2),
        ("three men stand talking", ["a man"] * 3),
        ("a group of 4 walks across the hall", ["a person"] * 4),
        ("a couple holding hands", ["a person"] * 2),
        ("two men and a woman walk in", ["a man", "a man", "a woman"]),
        ("a man in red and a woman in blue hug", ["a man in red", "a woman in blue"]),
        ("a man hands a bag to a woman", ["a man", "a woman"]),
        ("a man gives a woman a box", ["a man", "a woman"]),
        ("the woman chases the dog", ["a woman", "a dog"]),
        ("people are fighting", ["a person"] * 2),
        ("a handshake", ["a person"] * 2),
        ("two cars collide", ["a car"] * 2),
    ],
)
def test_a_sentence_names_its_participants(query, expected):
    assert participants(query) == [expected] and not read(query).warnings


@pytest.mark.parametrize(
    "query",
    [
        "a man or a woman falls",
        "cars and trucks",
        "a man and a dog",
        "how many men and women enter?",
        "one of the two men falls",
        "the taller of the two men",
        "a man carries two bags",
        "a man carries a child",
        "a woman pushes a pram",
        "a girl hugs a pillow",
        "a boy kicks a ball",
        "a man pushes through the crowd",
    ],
)
def test_other_sentences_have_one_participant(query):
    assert all(len(each) == 1 for each in participants(query))


def test_a_number_that_cannot_be_checked_gets_a_warning():
    assert participants("twelve people dance") == [["a person"]]
    assert "not checked" in read("twelve people dance").warnings[0]


def test_the_verifier_is_asked_about_the_whole_group_and_explain_names_it():
    (talking,) = alternatives(read("three men stand talking"))
    assert talking.sentence == "three men standing and talking" and talking.alone.is_bare
    (hugging,) = alternatives(plan := read("a man and a woman hug"))
    assert hugging.steps[0].wording.claim == "a man and a woman hugging"
    assert ("With", "a woman") in explanation(plan)
