"""The further participants of a sentence: "two men", "a man and a woman", "hugs a child"."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

from artstvg_cli.core.plan import Plan, Step, Subject
from artstvg_cli.query.english import plural, singular, with_article
from artstvg_cli.query.lexicon import PARTNERS
from artstvg_cli.query.tags import NOUNS, STEPS, Word

MAX_GROUP = 8
_NUMERALS = "two", "three", "four", "five", "six", "seven", "eight"
_NUMBERS = {"both": 2, "couple": 2} | {
    word: number for number, name in enumerate(_NUMERALS, 2) for word in (name, str(number))
}
_ALIVE = "person", "animal"
_SOMEONE_ELSE = "another", "someone", "somebody", "someone else", "him", "her"
_PERSON = Subject("person", "person")
# A query that is only one of these nouns asks for what two people do.
_VERB_OF = {
    "handshake": "shaking hands", "hug": "hugging", "embrace": "hugging", "fight": "fighting",
    "brawl": "fighting", "scuffle": "fighting",
}  # fmt: skip


def partner_of(thing: str, read: Callable[[str], Plan]) -> Subject | None:
    """Return who a step's thing is, if it is one person or one animal."""
    noun = thing.split()[-1]
    if thing in _SOMEONE_ELSE:
        return _PERSON
    if noun not in PARTNERS:
        return None
    who = read(thing).subjects[0]
    return replace(who, owner=None, ranks=()) if who.category in _ALIVE else None


def with_companions(plan: Plan, words: Sequence[Word]) -> Plan:
    """A number, or an "and" before a shared verb, makes one group of the subjects."""
    if not plan.steps and (verb := _VERB_OF.get(plan.subjects[0].kind)) and len(plan.nouns) == 1:
        step = Step("activity", plan.nouns[0], verb)
        return replace(plan, nouns=(), subjects=(_PERSON,), steps=(step,), companions=(_PERSON,))
    heads = [at for at, word in enumerate(words) if word.role in NOUNS]
    if plan.asks or len(plan.subjects) != max(1, len(heads)):
        return plan
    # Without a noun, as in "a group of four walks", the number comes before the verb.
    heads = heads or [next((at for at, x in enumerate(words) if x.role in STEPS), 0)]
    counts = [_count(words[after + 1 : at + 1]) for after, at in pairwise([-1, *heads])]
    links = {x.text for x in words[heads[0] : heads[-1]] if x.role == "none"}
    is_joint = len(heads) == 1 or (plan.steps and "and" in links and "or" not in links)
    may_gather = all(
        (x.category in _ALIVE or (x.category == "vehicle" and plan.steps)) and not x.ranks
        for x in plan.subjects
    )
    if not (is_joint and may_gather and all(counts) and 1 < sum(counts) <= MAX_GROUP):
        return plan
    people = (replace(x, kind="person") if x.kind == "couple" else x for x in plan.subjects)
    first, *others = (x for x, count in zip(people, counts, strict=True) for _ in range(count))
    return replace(plan, subjects=(first,), companions=tuple(others))


def group_phrase(members: Sequence[Subject]) -> str:
    """Return "two men and a woman in a red coat"."""

    def said(who: Subject, count: int) -> str:
        *compound, noun = who.kind.split()
        words = " ".join([*who.adjectives, *compound, plural(noun) if count > 1 else noun])
        named = f"{_NUMERALS[count - 2]} {words}" if count > 1 else with_article(words)
        return " ".join([named, *who.attributes])

    return " and ".join(said(*pair) for pair in Counter(members).items())


def _count(words: Sequence[Word]) -> int:
    """Return how many are meant by a noun with the words before it, or 0 if they do not say."""
    *before, last = words
    numbers = [word.text for word in before if "number" in word.flags]
    if numbers and "one" not in (word.text for word in before):  # "one of the two men"
        return _NUMBERS.get(numbers[-1], 0)
    is_plural = last.role in NOUNS and singular(last.meant) != last.meant
    return 0 if is_plural else _NUMBERS.get(last.meant, 1)
