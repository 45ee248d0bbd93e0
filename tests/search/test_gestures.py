"""What is done at the face, on made-up stays. `test_real_events.py` has a real one."""

import numpy as np
import pytest
from stays import SIZE_PX, asking, finder, stay

from artstvg_cli.search.when.finder import wanted_crops
from artstvg_cli.steps.families.gestures import Gesture
from artstvg_cli.steps.kind import Looks

STANDING = stay((0, 300), (30, 300))


def spans_when_ahead(*spans_s):
    """The gesture fits the crops better than its rivals only in these spans."""
    (step,), motion = asking("a man drinks").phrases.steps, finder().motion(STANDING)
    time_s = np.arange(0, 30, 0.6)
    states = np.full((len(time_s), len(step.wording.before) + 1), 0.1)
    states[:, -1] = [0.13 if any(a <= x < b for a, b in spans_s) else 0.07 for x in time_s]
    looks = Looks(time_s, 0 * time_s, 0 * time_s, states)
    spans = step.kind.spans(step.kind.states(step, motion, looks), motion, None)
    return np.array([span[:2] for span in spans])


def test_each_drink_gets_its_own_time():
    assert spans_when_ahead((5, 9), (20, 24)) == pytest.approx(
        np.array([[5, 9], [20, 24]]), abs=0.6
    )


@pytest.mark.parametrize("spans_s", [(), ((12, 12.5),)], ids=["never", "one odd crop"])
def test_without_a_clear_sign_it_is_the_whole_stay(spans_s):
    assert spans_when_ahead(*spans_s).tolist() == [[STANDING.stay.start, STANDING.stay.end]]


def test_its_crops_show_the_head_and_not_the_legs():
    (step,) = asking("a man drinks").phrases.steps
    crop, *_ = wanted_crops(step, finder().motion(STANDING))
    _, top_px, _, bottom_px = np.multiply(crop.region, SIZE_PX * 2)
    assert top_px <= 200 < 240 < bottom_px < 280  # his box runs from 200 to 360


@pytest.mark.parametrize(
    ("text", "is_gesture"),
    [
        ("she sips her tea", True),
        ("a man talks on his mobile phone", True),
        ("a man talks on the stairs", False),
        ("a dog drinks", False),
    ],
)
def test_which_steps_are_gestures(text, is_gesture):
    assert isinstance(asking(text).phrases.steps[0].kind, Gesture) == is_gesture
