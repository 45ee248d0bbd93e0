"""From a sentence to its plan, with the shipped reader."""

import json
import random

import pytest
import torch
from helpers import assert_refused, downloaded, invoke
from lemminflect import getAllLemmas

from artstvg_cli.query.english import may_be_verb
from artstvg_cli.query.phrases import alternatives, phrases_of
from artstvg_cli.query.reader import read
from artstvg_cli.query.spelling import is_in_dictionary
from artstvg_cli.query.tagger import load_tagger, save_tagger
from artstvg_cli.query.tags import NOUNS, ROLES, split_words
from artstvg_cli.training.reader.__main__ import MINI_LM, pretrained_network, train
from artstvg_cli.training.reader.grammar import Grammar


@pytest.mark.parametrize(
    ("query", "nouns", "steps"),
    [
        ("in the hall, a man without a hat picks up a bag and leaves", "man", "pick-up leave"),
        ("a police car", "car", ""),
        ("the man's hat", "hat", ""),
        ("who is next to the van?", "who", ""),
        ("a bicycle or a red car", "bicycle car", ""),
        ("a man in a red jacket falls", "man", "fall"),
        ("A nurse walks to the desk, sits down and reads.", "nurse", "approach sit-down activity"),
        ("a man sits down after he closes the gate", "man", "close sit-down"),
        ("a courier leaves a parcel on the doorstep", "courier", "put-down"),
        ("a man running in the street", "man", "activity"),
        ("a woman bends down to pick up a coin", "woman", "bend"),
        ("a van that does not stop", "van", ""),
        ("opening the fridge", "", "open"),
    ],
)
def test_nouns_and_steps(query, nouns, steps):
    plan = read(query)
    assert (" ".join(plan.nouns), " ".join(step.kind for step in plan.steps)) == (nouns, steps)


@pytest.mark.parametrize(
    "wordings",
    [
        ["a woman", "the woman", "women", "WOMAN!", "is there a woman?", "show me all the women"],
        [
            "a red car drives off",
            "THE RED CAR DRIVES OFF!",
            "red cars drive off",
            "When does the red car drive off?",
            "the red car drove off.",
            "a red car is driving off",
            "a red car drvies off",
        ],
        ["a bottle of water", "the bottle of water", "bottles of water"],
        ["a green can of lemonade", "the green can of lemonade"],
        ["a dog on the path", "on the path, a dog", "dogs on a path"],
        ["a man in a suit", "men in suits", "Find the man in the suit, please"],
    ],
)
def test_the_models_are_asked_the_same_however_it_is_worded(wordings):
    assert len({tuple(alternatives(read(query))) for query in wordings}) == 1


@pytest.mark.parametrize(
    ("query", "sentences"),
    [
        ("a cat, a dog, a bird", ["a cat", "a dog", "a bird"]),
        ("a bicycle or a red car", ["a bicycle", "a red car"]),
        ("a red or blue van", ["a red van", "a blue van"]),
        ("a red car or van", ["a red car", "a red van"]),
        ("a man runs or falls", ["a man running", "a man falling"]),
        ("a man in a hat or a girl with a kite", ["a man in a hat", "a girl with a kite"]),
        ("a black and white cow", ["a black and white cow"]),
    ],
)
def test_alternatives_are_searched_apart(query, sentences):
    assert [x.sentence for x in alternatives(read(query), as_one_sentence=True)] == sentences
    assert len(alternatives(read(query))) == len(sentences)


@pytest.mark.parametrize(
    ("query", "affirmed", "denied"),
    [
        ("A cook without gloves cuts the bread.", "a cook cutting the bread", "a cook with gloves"),
        ("a dog with no collar", "a dog", "a dog with a collar"),
        ("a nurse who isn\u2019t wearing a mask", "a nurse", "a nurse wearing a mask"),
        ("a guard not in uniform", "a guard", "a guard in a uniform"),
        ("a boy without a hat or a coat", "a boy", "a boy with a hat, a boy with a coat"),
        ("a boy crosses without looking", "a boy crossing", "a boy looking"),
        ("any animal except a cat", "an animal", "a cat"),
        ("people other than the guard", "a person", "a guard"),
        ("a car that is not red", "a car", "a red car"),
        ("A knot in a notebook", "a knot in a notebook", ""),
    ],
)
def test_a_denial_takes_away_only_its_own_part(query, affirmed, denied):
    plan, phrases = read(query), phrases_of(query)
    assert (phrases.sentence, ", ".join(phrases.denied)) == (affirmed, denied)
    assert (plan.denies, plan.warnings) == (bool(denied), ())


@pytest.mark.parametrize(
    ("query", "travel"),
    [
        ("a parked van", "still"),
        ("the bus that is not moving", "still"),
        ("a lorry drives off", "moving"),
        ("a truck drives past parked cars", "moving"),
        ("a van goes from left to right", "right"),
        ("a boy runs to the left", "left"),
        ("a boy points to the left", None),
        ("a boy walks to the left of the tree", None),
        ("a man by a parked car", None),
        ("a man by a moving train", None),
        ("a man passes the ball", None),
    ],
)
def test_travel_is_the_subjects_own(query, travel):
    assert read(query).travel == travel


@pytest.mark.parametrize("query", ["the white van's wheel", "the wheel of the white van"])
def test_a_part_has_an_owner(query):
    phrases = phrases_of(query)
    assert (phrases.subject, phrases.owner.subject) == ("a wheel", "a white van")


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("twelve boys", "twelve"),
        ("How many vans stop?", None),
        ("a man sits down after he eats", None),
        ("nobody at the desk", "nobody"),
        ("a man behind a van", "behind"),
        ("a blakc dog", "blakc"),
        ("ein Fahrrad", "fahrrad"),
        ("собака", "собака"),
        ("the taller of the two men", None),
        ("a chimpanzee", None),
        ("A skateboarder's 2 T-shirts don't flutter, at 9:30", None),
        ("a skateboarder in a T-shirt", None),
    ],
)
def test_what_cannot_be_honoured_is_a_warning(query, words):
    assert [w.split('"')[1] for w in read(query).warnings] == [words] * bool(words)


