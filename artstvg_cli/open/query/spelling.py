"""Noticing a typo or another language, by what the backbones have no token for."""

import re

from artstvg_cli.files import read_json
from artstvg_cli.open.backbones.config import EncoderConfig
from artstvg_cli.open.query.phrases import as_statement, stems
from artstvg_cli.runtime.hub import backbone_folder

_MIN_PART_LETTERS = 4  # of a compound such as "shoplifter"; shorter parts fit almost any typo


def known_words(config: EncoderConfig) -> frozenset[str]:
    """Those that the detector's or the crop model's tokenizer keeps whole."""
    clip = read_json(backbone_folder(config.detector) / "vocab.json")
    siglip = read_json(backbone_folder(config.appearance) / "tokenizer.json")["model"]["vocab"]
    return frozenset(
        [token.removesuffix("</w>") for token in clip if token.endswith("</w>")]
        + [token[1:] for token, _ in siglip if token.startswith("\u2581")]
    )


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
