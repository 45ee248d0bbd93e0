"""The kinds of animal and vehicle that a subject could be taken for."""

from artstvg_cli.query.english import with_article

# Each kind, and the other words that may rightly be used of it.
_ANIMALS = {
    "dog": "puppy hound pet", "cat": "kitten pet", "horse": "pony foal", "donkey": "mule",
    "cow": "calf bull ox", "sheep": "lamb ram", "goat": "", "pig": "piglet boar hog",
    "deer": "fawn stag doe elk moose", "camel": "", "llama": "alpaca", "antelope": "gazelle",
    "bear": "cub", "panda": "bear", "monkey": "baboon primate", "gorilla": "ape primate monkey",
    "chimpanzee": "chimp ape primate monkey", "elephant": "", "rhinoceros": "rhino",
    "hippopotamus": "hippo", "giraffe": "", "zebra": "", "lion": "lioness cub", "tiger": "cub",
    "leopard": "cheetah jaguar", "wolf": "coyote", "fox": "", "raccoon": "", "rabbit": "hare bunny",
    "squirrel": "rodent", "rat": "mouse rodent", "kangaroo": "wallaby", "seal": "",
    "bird": "pigeon crow gull seagull eagle owl parrot sparrow", "duck": "bird duckling",
    "goose": "bird", "swan": "bird", "chicken": "bird hen rooster", "penguin": "bird",
    "fish": "goldfish", "shark": "fish", "dolphin": "whale", "turtle": "tortoise reptile",
    "lizard": "reptile", "snake": "reptile", "crocodile": "alligator reptile", "frog": "toad",
    "insect": "bee butterfly fly ant beetle bug",
}  # fmt: skip
_VEHICLES = {
    "car": "sedan saloon hatchback suv jeep taxi cab coupe convertible minivan automobile auto",
    "van": "minivan car truck ambulance", "pickup truck": "pickup truck car",
    "truck": "lorry tanker pickup engine", "bus": "coach minibus", "train": "tram locomotive",
    "motorcycle": "motorbike bike moped scooter", "bicycle": "bike cycle", "tractor": "",
    "forklift": "truck", "boat": "ship yacht ferry canoe kayak watercraft",
    "airplane": "plane aeroplane aircraft jet", "helicopter": "aircraft",
}  # fmt: skip
_KINDS = {"animal": _ANIMALS, "vehicle": _VEHICLES}
_ANY_KIND = "animal", "creature", "pet", "mammal", "vehicle"


def kinds_for(noun: str, category: str) -> dict[str, bool]:
    """Return the kinds of its category, each with whether the noun is known to be used of it."""
    word = noun.split()[-1]
    kinds = {} if word in _ANY_KIND else _KINDS.get(category, {})
    return {with_article(kind): word in (kind, *words.split()) for kind, words in kinds.items()}
