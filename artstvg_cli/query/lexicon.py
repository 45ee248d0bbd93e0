"""What some words mean for a picture: a colour, a place among others, a part of the body."""

from artstvg_cli.index.colours import COLOURS

COLOUR_OF = {colour: colour for colour in COLOURS} | {
    "gray": "grey", "silver": "grey", "navy": "blue", "violet": "purple", "beige": "brown",
    "tan": "brown", "maroon": "red", "golden": "yellow",
}  # fmt: skip


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _meaning(**synonyms: str) -> dict[str, str]:
    return {word: meaning for meaning, words in synonyms.items() for word in words.split()}


SHADES = _words("light dark pale bright")
RANK_OF = _meaning(
    left="left leftmost left-hand",
    right="right rightmost right-hand",
    middle="middle central center centre",
    top="top topmost upper highest",
    bottom="bottom lower lowest",
    tall="tall taller tallest",
    short="short shorter shortest",
    big="big bigger biggest large larger largest",
    small="small smaller smallest tiny",
    near="nearer nearest closer closest foreground front",
    far="distant farther farthest further furthest background back distance",
)
KIND_OF_PRONOUN = _meaning(
    person="who someone somebody anyone anybody everyone everybody they one "
    "taller shorter tallest shortest",
    man="he",
    woman="she",
    object="what something anything it",
)

# A step's thing that has one of these nouns is a participant. A "guide" or a "mouse" may not be.
PARTNERS = _words(
    "person man woman lady guy gentleman boy girl child kid toddler teenager adult friend customer "
    "worker officer policeman guard player pedestrian cyclist stranger "
    "dog puppy cat horse cow sheep goat"
)

UPPER_BODY = _words(
    "shirt tshirt t-shirt top jacket hoodie sweater jumper vest jersey blouse coat cardigan"
)
LOWER_BODY = _words("pants trousers jeans shorts skirt leggings")
SMALL_ITEMS = _words(
    "hair haired hat cap helmet beard glasses shoes boots bag backpack scarf tie gloves"
)

# Verbs, in the form that a step's phrase begins with.
PASSING, PAST = _words("going passing coming moving driving"), _words("by past through along")
STAYING = _words("staying remaining lingering being spending")
LINKS = _words("up down away back on onto in into from off out at to by with behind under and")
