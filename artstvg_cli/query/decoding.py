"""From the network's logits to the likeliest tags that fit together.

Tagged one by one, the words of "holding a cup of coffee" can fall into two phrases, and a noun can
be taken for a verb. So a Viterbi pass chooses among the sequences that a sentence can have.
"""

from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np

from artstvg_cli.core.arrays import Array
from artstvg_cli.query.english import may_be_verb
from artstvg_cli.query.tags import ROLES, STEPS, THINGS

Tag = tuple[str, str]  # a role, and the word's place in a thing

_TAGS: list[Tag] = [*product(ROLES, THINGS)]
_BEFORE_THE_FIRST_WORD = _TAGS.index(("none", "none"))
_IS_VERB = np.array([role in STEPS for role, _ in _TAGS])
# The role that a phrase's later words have, where it differs from that of its first.
_GOES_ON_AS = dict.fromkeys(STEPS, "step") | {"denied-step": "denied"}


def likeliest_tags(words: Sequence[str], role: Array, thing: Array) -> list[Tag]:
    """`role` [N, ROLES] and `thing` [N, THINGS] are the logits of the N words."""
    logits = (role[:, :, None] + thing[:, None]).reshape(len(words), len(_TAGS))
    while True:
        path = _viterbi(logits)
        # Only the words that were chosen are looked up, since the dictionaries are slow to load.
        wrong = [n for n, tag in enumerate(path) if _IS_VERB[tag] and not may_be_verb(words[n])]
        if not wrong:
            return [_TAGS[tag] for tag in path]
        logits[wrong] = np.where(_IS_VERB, -np.inf, logits[wrong])


def _may_follow(before: Tag, after: Tag) -> bool:
    (role_before, thing_before), (role, thing) = before, after
    is_same_phrase = role == _GOES_ON_AS.get(role_before, role_before)
    if role in STEPS:
        return thing == "none"
    if thing == "inside":
        return is_same_phrase and thing_before != "none"
    return is_same_phrase or role != "step"


@cache
def _transitions() -> Array:
    """[TAGS, TAGS]: 0 where the second tag may follow the first, and otherwise minus infinity."""
    return np.where([[_may_follow(a, b) for b in _TAGS] for a in _TAGS], 0.0, -np.inf)


def _viterbi(logits: Array) -> list[int]:
    best = np.where(np.arange(len(_TAGS)) == _BEFORE_THE_FIRST_WORD, 0.0, -np.inf)
    came_from = []
    for of_word in logits:
        options = best[:, None] + _transitions()  # [before, after]
        came_from.append(options.argmax(0))
        best = options.max(0) + of_word
    path = [int(best.argmax())]
    for previous in reversed(came_from):
        path.append(int(previous[path[-1]]))
    return path[-2::-1] if came_from else []
