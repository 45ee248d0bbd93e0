"""What each training video is asked, and which labelled targets answer it, or surely do not.

Labels give only true sentences. Shortening one keeps it true; changing its colour, gender or noun
makes a hard wrong one; other videos' sentences are easy wrong ones.
"""

import random
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from artstvg_cli.core.nouns import ANIMALS, VEHICLES
from artstvg_cli.datasets.samples import Sample
from artstvg_cli.query.english import with_article
from artstvg_cli.query.phrases import Phrases, phrases_of

STAY = "stay"  # the kind of a sample whose subject is there for longer than its event
_GENDER_PAIRS = (("man", "woman"), ("boy", "girl"), ("his", "her"))
_OTHER_GENDER = dict(_GENDER_PAIRS) | {b: a for a, b in _GENDER_PAIRS}
_COMMON_COLOURS = ("black", "black", "white", "white", "red", "blue", "grey", "green", "yellow")
_NEAR_COLOURS = (
    {"black", "grey", "blue"},
    {"white", "grey"},
    {"red", "pink", "orange", "brown"},
    {"blue", "purple"},
    {"pink", "purple"},
    {"yellow", "orange"},
)
_TRUE_OF_ANYONE = (
    "appears",
    "can be seen",
    "is there for a while",
    "comes into view, stays for some time and then is gone",
)


@dataclass(frozen=True)
class Question:
    text: str
    true_of: tuple[Sample, ...]
    false_of: tuple[Sample, ...]  # of the video's other targets nothing is known
    false_of_bystanders: bool  # of unlabelled people, animals and vehicles


def rewrites(sample: Sample, others: Sequence[Sample]) -> Iterator[Question]:
    """Variations on one sample. Its words seed them, so that equal sentences share them."""
    if sample.kind == STAY:  # the span of a reworded sentence would be unknown
        return
    phrases = phrases_of(sample.query)
    rng = random.Random(phrases.sentence)

    def true(text: str) -> Question:
        wrong = tuple(s for s in others if contradict(phrases_of(text), phrases_of(s.query)))
        return Question(text, (sample,), wrong, False)

    def false(text: str) -> Question:
        return Question(text, (), (sample,), False)

    forms = [phrases.sentence]
    if phrases.colours or rng.random() < 0.15:
        forms += [phrases.subject, f"{phrases.subject} {rng.choice(_TRUE_OF_ANYONE)}"]
        yield from map(true, forms[1:])
    if phrases.colours:
        old = rng.choice(phrases.colours)[0]
        named = [colour for colour, _ in phrases.colours]
        far = [c for c in _COMMON_COLOURS if not any(_alike(c, colour) for colour in named)]
        if far and re.search(rf"\b{old}\b", phrases.subject):
            new = rng.choice(far)
            yield from (false(re.sub(rf"\b{old}\b", new, form, count=1)) for form in forms)
    if _gender(phrases) and rng.random() < 0.3:
        yield false(" ".join(_OTHER_GENDER.get(word, word) for word in rng.choice(forms).split()))
    if _gender(phrases) and rng.random() < 0.4:
        noun = with_article(rng.choice(ANIMALS + VEHICLES))
        if phrases.subject in phrases.sentence:  # not so for "the left man", whose side is left out
            yield false(phrases.sentence.replace(phrases.subject, noun, 1))


def as_written(
    text: str, samples: Sequence[Sample], mean_alike: Callable[[str, str], bool]
) -> Question:
    """A labelled sentence, from this video or another, put to a video with these `samples`."""
    phrases = phrases_of(text)
    return Question(
        text,
        tuple(s for s in samples if s.query == text),
        tuple(
            s
            for s in samples
            if contradict(phrases, phrases_of(s.query)) or not mean_alike(text, s.query)
        ),
        True,
    )


def contradict(a: Phrases, b: Phrases) -> bool:
    """Whether two descriptions surely cannot be of one target."""
    if _gender(a) * _gender(b) < 0:
        return True
    tops = [[colour for colour, part in p.colours if part != "lower"] for p in (a, b)]
    return all(tops) and not any(_alike(x, y) for x in tops[0] for y in tops[1])


def _alike(a: str, b: str) -> bool:
    return a == b or any({a, b} <= group for group in _NEAR_COLOURS)


def _gender(phrases: Phrases) -> int:
    """Return 1 for a male noun, -1 for a female one, and 0 otherwise."""
    noun = phrases.noun.split()[-1]
    return {"man": 1, "boy": 1, "woman": -1, "girl": -1}.get(noun, 0)
