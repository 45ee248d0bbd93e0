"""From the network's logits to the likeliest tags that fit together.

Tagged one by one, the words of "holding a cup of coffee" can fall into two phrases, and a noun can
be taken for a verb. So a Viterbi pass chooses among the sequences that a sentence can have.
"""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise, product

import numpy as np

from artstvg_cli.core.arrays import Array
from artstvg_cli.query.english import may_be_verb
from artstvg_cli.query.tags import ARTICLES, POSSESSIVES, ROLES, STEPS, THINGS

Tag = tuple[str, str]  # a role, and the word's place in a thing

_TAGS: list[Tag] = [*product(ROLES, THINGS)]
_BEFORE_THE_FIRST_WORD = _TAGS.index(("none", "none"))
_IS_VERB = np.array([role in STEPS for role, _ in _TAGS])
# The role that a phrase's later words have, where it differs from that of its first.
_GOES_ON_AS = dict.fromkeys(STEPS, "step") | {"denied-step": "denied"}
# A phrase with one of these roles does not end at such a preposition if "the" or "his" follows.
_PHRASE_ROLES = "step", "doing", "wears", "relation", "scene"
_PREPOSITIONS = (
    "at", "in", "on", "with", "from", "into", "onto", "to", "toward", "towards", "for", "by",
    "beside", "against", "near", "behind", "through", "across", "under",
)  # fmt: skip


def likeliest_tags(words: Sequence[str], role: Array, thing: Array) -> list[Tag]:
    """`role` [N, ROLES] and `thing` [N, THINGS] are the logits of the N words."""
    logits = (role[:, :, None] + thing[:, None]).reshape(len(words), len(_TAGS))
    is_bound = _bound_words(words)
    while True:
        path = _viterbi(logits, is_bound)
        # Only the words that were chosen are looked up, since the dictionaries are slow to load.
        wrong = [n for n, tag in enumerate(path) if _IS_VERB[tag] and not may_be_verb(words[n])]
        if not wrong:
            return [_TAGS[tag] for tag in path]
        logits[wrong] = np.where(_IS_VERB, -np.inf, logits[wrong])


def _bound_words(words: Sequence[str]) -> list[bool]:
    """Say of each word whether it must be in the phrase of the word before."""
    is_bound = [False] * len(words)
    for at, (before, word) in enumerate(pairwise(words), 1):
        if before in _PREPOSITIONS and word in (*ARTICLES, *POSSESSIVES):
            is_bound[at] = True
            if word != "her" and at + 1 < len(words):  # "looks at her" may be the end
                is_bound[at + 1] = True
    return is_bound


def _may_follow(before: Tag, after: Tag, is_bound: bool) -> bool:
    (role_before, thing_before), (role, thing) = before, after
    is_same_phrase = role == _GOES_ON_AS.get(role_before, role_before)
    if is_bound and role_before in _PHRASE_ROLES and not is_same_phrase:
        return False
    if role in STEPS:
        return thing == "none"
    if thing == "inside":
        return is_same_phrase and thing_before != "none"
    if role == role_before == "wears" and thing != "none":
        return thing_before in ("none", "inside")  # "short" is no thing in "short black hair"
    return is_same_phrase or role != "step"


@cache
def _transitions(is_bound: bool) -> Array:
    """[TAGS, TAGS]: 0 where the second tag may follow the first, and otherwise minus infinity."""
    return np.where([[_may_follow(a, b, is_bound) for b in _TAGS] for a in _TAGS], 0.0, -np.inf)


def _viterbi(logits: Array, is_bound: Sequence[bool]) -> list[int]:
    best = np.where(np.arange(len(_TAGS)) == _BEFORE_THE_FIRST_WORD, 0.0, -np.inf)
    came_from = []
    for of_word, bound in zip(logits, is_bound, strict=True):
        options = best[:, None] + _transitions(bound)  # [before, after]
        came_from.append(options.argmax(0))
        best = options.max(0) + of_word
    path = [int(best.argmax())]
    for previous in reversed(came_from):
        path.append(int(previous[path[-1]]))
    return path[-2::-1] if came_from else []
