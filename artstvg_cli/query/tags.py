"""What the reader says of each word of a query."""

import re
import unicodedata
from dataclasses import dataclass

from artstvg_cli.core.plan import CATEGORIES, STEP_KINDS

ARTICLES = "a", "an", "the"
POSSESSIVES = "his", "her", "their", "its", "my", "your", "our"
NOUNS = CATEGORIES  # the role of a subject's head word
STEPS = STEP_KINDS  # the role of a step's first word
ROLES = (
    "none",  # "show me", "the", "and then": nothing is lost without it
    *NOUNS,
    "compound",  # "police" in "a police car"
    "adjective",
    "owner",  # "the man's" in "the man's hat"
    "wears",  # "in a red jacket", "with a beard"
    "doing",  # "holding a box": a verb that only describes the subject
    "relation",  # "next to the van"
    "scene",  # "in the hall"
    *STEPS,
    "step",  # a step's other words
    "purpose",  # "to look at it", which need not happen
    "aside",  # a clause about someone else
    "not",  # the words that deny
    "denied",  # "a hat" in "without a hat"
    "denied-step",  # the verb in "does not stop"
    "denied-adjective",  # "red" in "that is not red"
    "denied-noun",  # "a cat" in "any animal except a cat"
)
# A phrase for a garment or another thing begins with "one" if it takes "a", and else with "many".
THINGS = "none", "one", "many", "inside"
TRAVELS = "left", "right", "still", "moving"
FLAGS = (
    *TRAVELS,
    "rank",  # it chooses among like things: "left", "taller"
    "number",  # "two"
    "mass",  # a subject that takes no "a": "smoke", "sunglasses"
    "brief",  # an activity that is over in seconds
    "earlier",  # a step that happens before the one that is named before it
    "count",  # "how many"
    "longest",
)


@dataclass(frozen=True)
class Word:
    text: str  # as typed, in lower case
    role: str = "none"
    thing: str = "none"
    flags: frozenset[str] = frozenset()
    mended: str = ""  # what it was read as, if it is a typo

    @property
    def meant(self) -> str:
        return self.mended or self.text


def split_words(text: str, keep_last_mark: bool = False) -> list[str]:
    """Commas, full stops within the text and "'s" are words too. Other marks are dropped."""
    text = unicodedata.normalize("NFKC", text).lower().replace("\u2019", "'")
    text = re.sub(r"(?<=\w) ?/ ?(?=[^\W\d])", " or ", text).replace("&", " and ")
    text = re.sub(r"(?<=\ws)'(?= \w)", "'s", text)  # "the boys' ball"
    text = re.sub(r"[;:](?!\d)", ",", re.sub(r"[!?]", ".", text))
    words: list[str] = re.findall(r"'s\b|[^\W_]+(?:(?:-|'(?!s\b)|[.:](?=\d))[^\W_]+)*|[,.]", text)
    while words and words[-1] in ",." and not keep_last_mark:
        words.pop()
    return words
