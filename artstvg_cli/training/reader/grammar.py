"""Generates tagged sentences from the rules in `sentences.txt` and `words.txt`.

A rule is `name: choice | choice`, and goes on over indented lines. In a choice:

    3* ...          this choice is three times as likely
    {name}          another rule; with {!name}, its tags are dropped
    (a | b)         one of these
    red/dark_blue   one of these words; "_" is a space, and alone it is no word
    x?  x?20        x, in half of the sentences or in 20% of them
    walk~  car+     a verb in the current tense, and a noun in the current number
    [tag tag ...]   these words get those tags. Flags come before a role
    [@ing ...]      sets the tense (base, s, past, ing, finite) or the number (plural, any)
    <a ; b>         a if the number is singular, and else b; <@ing a ; b> asks for that tense
"""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from lemminflect import getInflection

from artstvg_cli.query import tags
from artstvg_cli.query.english import plural
from artstvg_cli.query.tags import Word, split_words

_TOKEN = re.compile(r"\d+\*|\?\d*|[\[\]()<>|;]|[^\s\[\]()<>|;?]+")
_PLURAL_SHARE = 0.17
_PAST_SHARE = 0.35
_PENN_TAGS = {"s": "VBZ", "past": "VBD", "ing": "VBG"}
_TAGS = {*tags.ROLES, *tags.FLAGS, "one", "many"}


@dataclass(frozen=True)
class _Context:
    rng: random.Random
    tense: str = "s"
    is_plural: bool = False


_Expand = Callable[[_Context], list[Word]]


class Grammar:
    def __init__(self) -> None:
        self._rules: dict[str, _Expand] = {}
        for name in "words.txt", "sentences.txt":
            text = re.sub(r"(?m)^#.*", "", (Path(__file__).parent / name).read_text())
            for rule, body in re.findall(r"(?m)^(\w+):(.*(?:\n .*)*)", text):
                self._rules[rule] = self._choices(_TOKEN.findall(body)[::-1])

    def sentence(self, rng: random.Random) -> list[Word]:
        words = self._rules["query"](_Context(rng))
        for at, word in enumerate(words[:-1]):
            if word.text == "a" and words[at + 1].text[0] in "aeiou":
                words[at] = replace(word, text="an")
        return words

    # Each of these takes what it reads off the end of `tokens`, which are in reverse.

    def _choices(self, tokens: list[str]) -> _Expand:
        choices, weights = [], []
        while True:
            weights.append(int(tokens.pop()[:-1]) if tokens[-1].endswith("*") else 1)
            choices.append(self._sequence(tokens))
            if not tokens or tokens.pop() != "|":
                return lambda c: c.rng.choices(choices, weights)[0](c)

    def _sequence(self, tokens: list[str]) -> _Expand:
        items = []
        while tokens and tokens[-1] not in "|;])>":
            item = self._item(tokens)
            if tokens and tokens[-1].startswith("?"):
                item = _sometimes(item, int(tokens.pop()[1:] or 50) / 100)
            items.append(item)
        return lambda c: [word for item in items for word in item(c)]

    def _item(self, tokens: list[str]) -> _Expand:
        token = tokens.pop()
        if token == "(":
            return self._choices(tokens)
        if token == "<":
            tense = tokens.pop()[1:] if tokens[-1].startswith("@") else None
            one, other = self._choices(tokens), self._choices(tokens)
            return lambda c: (one if (c.tense == tense if tense else not c.is_plural) else other)(c)
        if token != "[":
            return lambda c: self._word(token, c)
        names = [tokens.pop()]
        while tokens[-1] in _TAGS and names[-1] in tags.FLAGS and tokens[-2] != "]":
            names.append(tokens.pop())
        inner = self._choices(tokens)
        if names[0].startswith("@"):
            return lambda c: inner(_with_setting(c, names[0][1:]))
        return lambda c: _tagged(inner(c), names)

    def _word(self, token: str, context: _Context) -> list[Word]:
        choice = context.rng.choice(token.rstrip("~+").split("/"))
        if choice.startswith("{"):
            words = self._rules[choice.strip("{!}")](context)
            words = [Word(word.text) for word in words] if "!" in choice else words
        else:
            words = [*map(Word, split_words(choice.replace("_", " "), keep_last_mark=True))]
        if token.endswith("~") and words:
            words[0] = replace(words[0], text=_conjugated(words[0].text, context.tense))
        if token.endswith("+") and context.is_plural:
            words[-1] = replace(words[-1], text=plural(words[-1].text))
        return words


def _sometimes(item: _Expand, chance: float) -> _Expand:
    return lambda c: item(c) if c.rng.random() < chance else []


def _with_setting(context: _Context, setting: str) -> _Context:
    if setting in ("plural", "any"):
        is_plural = setting == "plural" or context.rng.random() < _PLURAL_SHARE
        return replace(context, is_plural=is_plural)
    if setting == "finite":
        present = "base" if context.is_plural else "s"
        setting = "past" if context.rng.random() < _PAST_SHARE else present
    return replace(context, tense=setting)


@cache
def _conjugated(verb: str, tense: str) -> str:
    return verb if tense == "base" else str(getInflection(verb, _PENN_TAGS[tense])[0])


def _tagged(words: list[Word], names: list[str]) -> list[Word]:
    """A word keeps the role that a tag further in gave it."""
    for name in names:
        words = [_with_tag(word, name, at, len(words)) for at, word in enumerate(words)]
    return words


def _with_tag(word: Word, name: str, at: int, length: int) -> Word:
    if name in tags.FLAGS:
        return replace(word, flags=word.flags | {name})
    if name in ("one", "many"):
        return replace(word, thing="inside" if at else name)
    if name in tags.NOUNS and at < length - 1:
        name = "compound"
    elif at and name in tags.STEPS:
        name = "step"
    elif at and name == "denied-step":
        name = "denied"
    return word if word.role != "none" else replace(word, role=name)
