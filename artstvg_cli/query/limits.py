"""Warnings for the parts of a query that nothing checks."""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from artstvg_cli.core.plan import Plan
from artstvg_cli.query.tags import Word

_DENIALS = "no", "not", "never", "without", "nobody", "nothing", "neither", "nor", "except"
_UNCHECKED = {
    ("behind", "in front of"): "it is taken to mean only near",
    ("backward", "backwards", "reverse", "reverses", "reversed", "reversing"): (
        "which way a thing faces is not checked"
    ),
    ("first", "second", "third", "last", "again"): "the order of things is not checked",
}


def warnings_for(plan: Plan, words: Sequence[Word], fillers: Collection[str]) -> Iterator[str]:
    def with_flag(*flags: str) -> str:
        return " ".join(word.text for word in words if word.flags & set(flags))

    def is_left_out(word: Word) -> bool:
        is_accounted_for = word.meant in fillers or "number" in word.flags
        return word.role == "aside" or (word.role == "none" and not is_accounted_for)

    has_rank = any(subject.ranks for subject in plan.subjects)  # "the taller of the two"
    if not (has_rank or plan.asks or plan.companions) and (number := with_flag("number")):
        yield f'"{number}": this number is not checked, and each hit is one subject'

    text = f" {' '.join(word.meant for word in words)} "
    for phrases, limit in _UNCHECKED.items():
        if found := next((phrase for phrase in phrases if f" {phrase} " in text), None):
            yield f'"{found}": {limit}'
    has_denied = any(word.role.startswith("denied") for word in words)
    for word in words:
        is_denial = word.text in _DENIALS or word.text.endswith("n't") or word.text[:4] == "non-"
        is_lost = not has_denied if word.role == "not" else is_denial and not is_left_out(word)
        if is_lost:
            yield f'"{word.text}": this denial is not understood, so hits may show the opposite'
            break
    for is_lost, run in groupby(words, is_left_out):
        if is_lost and plan.nouns and (lost := " ".join(word.text for word in run).strip(",. ")):
            yield f'"{lost}": this part is not checked'
