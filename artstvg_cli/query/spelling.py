"""Noticing a typo or another language, by the words that the models have no token for."""

import re

from artstvg_cli.query.phrases import as_statement, stems

_MIN_PART_LETTERS = 4  # of a compound such as "shoplifter"; shorter parts fit almost any typo


def spelling_warnings(query: str, known: frozenset[str]) -> tuple[str, ...]:
    def is_word(word: str) -> bool:
        return bool((stems(word) | stems(re.sub("ers?$", "ed", word))) & known)

    def is_known(word: str) -> bool:
        cuts = range(_MIN_PART_LETTERS, len(word) - _MIN_PART_LETTERS + 1)
        return is_word(word) or any(word[:at] in known and is_word(word[at:]) for at in cuts)

    words = re.findall(r"[^\W\d_]+", re.sub(r"n't\b", "", " ".join(as_statement(query))))
    strange = ", ".join(f'"{word}"' for word in dict.fromkeys(words) if not is_known(word))
    advice = "may be misspelt, rare or not English, and so misread; only English is understood"
    return (f"{strange}: {advice}",) if strange else ()
