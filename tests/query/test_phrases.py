import pytest

from artstvg_cli.models.text_tower import pieces_that_fit
from artstvg_cli.query.phrases import phrases_of


@pytest.mark.parametrize(
    ("query", "noun", "subject"),
    [
        ("The man next to the red car.", "a man", "a man"),
        ("A WOMAN in a green coat crosses the road", "a woman", "a woman in a green coat"),
        ("who is holding the cup?", "a person", "a person"),
        ("a black and white dog runs", "a dog", "a black and white dog"),
        ("a running child", "a running child", "a running child"),
        ("a tall building", "a tall building", "a tall building"),
        ("boy with a kite and a cap jumped", "a boy", "a boy with a kite and a cap"),
        ("man in a blue shirt and waving", "a man", "a man in a blue shirt"),
        ("orange", "an orange", "an orange"),
    ],
)
def test_the_subject_is_told_from_the_rest(query, noun, subject):
    phrases = phrases_of(query)
    assert (phrases.noun, phrases.subject) == (noun, subject)


def test_colours_belong_to_the_subjects_clothes():
    query = "a man in a white hat, a gray shirt and blue jeans next to a red van"
    assert phrases_of(query).colours == (("grey", "upper"), ("blue", "lower"))


def test_foils_are_the_subject_in_each_other_colour():
    foils = phrases_of("a man in a navy coat waves").foils
    assert len(foils) == 10 and "a man in a red coat" in foils
    assert "a man in a blue coat" not in foils and not phrases_of("a man waves").foils


@pytest.mark.parametrize(
    ("query", "subject", "ranks"),
    [
        ("the man on the far left", "a man", ("left",)),
        ("the right man waves", "a man", ("right",)),
        ("a man leaves to the right", "a man", ()),
        ("The taller of the two women?", "a woman", ("tall",)),
        ("the taller", "a person", ("tall",)),
        ("a small dog in the background", "a small dog", ("small", "far")),
        ("the man in the middle", "a man", ("middle",)),
        ("a woman with short hair", "a woman with short hair", ()),
        ("a man at the back of a van", "a man", ()),
    ],
)
def test_words_that_choose_among_like_things(query, subject, ranks):
    assert (phrases_of(query).subject, phrases_of(query).ranks) == (subject, ranks)


@pytest.mark.parametrize(
    ("query", "other", "is_brief"),
    [
        ("the man next to the red car", "a red car", False),
        ("who is holding the cup?", "a cup", False),
        ("a man in front of the van throws a ball", "a ball", True),
        ("Someone dropped a bag.", "a bag", True),
        ("a girl is sitting down", "", True),
        ("a girl is sitting on the left", "", False),
        ("a man waves his hand", "", True),
        ("a man opens a door and walks away", "a door", False),
        ("a light switch", "", False),
    ],
)
def test_the_other_thing_and_brief_actions(query, other, is_brief):
    assert (phrases_of(query).other, phrases_of(query).is_brief) == (other, is_brief)


def test_a_backbone_is_not_asked_about_place():
    phrases = phrases_of("the taller man on the left side of the frame")
    assert (phrases.sentence, phrases.is_bare) == ("a man", True)
    assert not any(phrases_of(query).is_bare for query in ("a red car", "a man waves"))


def test_case_and_punctuation_change_nothing():
    assert phrases_of("  The Red Car. ") == phrases_of("the red car")


def test_a_long_sentence_keeps_its_tail():
    def tokenize(text):
        return [-1, *map(int, text.split()), -2]

    pieces = list(pieces_that_fit(" ".join(map(str, range(45))), tokenize, 16))
    assert max(map(len, pieces)) <= 16
    assert [token for piece in pieces for token in piece[1:-1]] == list(range(45))


@pytest.mark.parametrize(
    ("query", "noun", "subject"),
    [
        ("a red stop sign", "a stop sign", "a red stop sign"),
        ("a bus stop at night", "a bus stop", "a bus stop"),
        ("a trash can on fire", "a trash can", "a trash can"),
        ("a red sports car", "a sports car", "a red sports car"),
        ("a thief smashes the window", "a thief", "a thief"),
        ("the guard unlocked a gate", "a guard", "a guard"),
        ("a thief flees", "a thief", "a thief"),
        ("the cyclist's shorts", "shorts", "shorts"),
        ("a pair of shoes", "shoes", "shoes"),
        ("Please show me every time that a blue van stops", "a van", "a blue van"),
        ("can you find all the moments where a fox appears?", "a fox", "a fox"),
    ],
)
def test_grammar_tells_nouns_from_verbs_that_no_list_holds(query, noun, subject):
    assert (phrases_of(query).noun, phrases_of(query).subject) == (noun, subject)


def test_the_verifier_is_asked_one_claim_at_a_time():
    phrases = phrases_of("In the yard, the old man in a hat and jeans opens the gate")
    assert phrases.scene == "a yard"
    assert phrases.claims == (
        "an old man",
        "a man in a hat",
        "a man in jeans",
        "a man opening a gate",
    )
