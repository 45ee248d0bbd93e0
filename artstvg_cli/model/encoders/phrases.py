"""Splitting an English query into the phrases that the backbones are asked about.

The rules are shallow on purpose. Where they fail, the whole sentence is still scored.
"""

import re
import unicodedata
from dataclasses import dataclass

COLOURS = (
    "black", "grey", "white", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown",
)  # fmt: skip
_COLOUR_OF = {colour: colour for colour in COLOURS} | {
    "gray": "grey", "silver": "grey", "navy": "blue", "violet": "purple", "beige": "brown",
    "tan": "brown", "maroon": "red", "golden": "yellow",
}  # fmt: skip


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ARTICLES = _words("a an the this some any another one his her their its")
_SHADES = _words("light dark pale bright")
_SIDES = {"left": -1, "leftmost": -1, "right": 1, "rightmost": 1}
_DRESSED = _words("in with wearing wears dressed")
_RELATIONS = _words(
    """next near beside behind on at by under above below between from to into onto through across
    along over inside outside around toward towards past who which that whose while is are was were
    has have had does can will then"""
)
_VERBS = _words(
    """walk run stand sit go come enter leave exit turn move drive ride jump throw catch kick hit
    hold carry take put pick drop open close push pull wave point look talk speak eat drink play
    swing shoot pour climb fall cross pass stop get give lift raise bend lean fly swim dance hug
    grab reach appear arrive wait use read write smile laugh lie approach follow chase touch"""
)
_PAST = _words(
    "ran stood sat went came drove rode threw caught held took fell got gave flew parked"
)
_ING_NOUNS = _words("building ceiling clothing king ring string wing thing earring duckling awning")
_UPPER = _words(
    "shirt tshirt t-shirt top jacket hoodie sweater jumper vest jersey blouse coat cardigan"
)
_LOWER = _words("pants trousers jeans shorts skirt leggings")
_SMALL = _words(
    "hair haired hat cap helmet beard glasses shoes boots bag backpack scarf tie gloves"
)


@dataclass(frozen=True)
class Phrases:
    noun: str  # "a woman"
    subject: str  # "a woman in a red jacket"
    sentence: str  # "a woman in a red jacket crosses the road"
    colours: tuple[tuple[str, str], ...]  # the subject's, each on "upper", "lower" or "whole"
    foils: tuple[str, ...]  # the subject in every other colour; none if it names no colour
    side: int  # -1 for "on the left", 1 for "on the right", else 0


def with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def split_query(query: str) -> Phrases:
    text = unicodedata.normalize("NFKC", query).lower().replace("\u2019", "'")
    text = re.sub(r"^\W*(?:who's|who is|who|someone|somebody|anyone)\b", "a person", text)
    text = re.sub(r"^\W*(?:what's|what is|what)\b", "an object", text)
    text = re.sub(
        r"^\W*(?:where|when) (?:is|are|does|do|did) |^\W*(?:find|show me|is there) ", "", text
    )
    text = re.sub(r"^\W*which\b", "the", text)
    words = re.findall(r"\w+(?:['-]\w+)*", text) or text.split()

    head_end = _phrase_end(words, 0)
    end = head_end
    while end + 1 < len(words) and _adds_attribute(words, end, head_end):
        end = _phrase_end(words, end + 1 + (words[end + 1] in _DRESSED))
    subject = [word for word in words[:end] if word not in _SIDES]
    plain = _ARTICLES | _SHADES | _SIDES.keys()
    head = [word for word in words[:head_end] if word not in plain] or words[:1]
    noun = [word for word in head if word not in _COLOUR_OF and word != "and"] or head[-1:]
    sides = re.search(r"(?:^|^the |on the |at the )(?:far )?(left|right)", " ".join(words))
    coloured = _colours(subject)
    return Phrases(
        noun=with_article(" ".join(noun)),
        subject=" ".join(subject or words),
        sentence=" ".join(words),
        colours=tuple((_COLOUR_OF[subject[at]], part) for at, part in coloured),
        foils=_foils(subject, coloured[0][0]) if coloured else (),
        side=_SIDES[sides[1]] if sides else 0,
    )


def _adds_attribute(words: list[str], at: int, head_end: int) -> bool:
    return words[at] in _DRESSED or (
        words[at] == "and" and at > head_end and not _is_verb(words[at + 1])
    )


def _phrase_end(words: list[str], start: int) -> int:
    """Where the noun phrase that begins at `start` ends."""
    for at in range(start + 1, len(words)):
        word, before = words[at], words[at - 1]
        if before in _ARTICLES or before in _SHADES:
            continue  # "a running man", "the light swing"
        if word == "and" and before in _COLOUR_OF and set(words[at + 1 : at + 2]) <= {*_COLOUR_OF}:
            continue  # "a black and white dog"
        if word in _DRESSED or word in _RELATIONS or word == "and" or _is_verb(word):
            return at
    return len(words)


def _is_verb(word: str) -> bool:
    if word.endswith("ing") and word not in _VERBS:
        return word not in _ING_NOUNS
    stems = {word.removesuffix(ending) for ending in ("s", "es", "d", "ed")}
    return word in _PAST or bool(stems & _VERBS)


def _colours(subject: list[str]) -> list[tuple[int, str]]:
    """Where each colour word stands, and the part of the box that it speaks of."""
    found = []
    for at, word in enumerate(subject):
        if word in _COLOUR_OF:
            item = next((w for w in subject[at + 1 : at + 3] if w in _UPPER | _LOWER | _SMALL), "")
            if item not in _SMALL:  # too small to show in a box's colours
                part = "upper" if item in _UPPER else "lower" if item in _LOWER else "whole"
                found.append((at, part))
    return found


def _foils(subject: list[str], at: int) -> tuple[str, ...]:
    named = {_COLOUR_OF.get(word) for word in subject[at : at + 3]}  # "black and white"
    return tuple(
        " ".join([*subject[:at], c, *subject[at + 1 :]]) for c in COLOURS if c not in named
    )
