import pytest

from artstvg_cli.query.claims import read_claims
from artstvg_cli.query.spelling import spelling_warnings


@pytest.mark.parametrize(
    ("query", "affirmed", "denied"),
    [
        ("A cook without gloves cuts the bread.", "a cook cuts the bread", "a cook with gloves"),
        ("a dog with no collar", "a dog", "a dog with collar"),
        ("a nurse who isn\u2019t wearing a mask", "a nurse", "a nurse that is wearing a mask"),
        ("a guard not in uniform", "a guard", "a guard in uniform"),
        ("a boy without a hat or a coat", "a boy", "a boy with a hat or a coat"),
        ("a boy crosses without looking", "a boy crosses", "a boy looking"),
        ("A knot in a notebook", "A knot in a notebook", ""),
    ],
)
def test_a_denial_is_taken_out(query, affirmed, denied):
    claims = read_claims(query)
    assert (claims.affirmed, claims.denied, claims.warnings) == (affirmed, denied, ())


@pytest.mark.parametrize(
    ("query", "travel"),
    [
        ("a parked van", "still"),
        ("the bus that is not moving", "still"),
        ("a lorry drives off", "moving"),
        ("a van goes from left to right", "right"),
        ("a boy runs to the left", "left"),
        ("a boy points to the left", ""),
        ("a boy walks to the left of the tree", ""),
        ("a man by a parked car", ""),
        ("a man by a moving train", ""),
        ("a man passes the ball", ""),
    ],
)
def test_travel_is_the_subjects_own(query, travel):
    assert read_claims(query).travel == travel


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("three boys", "three"),
        ("How many vans stop?", "how many"),
        ("a man sits after he eats", "after"),
        ("nobody at the desk", "nobody"),
        ("any animal except a cat", "except"),
        ("a man without a hat who is not smiling", "not"),
        ("the taller of the two men", None),
    ],
)
def test_what_nothing_checks_is_a_warning(query, words):
    assert [w.split('"')[1] for w in read_claims(query).warnings] == [words] * bool(words)


@pytest.mark.parametrize("query", ["not", "no", "a without", "is not", "a cat not !", "without"])
def test_odd_denials_still_read(query):
    assert read_claims(query).affirmed


def test_typos_and_other_languages_are_named(first_pass):
    known = first_pass.grounder.embedder._known_words
    for query, word in ("a blakc dog", "blakc"), ("ein Fahrrad", "fahrrad"), ("собака", "собака"):
        (warning,) = spelling_warnings(query, known)
        assert f'"{word}"' in warning
    assert not spelling_warnings("A skateboarder's 2 T-shirts don't flutter, at 9:30", known)
