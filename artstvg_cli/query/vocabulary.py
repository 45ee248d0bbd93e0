"""The reference phrases. They never limit what can be asked.

NOUNS decide which boxes are objects at all. Both lists are also a baseline: a query matches a box
in so far as it matches better than they do. A checkpoint stores their embeddings, so a change here
takes effect at the next training.
"""

from artstvg_cli.query.english import with_article


def _split(text: str) -> list[str]:
    return [" ".join(item.split()) for item in text.split(",")]


PEOPLE = _split("person, man, woman, child, baby")
ANIMALS = _split(
    """animal, dog, cat, bird, horse, cow, sheep, pig, deer, bear, monkey, elephant, giraffe, zebra,
    lion, fox, rabbit, squirrel, duck, chicken, fish, turtle, lizard, insect"""
)
VEHICLES = _split(
    """vehicle, car, van, truck, bus, motorcycle, scooter, bicycle, train, boat, airplane,
    helicopter, tractor, forklift, stroller, wheelchair, cart, drone"""
)
THINGS = _split(
    """ball, bag, backpack, suitcase, box, umbrella, bottle, cup, bowl, plate, pot, knife, tool,
    phone, laptop, keyboard, television, camera, book, toy, clock, lamp, chair, sofa, bench, table,
    bed, door, refrigerator, sink, bin, basket, ladder, potted plant, flower, fruit, cake, sandwich,
    guitar, piano, skateboard, surfboard, racket, kite, balloon, flag, sign, traffic light,
    traffic cone, helmet, hat, shoe, machine, robot"""
)
MOVERS_BY_CATEGORY = {"person": PEOPLE, "animal": ANIMALS, "vehicle": VEHICLES}
MOVERS = [noun for nouns in MOVERS_BY_CATEGORY.values() for noun in nouns]
NOUNS = [with_article(noun) for noun in MOVERS + THINGS]

_ACTIONS = _split(
    """walking, running, standing still, sitting, lying down, jumping, dancing, talking, eating,
    drinking, cooking, reading, writing, typing, sleeping, swimming, climbing, falling over, waving,
    pointing, laughing, singing, cleaning, driving, riding a bike, carrying a bag, opening a door,
    lifting weights, throwing something, kicking a ball, playing tennis, playing an instrument,
    using a phone, bending down, getting up, turning around, pushing a cart, aiming at a target,
    swinging a bat, doing their hair, shaking hands, exercising, looking at the camera, working"""
)
_OUTFITS = _split(
    """a black jacket, a white shirt, a red sweater, a blue coat, a green top, a yellow vest,
    a grey hoodie, a brown coat, a pink dress, an orange shirt, a purple jacket, a dark suit,
    blue jeans, shorts, a uniform, a striped shirt"""
)
_WHO = ("a man", "a woman", "a boy", "a person", "a girl")
SENTENCES = (
    [f"{_WHO[i % 5]} is {action}" for i, action in enumerate(_ACTIONS)]
    + [f"{_WHO[i % 2]} in {outfit}" for i, outfit in enumerate(_OUTFITS)]
    + [f"{_WHO[i % 5]} in {outfit} {_ACTIONS[i * 5 % 44]}" for i, outfit in enumerate(_OUTFITS)]
    + [f"{with_article(noun)} moving" for noun in (ANIMALS + VEHICLES)[::3]]
    + [f"{with_article(noun)} in a room" for noun in THINGS[::6]]
    + _split("an empty street, a wall, a field of grass, trees, a building, the floor, the sky")
)
