"""Whether a thing is seen to move, with a stand-in detector that finds every drawn square."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from stays import SIZE_PX, stay

from artstvg_cli.search.whether import things
from artstvg_cli.steps.kind import Carried

MAN = stay((0, 300), (6, 300), (10, 460)).stay  # he pauses until 6 s, and walks on
AT_HIS_FEET, BEHIND_HIM = (365, 340), (320, 260)


def in_hand(time_s):
    return MAN.boxes_at(time_s)[0] + 20, 280


def sureness(monkeypatch, bag_at, is_steady):
    """He is said to pick up a bag at 5 s. `bag_at` gives the top left of the only one in view."""

    def box_at(time_s):
        return np.tile(bag_at(time_s), 2).astype(int) + np.array([0, 0, 24, 24])

    def cut(crops, side_px):
        for crop in crops:
            picture, (x1, y1, x2, y2) = (
                np.zeros((*SIZE_PX[::-1], 3), np.uint8),
                box_at(crop.time_s),
            )
            picture[y1:y2, x1:x2] = 255
            yield crop, crop.cut(picture, side_px)

    def proposal(crop):
        low, high = np.reshape(crop.region, (2, 2)) * SIZE_PX
        return np.append((box_at(crop.time_s) - np.tile(low, 2)) / np.tile(high - low, 2), 0)[None]

    monkeypatch.setattr(
        things, "best_proposals", lambda _, __, sought, *___: {x: proposal(x.crop) for x in sought}
    )
    crops = SimpleNamespace(cut=cut, cached=lambda _, keys, compute: dict(compute([*keys])))
    bag = Carried("a bag", 5, (6, 7, 9), (4, 3, 1), is_steady)
    (seen,) = things.ThingFinder(None, crops, SIZE_PX).find([(MAN, bag, torch.zeros(1))])
    return seen.sureness


@pytest.mark.parametrize("is_steady", [True, False], ids=["still camera", "moving camera"])
@pytest.mark.parametrize(
    ("bag_at", "is_picked_up"),
    [(lambda x: AT_HIS_FEET if x < 5 else in_hand(x), True), (lambda x: BEHIND_HIM, False)],
    ids=["it leaves the ground", "it is on him all along"],
)
def test_a_thing_must_change_its_place(monkeypatch, bag_at, is_picked_up, is_steady):
    assert (sureness(monkeypatch, bag_at, is_steady) > 0.5) == is_picked_up


def test_what_stays_behind_when_he_walks_on_was_not_in_his_hand(monkeypatch):
    assert sureness(monkeypatch, lambda x: AT_HIS_FEET if x < 5 else BEHIND_HIM, True) == 0
