"""The reference phrases. They never limit what can be asked.

They are a baseline: a query matches a box in so far as it matches better than they do. A checkpoint
stores their embeddings, so a change here takes effect at the next training.
"""

from artstvg_cli.core.nouns import ANIMALS, EVERYDAY_NOUNS, THINGS, VEHICLES, split_list
from artstvg_cli.query.english import with_article

NOUNS = [*map(with_article, EVERYDAY_NOUNS)]

_ACTIONS = split_list(
    """walking, running, standing still, sitting, lying down, jumping, dancing, talking, eating,
    drinking, cooking, reading, writing, typing, sleeping, swimming, climbing, falling over, waving,
    pointing, laughing, singing, cleaning, driving, riding a bike, carrying a bag, opening a door,
    lifting weights, throwing something, kicking a ball, playing tennis, playing an instrument,
    using a phone, bending down, getting up, turning around, pushing a cart, aiming at a target,
    swinging a bat, doing their hair, shaking hands, exercising, looking at the camera, working"""
)
_OUTFITS = split_list(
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
    + split_list("an empty street, a wall, a field of grass, trees, a building, the floor, the sky")
)
