"""The network tags each word on its own, so some of its tags cannot all be right."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, takewhile

from artstvg_cli.query.tags import ARTICLES, NOUNS, POSSESSIVES, STEPS, Word

_CONTAINERS = "bottle", "can", "cup", "mug", "jar", "box", "bag", "bowl", "bucket", "pile", "stack"
_LINKED = "wears", "relation", "scene", "step"  # the roles of phrases like "with a bag"


def with_tags_mended(words: Sequence[Word]) -> list[Word]:
    return _directions(_contents(_links(_pairs(words))))


def _pairs(words: Sequence[Word]) -> list[Word]:
    """Keep the words of one thing together."""
    mended = [*words]
    for at, (word, after) in enumerate(pairwise(words)):
        if word.text in ARTICLES and after.thing != "none" and word.thing != "inside":
            # An article belongs with the thing after it.
            is_many = word.text == "the" and "one" not in (word.thing, after.thing)
            mended[at] = replace(word, role=after.role, thing="many" if is_many else "one")
            mended[at + 1] = replace(after, thing="inside")
        elif word.role in NOUNS and after.role in NOUNS:
            mended[at] = replace(word, role="compound")
        elif word.text in POSSESSIVES and word.role == "wears" and after.role in STEPS:
            mended[at + 1] = Word(after.text, word.role, mended=after.mended)
    return mended


def _links(words: Sequence[Word]) -> list[Word]:
    """A word such as "with" or "on" belongs with the thing after it."""
    mended = [*words]
    for at, (word, after) in enumerate(pairwise(words)):
        if word.role in _LINKED and word.thing == "none" and after.thing in ("one", "many"):
            mended[at] = replace(word, role=after.role if after.role in _LINKED else word.role)
    return mended


def _contents(words: Sequence[Word]) -> list[Word]:
    """In "the bottle of water", the water does not own the bottle."""
    mended = [*words]
    for at, (noun, link, after) in enumerate(zip(words, words[1:], words[2:], strict=False)):
        is_held = link.text == "of" and after.text not in (*ARTICLES, *POSSESSIVES)
        if is_held and noun.role in NOUNS and noun.text.rstrip("s") in _CONTAINERS:
            held = takewhile(lambda word: word.role in ("owner", "wears"), words[at + 2 :])
            mended[at + 1] = Word(link.text, "wears")
            for n, word in enumerate(held):
                if word.role == "owner":
                    mended[at + 2 + n] = replace(word, role="wears", thing="inside")
    return mended


def _directions(words: Sequence[Word]) -> list[Word]:
    """After a verb, "to the right" is where the subject goes, and not which subject is meant."""
    mended = [*words]
    for at, (link, _, side) in enumerate(zip(words, words[1:], words[2:], strict=False)):
        is_after_verb = at > 0 and mended[at - 1].role in (*STEPS, "step")
        if is_after_verb and link.text in ("to", "towards", "from") and "rank" in side.flags:
            mended[at : at + 3] = (Word(x.text, "step", mended=x.mended) for x in words[at:][:3])
    return mended
