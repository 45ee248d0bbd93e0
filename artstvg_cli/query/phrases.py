"""Splitting an English query into the phrases that the backbones are asked about.

The rules are shallow on purpose. Where they fail, the whole sentence is still scored.
"""

import re
import unicodedata
from dataclasses import dataclass

from artstvg_cli.index.colours import COLOURS
from artstvg_cli.query import lexicon
from artstvg_cli.query.lexicon import ARTICLES, COLOUR_OF, DRESSED, SHADES

# How people ask, before they say what for: "please show me every time that ...".
_REQUEST = re.compile(
    r"^\W*(?:(?:please|(?:can|could|would) you|i(?: want| need|'d like) to|i(?:'m| am) looking for"
    r"|(?:show|tell|find|give) me|find|show|list|locate|(?:look|search) for|see|is there|are there"
    r"|(?:where|when) (?:is|are|does|do|did)|when(?:ever)?|how many(?: times (?:does|do|did))?"
    r"|(?:every|each|any|all(?: the)?) (?:time|moment|instance|clip)s?(?: that| when| where| of)?"
    r"|every|each|all(?: of)?) (?=.*\w))+"
)


@dataclass(frozen=True)
class Phrases:
    noun: str  # "a woman"
    subject: str  # "a woman in a red jacket"
    sentence: str  # "a woman in a red jacket opens the van"
    other: str  # "the van": the first object besides the subject, if any
    colours: tuple[tuple[str, str], ...]  # the subject's, each on "upper", "lower" or "whole"
    foils: tuple[str, ...]  # the subject in every other colour; none if it names no colour
    ranks: tuple[str, ...]  # such as "left" or "tall": which of several like things is meant
    is_bare: bool  # apart from its ranks, the query is just a noun
    is_brief: bool  # it names one action that takes seconds, however long its subject stays

    @property
    def is_description(self) -> bool:
        """Whether it says only who or what, and nothing that the subject does."""
        return self.sentence == self.subject

    @property
    def claim(self) -> str:
        """The sentence as the verifier is asked it. It doubts "the man", whom it has never met."""
        article, _, rest = self.sentence.partition(" ")
        return with_article(rest) if article == "the" and rest else self.sentence


def with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def split_query(query: str) -> Phrases:
    words, places = _without_places(as_statement(query))
    head_end = phrase_end(words, 0)
    end = head_end
    while end + 1 < len(words) and _adds_attribute(words, end, head_end):
        end = phrase_end(words, end + 1 + (words[end + 1] in DRESSED))
    # A backbone cannot see "left" in a crop. Size words may name a kind, as in "a big cat".
    ranked = [word for word in words[: head_end - 1] if word in lexicon.RANK_BEFORE]
    unseen = {w for w in ranked if w not in ("tall", "short", "big", "large", "small", "tiny")}
    head = [word for word in words[:head_end] if word not in unseen]
    subject = head + words[head_end:end]
    named = [word for word in head if word not in ARTICLES | SHADES] or words[:1]
    noun = [word for word in named if word not in COLOUR_OF and word != "and"] or named[-1:]
    coloured = _colours(subject)
    return Phrases(
        noun=with_article(" ".join(noun)),
        subject=" ".join(subject),
        sentence=" ".join(subject + words[end:]),
        other=_other(words, end),
        colours=tuple((COLOUR_OF[subject[at]], part) for at, part in coloured),
        foils=_foils(subject, coloured[0][0]) if coloured else (),
        ranks=tuple(dict.fromkeys([*(lexicon.RANK_BEFORE[word] for word in ranked), *places[:1]])),
        is_bare=head_end == len(words) and not coloured,
        is_brief=_is_brief(words[end:]),
    )


def as_statement(query: str) -> list[str]:
    text = unicodedata.normalize("NFKC", query).lower().replace("\u2019", "'")
    text = re.sub(_REQUEST, "", text)
    text = re.sub(r"^\W*(?:who's|who is|who|someone|somebody|anyone)\b", "a person", text)
    text = re.sub(r"^\W*(?:what's|what is|what)\b", "an object", text)
    text = re.sub(r"^\W*which\b", "the", text)
    # "the taller of the two men" is "the taller man".
    text = re.sub(r"(?<=er|st) of the (?:two |three )?(wo|)men\b", r" \1man", text)
    text = re.sub(r"(?<=er|st) of the (?:two|three) ", " ", text)
    text = re.sub(r"^(the (?:tall|short)(?:er|est))(?: one\b|\W*$)", r"\1 person", text)
    return re.findall(r"\w+(?:['-]\w+)*", text) or text.split()


def _adds_attribute(words: list[str], at: int, head_end: int) -> bool:
    is_more = words[at] == "and" and at > head_end and not _is_verb(words[at + 1])
    return is_more or (words[at] in DRESSED and words[at + 1] != "front")


