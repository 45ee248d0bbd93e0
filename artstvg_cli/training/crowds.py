"""Training scenes of small people, who are cut out of stills that have masks but no sentences.

The appearance model describes each person while they are large and clear, so these descriptions are
model-labelled. The person is then shrunk, and made to cross a street among others.
"""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from PIL import Image

from artstvg_cli.core.arrays import Array, Picture
from artstvg_cli.core.progress import progress
from artstvg_cli.datasets.samples import Sample
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.index.colours import COLOURS, colour_shares
from artstvg_cli.index.config import Framing
from artstvg_cli.index.crops import crop_track
from artstvg_cli.models.images import as_tensor, resize
from artstvg_cli.models.protocols import ImageText
from artstvg_cli.query.english import with_article
from artstvg_cli.training.compose import SIZE_PX, Actor, stage

_MASK_SUFFIX = "-mask.png"  # each person has a level of their own in it, and the rest is 0
_MIN_HEIGHT_PX = 150
_FRAMING = Framing(1.1, 2.0)
_NOUNS, _TOPS = ("man", "woman"), ("jacket", "shirt", "coat", "sweater")
_MIN_NOUN_LEAD = 0.01  # in cosine; with less, the noun is "person"
_MIN_COLOUR_SHARE = 0.3  # of the pixels of a garment, for the model's choice of colour to stand
_ENDINGS = "", "", "", " walking", " crosses the street"
_HEIGHTS = (0.08, 0.14), (0.12, 0.22), (0.18, 0.35)  # as shares of the picture's
_PEOPLE_IN_A_SCENE = 7
_HOLE_MARGIN_PX = 11


class Person(NamedTuple):
    still: Path
    level: int  # in the still's mask
    description: str


def stills_in(folder: Path) -> list[Path]:
    stills = [path for path in sorted(folder.glob("*.jpg")) if _mask_path(path).is_file()]
    if not stills:
        raise ArtstvgError(f"{folder}: it has no NAME.jpg with a NAME{_MASK_SUFFIX} beside it")
    return stills


@torch.inference_mode()
def describe_people(stills: Sequence[Path], model: ImageText) -> list[Person]:
    """A person is left out unless the model and the pixels agree on the colour of their top."""
    choices = {
        "noun": [f"a {noun}" for noun in _NOUNS],
        "top": [f"a person in a {top}" for top in _TOPS],
        "upper": [f"a person in {with_article(colour)} top" for colour in COLOURS],
        "lower": [f"a person in {colour} trousers" for colour in COLOURS],
    }
    embedded = torch.stack([*model.embed_text([x for some in choices.values() for x in some])])
    texts = embedded.split([*map(len, choices.values())])
    people = []
    for still in progress(stills, "Describing people", "stills"):
        rgb, mask = _read(still)
        for level, box_px in _boxes(mask):
            box = torch.tensor(box_px / np.tile(mask.shape[::-1], 2)).float()[None]
            alone = np.where((mask == level)[..., None], rgb, np.uint8(128))
            crop = model.embed_images(crop_track(model, _FRAMING, [as_tensor(alone)], box, 0)[None])
            noun, top, *by_half = (text @ crop[0] for text in texts)
            upper, lower = (
                COLOURS[best] if shares[best := int(cosine.argmax())] > _MIN_COLOUR_SHARE else None
                for cosine, shares in zip(by_half, colour_shares(rgb, box.numpy())[0], strict=True)
            )
            if upper:
                is_sure = noun.max() - noun.min() > _MIN_NOUN_LEAD
                who = _NOUNS[int(noun.argmax())] if is_sure else "person"
                text = f"a {who} in {with_article(upper)} {_TOPS[int(top.argmax())]}"
                has_both = lower and lower != upper
                people.append(
                    Person(still, level, f"{text} and {lower} trousers" if has_both else text)
                )
    return people


def compose_crowd(people: Sequence[Person], path: Path, seed: int) -> list[Sample]:
    """Write one scene to `path` and return its labels. The street is a still, emptied of people."""
    rng = random.Random(f"crowd {seed}")
    # Most people wear dark clothes, so descriptions are drawn first, and then a person for each.
    descriptions = sorted({person.description for person in people})
    actors = []
    for text in rng.sample(descriptions, min(_PEOPLE_IN_A_SCENE, len(descriptions))):
        person = rng.choice([one for one in people if one.description == text])
        rgb, mask = _read(person.still)
        alpha = cv2.GaussianBlur((mask == person.level).astype(np.float32), (0, 0), 1)
        frame = rgb, np.asarray(alpha, np.float32), dict(_boxes(mask))[person.level]
        actors.append(Actor(text + rng.choice(_ENDINGS), [frame]))
    rgb, mask = _read(rng.choice(people).still)
    hole = cv2.dilate((mask > 0).astype(np.uint8), np.ones((_HOLE_MARGIN_PX,) * 2))
    street = resize(np.asarray(cv2.inpaint(rgb, hole, 3, cv2.INPAINT_TELEA), np.uint8), *SIZE_PX)
    return stage(actors, street, _HEIGHTS[seed % len(_HEIGHTS)], path, rng)


def _mask_path(still: Path) -> Path:
    return still.with_name(still.stem + _MASK_SUFFIX)


def _read(still: Path) -> tuple[Picture, Picture]:
    """Return a still [H, W, 3] and its mask [H, W]."""
    try:
        with Image.open(still) as picture, Image.open(_mask_path(still)) as mask:
            rgb, levels = np.array(picture.convert("RGB")), np.array(mask)
    except (OSError, Image.DecompressionBombError) as error:
        raise ArtstvgError(f"{still}: it or its mask cannot be read as a picture") from error
    if levels.shape != rgb.shape[:2]:
        raise ArtstvgError(f"{_mask_path(still)}: a mask must be grey, and of its still's size")
    return rgb, levels


def _boxes(mask: Picture) -> Iterator[tuple[int, Array]]:
    """Yield the level and the box, in pixels, of each person who is large enough."""
    for level in np.unique(mask[mask > 0]).tolist():
        left, top, width, height = cv2.boundingRect((mask == level).astype(np.uint8))
        if height >= _MIN_HEIGHT_PX:
            yield level, np.array([left, top, left + width, top + height], float)
