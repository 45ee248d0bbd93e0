"""The English words that decide how a query is split. Any other still reaches the backbones."""

from artstvg_cli.index.colours import COLOURS

COLOUR_OF = {colour: colour for colour in COLOURS} | {
    "gray": "grey", "silver": "grey", "navy": "blue", "violet": "purple", "beige": "brown",
    "tan": "brown", "maroon": "red", "golden": "yellow",
}  # fmt: skip


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _meaning(**synonyms: str) -> dict[str, str]:
    return {word: meaning for meaning, words in synonyms.items() for word in words.split()}


# Words that choose among like things. Before the noun: "the taller man".
RANK_BEFORE = _meaning(
    left="left leftmost left-hand",
    right="right rightmost right-hand",
    middle="middle central",
    top="top topmost upper highest",
    bottom="bottom lower lowest",
    tall="tall taller tallest",
    short="short shorter shortest",
    big="big bigger biggest large larger largest",
    small="small smaller smallest tiny",
    near="nearer nearest closer closest",
    far="distant farther farthest further furthest",
)
# After "on the", "at the" or "in the".
RANK_AFTER = _meaning(
    left="left",
    right="right",
    middle="middle center centre",
    top="top",
    bottom="bottom",
    near="foreground front",
    far="background back distance",
)

ARTICLES = _words("a an the this some any another one his her their its")
SHADES = _words("light dark pale bright")
DRESSED = _words("in with wearing wears dressed")
RELATIONS = _words(
    """next near beside behind beneath against on at by under above below between from to into onto
    through across along over inside outside around toward towards past who which that whose while
    is are was were has have had does can will then"""
)
PEOPLE = _words("person man woman boy girl child kid baby guy lady")
NOT_THINGS = _words("camera while time moment way side frame picture screen air")

# Verbs for what is over in a few seconds, and those that become such with a particle.
BRIEF_VERBS = _words(
    """throw toss catch kick hit punch slap take put place pick drop grab give remove open
    close shut unlock press knock flip switch turn pour sip bite jump fall wave point
    nod hug kiss sneeze cough yawn lift raise bend kneel reach swing"""
)
BRIEF_PAIRS = {("sit", "down"), ("lie", "down"), ("stand", "up"), ("get", "up"), ("wake", "up")}
VERBS = BRIEF_VERBS | _words(
    """walk run stand sit go come enter leave exit move drive ride hold carry push pull look talk
    speak eat drink play shoot climb cross pass stop get lean fly swim dance appear arrive wait use
    read write smile laugh lie approach follow chase touch wake"""
)
PAST = _meaning(
    run="ran", stand="stood", sit="sat", go="went", come="came", drive="drove", ride="rode",
    throw="threw", catch="caught", hold="held", take="took", fall="fell", get="got", give="gave",
    fly="flew", park="parked", wake="woke", bend="bent", swing="swung",
)  # fmt: skip
NOT_VERBS = _words(
    """building ceiling clothing king ring string wing thing earring duckling awning place switch
    press"""
)

UPPER_BODY = _words(
    "shirt tshirt t-shirt top jacket hoodie sweater jumper vest jersey blouse coat cardigan"
)
LOWER_BODY = _words("pants trousers jeans shorts skirt leggings")
SMALL_ITEMS = _words(
    "hair haired hat cap helmet beard glasses shoes boots bag backpack scarf tie gloves"
)