def test_any_words_at_all_give_something_to_search_for():
    rng, grammar = random.Random(0), Grammar()
    odd = [
        "not",
        "no",
        "a without",
        "a cat not !",
        "a",
        "in",
        "and and",
        "红色的车",
        "_x",
        "!",
        "'s",
    ]
    odd += ["the", "left", "find 1", "find !", "is not", "without"]
    for _ in range(150):
        words = [word.text for word in grammar.sentence(rng)]
        odd.append(" ".join(rng.sample(words, rng.randint(1, len(words)))))
    for query in *odd, "man " * 500, "x" * 2000:
        assert all(
            p.noun and p.subject and p.sentence and p.claims for p in alternatives(read(query))
        )


@pytest.mark.parametrize(
    ("query", "sentence"),
    [
        ("man lying on the sofa", "a man lying on a sofa"),
        ("a man comes in carrying a ladder", "a man coming in carrying a ladder"),
        ("a woman standing at the kiosk", "a woman standing at a kiosk"),
        ("person was holding a cup of coffee", "a person holding a cup of coffee"),
        ("the orange ball that the woman is throwing", "an orange ball that a woman is throwing"),
    ],
)
def test_a_phrase_stays_in_one_piece(query, sentence):
    assert phrases_of(query).sentence == sentence


def test_a_word_that_describes_what_is_worn_is_no_attribute_of_its_own():
    plan = read(
        "The woman with short black hair and a grey sweater walks to the round table, stands "
        "there for a while and then leaves to the right."
    )
    assert plan.subjects[0].attributes == ("with short black hair", "with a grey sweater")


def test_no_preposition_pronoun_or_modal_becomes_a_step():
    assert not any(map(may_be_verb, ["on", "with", "over", "past", "her", "his", "we", "could"]))
    query = "The man in white on the left side of the screen is walking in the aisle with a phone."
    assert [step.phrase.split()[0] for step in read(query).steps] == ["walking"]


def test_whatever_the_order_of_its_words_a_plan_invents_no_word_and_no_phrase():
    rng, grammar = random.Random(1), Grammar()
    for _ in range(200):
        words = [word.text for word in grammar.sentence(rng)]
        words = split_words(
            " ".join(rng.sample(words, len(words)) if rng.random() < 0.5 else words)
        )
        plan, typed = read(" ".join(words) or "man"), " ".join(words).replace(" 's", "'s")
        for step in plan.steps:
            assert all(part in typed for part in step.text.split(" and ")), typed
            verb = step.phrase.split()[0].split("-")[-1]
            assert verb in typed or is_in_dictionary(verb) or getAllLemmas(verb), typed


@pytest.mark.parametrize(
    ("query", "kind"),
    [("a man who does not fall", "fall"), ("a girl who never sits down", "sit-down"),
     ("a van drives past without stopping", "stop"), ("a boy who is not running", "activity")],
)  # fmt: skip
def test_a_denied_step_has_its_kind(query, kind):
    assert [step.kind for denial in read(query).denials for step in denial.steps] == [kind]


def test_explain_prints_the_plan_with_no_model_but_the_reader(tmp_path, monkeypatch):
    monkeypatch.setenv("ARTSTVG_BACKBONES", str(tmp_path))  # so that asking for a model would fail
    query = "in the hall, a man without a hat picks up a bag and leaves"
    (tmp_path / "more.txt").write_text("how many people enter?\n")
    done = invoke("explain", query, "--queries", tmp_path / "more.txt", "--json")
    first, second = map(json.loads, done.stdout.splitlines())
    assert [first[key] for key in ("query", "nouns", "denies", "asks", "warnings")] == [
        *(query, ["man"], True, None),
        [*read(query).warnings],
    ]
    steps = [(step["kind"], step["text"]) for step in first["steps"]]
    assert steps == [("pick-up", "picks up a bag"), ("leave", "leaves")]
    assert second["asks"] == "count"
    table = invoke("explain", query).stdout
    assert all(x in table for x in ("in a hall", "picking up a bag", "a man with a hat"))
    assert_refused(invoke("explain", " "), 2, "empty")


def test_the_grammar_uses_every_role():
    rng, grammar = random.Random(0), Grammar()
    sentences = [grammar.sentence(rng) for _ in range(3000)]
    assert {word.role for words in sentences for word in words} == set(ROLES)


def test_the_network_starts_as_mini_lm():
    import transformers

    theirs = transformers.AutoModel.from_pretrained(downloaded(MINI_LM)).eval()
    ours, ids = (
        pretrained_network(theirs.config.vocab_size).eval(),
        torch.tensor([[101, 2158, 102]]),
    )
    with torch.no_grad():
        expected = ours.heads(theirs(ids).last_hidden_state)
        torch.testing.assert_close(torch.cat([*ours(ids)], -1), expected, atol=1e-4, rtol=1e-4)


def test_a_short_training_learns_subjects_and_survives_saving(tmp_path):
    downloaded(MINI_LM)
    save_tagger(train(sentences=1000), tmp_path / "reader.safetensors")
    words = load_tagger(tmp_path / "reader.safetensors").tag(["the", "woman", "opens", "it"])
    assert [word.text for word in words if word.role in NOUNS] == ["woman"]
