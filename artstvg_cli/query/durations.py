"""How long a hit must last: "for more than 20 seconds", "for under a minute"."""

import re
from collections.abc import Iterable

from num2words import num2words

from artstvg_cli.core.plan import Duration

_UNITS_S = {
    "s": 1,
    "sec": 1,
    "second": 1,
    "min": 60,
    "minute": 60,
    "h": 3600,
    "hr": 3600,
    "hour": 3600,
}
_AMOUNTS = {num2words(n).replace("-", " "): float(n) for n in range(1, 100)} | {
    "a": 1, "an": 1, "half a": 0.5, "half an": 0.5, "a couple of": 2, "a quarter of an": 0.25,
}  # fmt: skip
_ROUGHLY = 0.7, 1.5  # "for about a minute" allows these shares of it


def _any_of(words: Iterable[str]) -> str:
    return "|".join(sorted(words, key=len, reverse=True)).replace(" ", "[ -]")


_AMOUNT, _UNIT = rf"\d+(?:\.\d+)?|{_any_of(_AMOUNTS)}", rf"(?:{_any_of(_UNITS_S)})s?\b"
# A word needs a space before its unit, or "as" would be a second.
_TERM = rf"({_AMOUNT})( and a half)?(?:[ -]|(?<=\d))({_UNIT})( and a half)?"
# In "over a second fence" and the like, the word is no unit.
_ORDINAL = r"a second (?!(?:or|and|but|in|at|on|by|near|then)\b)\w"
_TIME = rf"(?!{_ORDINAL}){_TERM}(?:,? (?:and )?{_TERM})?"
_AT_LEAST = "(?:no|not) (?:less|fewer) than|more than|longer than|at least|over|upwards of"
_AT_MOST = "(?:no|not) (?:more|longer) than|(?:less|fewer|shorter) than|at most|under|up to"
_FORMS = (
    rf"(?:for )?between (?P<low>{_AMOUNT})(?P<low_unit> ?{_UNIT})? and (?P<high>{_TIME})",
    rf"(?:for )?(?:(?P<least>{_AT_LEAST})|{_AT_MOST}) (?P<bound>{_TIME})",
    rf"for (?P<about>about |around |roughly )?(?P<plain>{_TIME})(?: or (?P<or>more|longer|less))?",
)
_PHRASE = re.compile(rf"\b(?:{'|'.join(_FORMS)})", re.IGNORECASE)


def without_duration(query: str) -> tuple[str, Duration | None]:
    """Return the rest of a query, and how long it says that a hit lasts."""
    text = " ".join(query.split())
    rest, low_s, high_s, phrases = _PHRASE.sub("", text), 0.0, None, []
    if not any(character.isalpha() for character in rest):
        return query, None
    for match in _PHRASE.finditer(text):
        at_least_s, at_most_s = _bounds_s(match)
        low_s, high_s = max(low_s, at_least_s), at_most_s or high_s
        phrases.append(match[0])
    if not phrases:
        return query, None
    # "For more than 5 s but less than a minute" leaves its "but" behind.
    rest = re.sub(r"\s+(?:and|but)(?=[\s.?!]*$)", "", " ".join(rest.split()))
    return rest, Duration(" and ".join(phrases), low_s, high_s)


def _bounds_s(match: re.Match[str]) -> tuple[float, float | None]:
    if match["low"]:
        unit = match["low_unit"] or re.findall(_TERM, match["high"].lower())[0][2]
        return _seconds(f"{match['low']} {unit.strip()}"), _seconds(match["high"])
    length_s = _seconds(match["bound"] or match["plain"])
    if match["about"]:
        return _ROUGHLY[0] * length_s, _ROUGHLY[1] * length_s
    is_at_most = not match["least"] if match["bound"] else (match["or"] or "").lower() == "less"
    return (0.0, length_s) if is_at_most else (length_s, None)  # who waits for a minute may wait on


def _seconds(time: str) -> float:
    return sum(
        (float(_AMOUNTS.get(amount.replace("-", " "), amount)) + 0.5 * bool(half or late_half))
        * _UNITS_S[unit.removesuffix("s") or "s"]
        for amount, half, unit, late_half in re.findall(_TERM, time.lower())
    )
