"""The forms of English words."""

import re
from functools import cache

from lemminflect import getAllLemmas, getInflection, getLemma

from artstvg_cli.query.spelling import is_in_dictionary

_SINGULARS = {"people": "person", "police": "police officer", "cattle": "cow"}
# One of these is still a plural: "shorts" is not "a short".
ALWAYS_PLURAL = (
    "shorts", "trousers", "pants", "jeans", "leggings", "overalls", "clothes", "glasses",
    "sunglasses", "goggles", "headphones", "scissors", "stairs",
)  # fmt: skip
# A dictionary has verbs such as "to out" and "to with", which no query means.
_NEVER_VERBS = (
    "a", "an", "the", "in", "on", "of", "off", "out", "up", "down", "to", "by", "at", "even",
    "while", "well", "still", "near", "forward", "front", "but", "with", "over", "except", "past",
    "till", "yes", "we", "me", "her", "his", "hers", "can", "could", "may", "might", "must",
    "shall", "should", "will", "would",
)  # fmt: skip


def with_article(noun: str) -> str:
    return f"{'an' if re.match(r'[aeio]|u(?!ni|s[eu]|t[ei]|-)', noun) else 'a'} {noun}"


@cache
def singular(noun: str) -> str:
    # The dictionary takes a fifth of a second to load, which most nouns can do without.
    if noun in _SINGULARS or not noun.endswith(("s", "men", "ren", "ice", "eese", "eet")):
        return _SINGULARS.get(noun, noun)
    lemma = next(filter(None, getLemma(noun, "NOUN")), noun)
    # The rules for words that it does not know also make "specy" and "bu".
    return lemma if getAllLemmas(noun, "NOUN") or is_in_dictionary(lemma) else noun


@cache
def plural(noun: str) -> str:
    return "people" if noun == "person" else str(getInflection(noun, "NNS")[0])


@cache
def gerund(verb: str) -> str:
    """Return "falling" for "fall", "falls" or "fell". A word with no such form stays as it is."""
    if verb.endswith("ing") and set(verb[:-3]) & set("aeiouy"):  # but not "swing"
        return verb
    head, hyphen, last = verb.rpartition("-")  # "rear-ends"
    if lemmas := getAllLemmas(last, "VERB"):
        bases = lemmas["VERB"]
    else:  # any noun can be made a verb, but "coffeeing" is no word
        bases = last, last.removesuffix("s"), last.removesuffix("d"), last.removesuffix("ed")
    forms = (form for base in bases if base for form in getInflection(base, "VBG")[:1])
    form = next((form for form in forms if lemmas or is_in_dictionary(form)), None)
    return head + hyphen + form if form and last not in _NEVER_VERBS else verb


def may_be_verb(word: str) -> bool:
    """A word that no dictionary has, such as "vapes", may be one if it has a verb's ending."""
    if word.endswith("ing") or gerund(word) != word:
        return True
    return word.endswith(("s", "ed")) and not getAllLemmas(word) and not is_in_dictionary(word)
