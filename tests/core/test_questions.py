"""How many, and who longest, in one file and over a recording's files."""

from dataclasses import replace

import pytest
from helpers import tube

from artstvg_cli.core.questions import answer_of, answers_by_file, total_of
from artstvg_cli.core.results import Count, Longest, QueryResult
from artstvg_cli.query.reader import read
from artstvg_cli.video import Coverage, Recording

FOUND = (0, 9, 1, "car"), (10, 16, 2, "truck"), (20, 26, 2, "truck")
POSSIBLE = (27, 29, 1, "car"), (12, 22, 3, "car")


def answers(text, found=FOUND, possible=POSSIBLE, lengths_s=(30,)):
    recording = Recording(*lengths_s)
    for length_s in lengths_s:
        recording.add(Coverage(length_s))
    hits, misses = (
        tuple(replace(tube(a, b), subject=n, kind=kind) for a, b, n, kind in some)
        for some in (found, possible)
    )
    whole = QueryResult(text, hits, possible=misses, plan=read(text))
    return answers_by_file(whole, recording.split, len(lengths_s))


@pytest.mark.parametrize("lengths_s", [(30,), (5, 25), (7, 7, 7, 9), (1,) * 30])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("how many vehicles stop?", Count(2, 1, {"car": 1, "truck": 1})),
        ("how many times does a vehicle stop?", Count(3, 2, {"truck": 2, "car": 1})),
        ("how many vehicles enter?", Count(3, 2, {"truck": 2, "car": 1})),
        ("who stays longest?", Longest(1, 9)),
    ],
)
def test_the_answer_is_the_same_however_the_footage_is_cut(text, expected, lengths_s):
    by_file = answers(text, lengths_s=lengths_s)
    given = [one.answer for one in by_file if one.answer]
    assert total_of(given) == expected
    if isinstance(expected, Longest):
        assert given == [by_file[0].answer]
        assert sum(x.end - x.start for one in by_file for x in one.tubes) == 9
    else:  # each file's count follows from what is listed with it
        assert given == [*map(answer_of, by_file)]


def test_what_runs_over_two_files_is_in_both_and_is_counted_in_the_first():
    first, second = answers("how many cars?", [(3, 8, 1, "car")], [], (5, 5))
    assert [(x.start, x.end, x.continued) for x in first.tubes + second.tubes] == [
        (3, 5, False),
        (0, 3, True),
    ]
    assert (first.answer, second.answer) == (Count(1, 0, {"car": 1}), Count(0))


def test_nothing_found_and_nothing_asked():
    assert answers("how many people enter?", [], [])[0].answer == Count(0)
    assert answers("who stays longest?", [])[0].answer is answers("a man")[0].answer is None
