"""The everyday nouns. They decide which boxes are objects at all, and name each visit's kind.

They never limit what can be asked. A checkpoint stores their embeddings, in this order.
"""


def split_list(text: str) -> list[str]:
    return [" ".join(item.split()) for item in text.split(",")]


PEOPLE = split_list("person, man, woman, child, baby")
ANIMALS = split_list(
    """animal, dog, cat, bird, horse, cow, sheep, pig, deer, bear, monkey, elephant, giraffe, zebra,
    lion, fox, rabbit, squirrel, duck, chicken, fish, turtle, lizard, insect"""
)
VEHICLES = split_list(
    """vehicle, car, van, truck, bus, motorcycle, scooter, bicycle, train, boat, airplane,
    helicopter, tractor, forklift, stroller, wheelchair, cart, drone"""
)
THINGS = split_list(
    """ball, bag, backpack, suitcase, box, umbrella, bottle, cup, bowl, plate, pot, knife, tool,
    phone, laptop, keyboard, television, camera, book, toy, clock, lamp, chair, sofa, bench, table,
    bed, door, refrigerator, sink, bin, basket, ladder, potted plant, flower, fruit, cake, sandwich,
    guitar, piano, skateboard, surfboard, racket, kite, balloon, flag, sign, traffic light,
    traffic cone, helmet, hat, shoe, machine, robot"""
)
NOUNS_BY_CATEGORY = {"person": PEOPLE, "animal": ANIMALS, "vehicle": VEHICLES, "object": THINGS}
CATEGORY_OF = {noun: category for category, nouns in NOUNS_BY_CATEGORY.items() for noun in nouns}
EVERYDAY_NOUNS = [*CATEGORY_OF]
MOVERS = PEOPLE + ANIMALS + VEHICLES  # they come first