def _without_places(words: list[str]) -> tuple[list[str], list[str]]:
    """Remove "on the far left" and the like, but not "at the back of a van". Return ranks too."""
    place = rf" (?:on|at|in) the (?:far |very )?({'|'.join(lexicon.RANK_AFTER)})(?: side)?(?= |$)"
    place += r"(?: of the (?:frame|picture|screen))?(?! of| side)"
    text = " ".join(words)
    return re.sub(place, "", text).split(), [lexicon.RANK_AFTER[p] for p in re.findall(place, text)]


def phrase_end(words: list[str], start: int) -> int:
    """Where the noun phrase that begins at `start` ends."""
    for at in range(start + 1, len(words)):
        word, before = words[at], words[at - 1]
        if before in ARTICLES or before in SHADES:
            continue  # "a running man", "the light swing"
        if word == "and" and before in COLOUR_OF and set(words[at + 1 : at + 2]) <= {*COLOUR_OF}:
            continue  # "a black and white dog"
        after = words[at + 1] if at + 1 < len(words) else ""
        if word == "can" and (after in ("", "of") or _is_link(after)):
            continue  # "a trash can"
        if _is_link(word) or _acts(words[start:at], word, after, start == 0):
            return at
    return len(words)


def _is_link(word: str) -> bool:
    return word in DRESSED or word in lexicon.RELATIONS or word == "and"


def _acts(phrase: list[str], word: str, after: str, is_head: bool) -> bool:
    """Whether `word`, after a noun `phrase`, is its verb. Grammar decides wherever it can."""
    first, before = phrase[0], phrase[-1]
    is_inflected = re.search(r"(?:[^siu']s|[^e]ed)$", word) is not None and len(word) > 3
    if before == "of" or word in ("of", "or"):
        return False
    if after in ARTICLES and before not in COLOUR_OF and (is_head or is_inflected):
        return True  # no noun phrase goes on with one: "a thief smashes the window"
    if before in lexicon.PEOPLE and is_inflected:
        return True
    if first in ("a", "an") and is_inflected and before not in COLOUR_OF:
        # One thing has no plural: "a thief flees". But "a red sports car" goes on.
        return not after or _is_link(after) or _is_verb(word)
    if is_head and word in lexicon.VERBS:  # a bare verb needs a plural: not so "a red stop sign"
        is_plural = re.search(r"[^siu']s$|^(?:people|children|(?:wo)?men)$", before) is not None
        return _is_verb(word) and (is_plural or before in lexicon.PEOPLE)
    return _is_verb(word)


def _other(words: list[str], start: int) -> str:
    for at in range(start, len(words) - 1):
        if words[at] in ("a", "an", "the", "another"):  # "his hand" is no other thing
            phrase = words[at : phrase_end(words, at)]
            phrase = phrase[: phrase.index("of")] if "of" in phrase else phrase
            if phrase[-1] not in lexicon.NOT_THINGS | lexicon.RANK_AFTER.keys() | ARTICLES:
                return " ".join(phrase)
    return ""


def stems(word: str) -> set[str]:
    """Return the base words that `word` may be a form of."""
    forms = {word, lexicon.PAST.get(word, word), word.removesuffix("s"), word.removesuffix("es")}
    if (bare := re.sub("(ed|ing)$", "", word)) != word:
        forms |= {bare, f"{bare}e", re.sub(r"(.)\1$", r"\1", bare), re.sub("y$", "ie", bare)}
    return forms


def _is_verb(word: str) -> bool:
    is_form = word.endswith("ing") or word in lexicon.PAST or bool(stems(word) & lexicon.VERBS)
    return is_form and word not in lexicon.NOT_VERBS


def _is_brief(predicate: list[str]) -> bool:
    """Whether it names one brief action. Several verbs last about as long as the subject's stay."""
    verbs = [
        at
        for at, word in enumerate(predicate)
        if _is_verb(word) and not set(predicate[at - 1 : at]) & ARTICLES
    ]
    if not verbs or (len(verbs) > 1 and {"and", "then"} & set(predicate)):
        return False
    forms, after = stems(predicate[verbs[0]]), predicate[verbs[0] + 1 : verbs[0] + 2]
    pairs = {(stem, particle) for stem in forms for particle in after}
    return bool(forms & lexicon.BRIEF_VERBS or pairs & lexicon.BRIEF_PAIRS)


def _colours(subject: list[str]) -> list[tuple[int, str]]:
    """Return each colour word's position, and the part of the box that it describes."""
    upper, lower, small = lexicon.UPPER_BODY, lexicon.LOWER_BODY, lexicon.SMALL_ITEMS
    found = []
    for at, word in enumerate(subject):
        if word in COLOUR_OF:
            item = next((w for w in subject[at + 1 : at + 3] if w in upper | lower | small), "")
            if item not in small:  # too small to show in a box's colours
                found.append(
                    (at, "upper" if item in upper else "lower" if item in lower else "whole")
                )
    return found


def _foils(subject: list[str], at: int) -> tuple[str, ...]:
    named = {COLOUR_OF.get(word) for word in subject[at : at + 3]}  # "black and white"
    return tuple(
        " ".join([*subject[:at], c, *subject[at + 1 :]]) for c in COLOURS if c not in named
    )
