import pytest

from artstvg_cli.query.durations import without_duration
from artstvg_cli.query.explanation import explanation
from artstvg_cli.query.phrases import alternatives
from artstvg_cli.query.reader import read


@pytest.mark.parametrize(
    ("phrase", "bounds_s"),
    [
        ("for more than 20 seconds", (20, None)),
        ("for under a minute", (0, 60)),
        ("For Over 1.5 Hours", (5400, None)),
        ("for at least twenty-five secs", (25, None)),
        ("longer than 20s", (20, None)),
        ("for no more than half a minute", (0, 30)),
        ("for not less than a minute and a half", (90, None)),
        ("for over two and a half minutes", (150, None)),
        ("for less than 1 min 30 s", (0, 90)),
        ("for between 10 and 20 seconds", (10, 20)),
        ("for between 30 s and 2 minutes", (30, 120)),
        ("for more than 5 seconds but less than a minute", (5, 60)),
        ("for 10 seconds or less", (0, 10)),
        ("for ten seconds", (10, None)),
        ("for about 10 seconds", (7, 15)),
    ],
)
def test_a_duration_is_read_and_is_no_part_of_the_rest(phrase, bounds_s):
    plan = read(f"a man waits {phrase}")
    assert (plan.duration.min_seconds, plan.duration.max_seconds) == bounds_s
    assert (plan.steps, plan.warnings) == (read("a man waits").steps, ())
    assert "Lasts" in dict(explanation(plan))


@pytest.mark.parametrize(
    "text",
    [
        "a dog jumps over a second fence",
        "a man waits for a second man",
        "a cat under a sofa",
        "a man over 60",
        "for a minute",
    ],
)
def test_other_words_are_no_duration(text):
    assert without_duration(text) == (text, None)


def test_to_stay_for_a_time_is_no_activity():
    (phrases,) = alternatives(read("a person who stays for more than 20 seconds"))
    assert (phrases.sentence, phrases.steps) == ("a person", ())


@pytest.mark.parametrize(
    ("query", "sentence"),
    [
        ("how many vehicles went by?", "a vehicle"),
        ("how many cars pass?", "a car"),
        ("a car drives past a bus", "a car driving past a bus"),
    ],
)
def test_passing_is_left_to_the_boxes(query, sentence):
    (phrases,) = alternatives(read(query))
    assert (phrases.sentence, phrases.travel) == (sentence, "moving")
