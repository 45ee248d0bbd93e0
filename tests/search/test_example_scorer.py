"""An example matches what is of its own sort, and not all that has its colours."""

import made_up
import pytest
import torch

from artstvg_cli.index.palettes import unit_palettes
from artstvg_cli.index.subjects import Descriptor
from artstvg_cli.index.window import Window
from artstvg_cli.search.checkpoint import load_checkpoint
from artstvg_cli.search.who.example import ExampleScorer, ExampleSubject
from artstvg_cli.search.who.scene import Scene

MODEL = load_checkpoint("open")
CLEAR_LOGIT, NO_LOGIT = -1.0, -7.0


@pytest.mark.parametrize(
    ("is_mover", "mover_score", "matches"),
    [(True, CLEAR_LOGIT, True), (True, NO_LOGIT, False), (False, NO_LOGIT, True)],
    ids=["a man and a man", "a man and a helmet", "a helmet and a helmet"],
)
@torch.inference_mode()
def test_a_thing_that_looks_the_same_is_no_match_for_a_person(is_mover, mover_score, matches):
    w, config = Window(**made_up.window(MODEL.references, frames=16)), MODEL.config.scoring
    ones = torch.ones_like(w.change)
    w = w._replace(objectness=CLEAR_LOGIT * ones, mover_score=mover_score * ones)
    scene = Scene(w, made_up.DETECTOR, MODEL.references, 3.2, config.scene, config.relations)
    looks = Descriptor(unit_palettes(w.palette[0, 0].numpy()), scene.crop.table[0].numpy())
    scores = ExampleScorer([ExampleSubject(looks, is_mover, "")])(scene, 0)
    assert bool(scores.timing[0, 0, 2] > 0) == matches
