"""The forms of English words."""

import re
from functools import cache

from lemminflect import getInflection, getLemma

_SINGULARS = {"people": "person", "police": "police officer", "cattle": "cow"}
# One of these is still a plural: "shorts" is not "a short".
ALWAYS_PLURAL = (
    "shorts", "trousers", "pants", "jeans", "leggings", "overalls", "clothes", "glasses",
    "sunglasses", "goggles", "headphones", "scissors", "stairs",
)  # fmt: skip


def with_article(noun: str) -> str:
    return f"{'an' if re.match(r'[aeio]|u(?!ni|s[eu]|t[ei]|-)', noun) else 'a'} {noun}"


@cache
def singular(noun: str) -> str:
    # The dictionary takes a fifth of a second to load, which most nouns can do without.
    if noun in _SINGULARS or not noun.endswith(("s", "men", "ren", "ice", "eese", "eet")):
        return _SINGULARS.get(noun, noun)
    return next(filter(None, getLemma(noun, "NOUN")), noun)


@cache
def plural(noun: str) -> str:
    return "people" if noun == "person" else str(getInflection(noun, "NNS")[0])


@cache
def gerund(verb: str) -> str:
    """Return "falling" for "fall", "falls" or "fell"."""
    if verb.endswith("ing") and set(verb[:-3]) & set("aeiouy"):  # but not "swing"
        return verb
    base = next(filter(None, getLemma(verb, "VERB")), verb)
    return next(filter(None, getInflection(base, "VBG")), verb)
