"""Mends typos, and notices words that are not English."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from spellchecker import SpellChecker

_MIN_LETTERS, _MAX_LETTERS = 3, 20  # of a word that may be mended
_KEYBOARD = "qwertyuiop asdfghjkl zxcvbnm"
_SURE_RATIO = 5  # a mending is this much more common than any other
_RAREST_COUNT = 50  # the dictionary gives this count to words that it has hardly met


class Spelling(NamedTuple):
    mended: dict[str, str]
    strange: list[str]  # these are not English, as far as can be told


def check_spelling(
    words: Sequence[str], common: Collection[str], taught: Mapping[str, int]
) -> Spelling:
    """`taught` counts the words of queries, which a typo is most likely to stand for.

    Nothing is mended unless all can be, since a word of another language may look like a typo.
    """
    uncommon = [
        word
        for word in dict.fromkeys(words)
        if word not in taught and not all(x in common for x in re.findall(r"[^\W\d]{2,}", word))
    ]
    # The dictionary takes a quarter of a second to load, so it is asked only about these.
    strange = [word for word in uncommon if not _is_english(word, common)]
    mended = {word: meant for word in strange if (meant := _mending(word, taught))}
    if not strange or len(mended) < len(strange):
        return Spelling({}, strange)
    # Beside a typo, a very rare word is more likely to be another one.
    for word in uncommon:
        if _dictionary()[word] == _RAREST_COUNT and (meant := _mending(word, taught)) in taught:
            mended[word] = meant
    return Spelling({word: mended[word] for word in uncommon if word in mended}, [])


@cache
def _dictionary() -> SpellChecker:
    return SpellChecker(distance=1)


def is_in_dictionary(word: str) -> bool:
    return word in _dictionary()


def _is_english(word: str, common: Collection[str]) -> bool:
    parts = re.findall(r"[^\W\d]{2,}", word)
    return all(x in common or x.removesuffix("s") in common or x in _dictionary() for x in parts)


def _is_slip(typed: str, meant: str) -> bool:
    """Of single edits, a wrong letter is a slip only if it is a vowel or the next key."""
    differing = [pair for pair in zip(typed, meant, strict=False) if pair[0] != pair[1]]
    if len(typed) != len(meant) or len(differing) != 1:
        return typed != meant
    a, b = differing[0]
    return {a, b} <= set("aeiouy") or a + b in _KEYBOARD or b + a in _KEYBOARD


def _mending(word: str, taught: Mapping[str, int]) -> str:
    """Return the one word that is clearly meant, of those that one slip would give. Else ""."""
    if not (word.isascii() and _MIN_LETTERS <= len(word) <= _MAX_LETTERS):
        return ""
    near = {x for x in _dictionary().edit_distance_1(word) if _is_slip(word, x)}
    counts = {x: taught[x] for x in near if x in taught} or {
        x: _dictionary()[x] for x in near if _dictionary()[x] > _RAREST_COUNT
    }
    ranked = sorted(counts, key=counts.__getitem__, reverse=True)
    is_sure = len(ranked) == 1 or (ranked and counts[ranked[0]] >= _SURE_RATIO * counts[ranked[1]])
    return ranked[0] if is_sure else ""
