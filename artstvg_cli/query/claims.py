"""The parts of a query that matching a crop cannot settle: a denial, a direction, a count.

An embedding of "without a helmet" is nearest to a helmet. So a denial is taken out of the query and
checked apart, and what nothing can check becomes a warning.
"""

import re
from dataclasses import dataclass

from artstvg_cli.query.phrases import as_statement, phrase_end, split_query

_NO_OBJECT = r"(?! (?:an?|the|his|her|their|its)\b)"  # who "passes the ball" may stand still
_SIDE = r"\b(?:to|towards?) the {0}\b(?! of| side of)|\b{0}wards?\b|\b(?:{1} to|heading) {0}\b"
_TRAVEL = {
    "left": _SIDE.format("left", "right"),
    "right": _SIDE.format("right", "left"),
    "still": r"\b(?:parked|stationary|motionless|(?:stand|sit)\w* still)\b",
    "moving": r"\b(?:mov(?:es?|ing)|driv(?:es?|ing)|pass(?:es|ing)?|go(?:es|ing)? (?:by|past))\b"
    + _NO_OBJECT,
}
_GOES = r"\b(?:mov|driv|walk|run|ran|rid|go|went|head|cross|leav|exit|travel|cycl|fl[iy]|swim|com)"
_UNCHECKED = {
    r"(?<!of the )\b(?:two|three|four|five|six|seven|eight|nine|ten|both|how many)\b": (
        "nothing is counted, and each hit is one subject"
    ),
    r"\b(?:before|(?<!look )(?<!looks )(?<!looking )after|then|first|second|third|last|again)\b": (
        "the order of things and events is not checked"
    ),
    r"\b(?:behind|in front of)\b": "it is taken to mean only near",
    r"\b(?:backwards?|in reverse|revers(?:es|ing))\b": "which way a thing faces is not checked",
    r"\b(?:no|not|never|without|nobody|nothing|none|neither|nor|except|non-\w+|\w+n't)\b": (
        "this denial is not understood, so hits may show the opposite"
    ),
}
_ABSENCE = r"^(?:no|not|nobody|nothing|none|without)\b"
_LACKING = r" (?P<lacks>without|(?:with|wearing|wears|having|has|carrying|holding) no) "
_NOT = (
    r"(?: (?:who|that|which|but|and))?"
    r" (?:(?:(?P<is>is|are|was|were)|do|does|did|has|have)(?:n't| not| never)|not|never) "
)


@dataclass(frozen=True)
class Claims:
    affirmed: str  # "a man climbs a ladder", of "a man without a helmet climbs a ladder"
    denied: str  # "a man with a helmet"; empty if nothing is
    travel: str  # "moving", "still", "left" or "right"; empty if it says none
    warnings: tuple[str, ...]


def read_claims(query: str) -> Claims:
    statement = " ".join(as_statement(query))
    affirmed, denied = _without_denial(statement)
    travel = _travel(affirmed)
    if _travel(denied) in ("moving", "still"):
        travel, denied = "still" if _travel(denied) == "moving" else "moving", ""
    # A request's opening words were removed, but "how many" still needs its warning.
    checked = f"{affirmed} how many" if "how many" in query.lower() else affirmed
    warnings = (
        f'"{found[0]}": {limit}'
        for words, limit in _UNCHECKED.items()
        if (found := re.search(words, checked))
    )
    return Claims(query if affirmed == statement else affirmed, denied, travel, tuple(warnings))


def _without_denial(text: str) -> tuple[str, str]:
    """Return the statement without its first denial, and a phrase for what that denies."""
    if re.match(_ABSENCE, text) or not (found := re.search(f"{_LACKING}|{_NOT}", text)):
        return text, ""
    before, words = text[: found.start()], text[found.end() :].split()
    if found["lacks"]:
        end = phrase_end(words, 0)  # it goes on over "or"
        link = "" if words[0].endswith("ing") else "with"
    else:
        ends = (at for at, word in enumerate(words) if at and word in ("and", "but", "while"))
        end, link = next(ends, len(words)), "that is" if found["is"] else ""
    denied = [split_query(before).noun, link, *words[:end]]
    return " ".join([before, *words[end:]]), " ".join(filter(None, denied))


def _travel(text: str) -> str:
    """Return how the subject is said to move. "A man by a parked car" says nothing of that."""
    if not text:
        return ""
    other = split_query(text).other
    about_subject = text.replace(other, "the thing", 1) if other else text
    return next(
        (
            travel
            for travel, words in _TRAVEL.items()
            if re.search(words, about_subject)
            and (travel in ("still", "moving") or re.search(_GOES, about_subject))
        ),
        "",
    )
