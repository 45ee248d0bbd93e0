"""The decoders run only on visits that could matter, and say of those what they always would."""

import made_up
import pytest
import torch

from artstvg_cli.index.window import Window
from artstvg_cli.search.checkpoint import load_checkpoint
from artstvg_cli.search.who.scene import Scene
from artstvg_cli.search.who.scorer import SentenceScorer

MODEL, TEXT = load_checkpoint("open"), "a man walks"
CONFIG = MODEL.config.scoring


@torch.inference_mode()
def scores(*floors):
    """Of consecutive windows."""
    query = made_up.query(MODEL.references, TEXT)
    scorer, fields = SentenceScorer(MODEL.network, query, CONFIG), made_up.window(MODEL.references)
    for number, floor in enumerate(floors):
        part = {k: x[16 * number :][:16] for k, x in fields.items()}
        part |= {k: fields[k] for k in ("appearance", "ids")}
        scene = Scene(
            Window(**part), made_up.DETECTOR, MODEL.references, 3.2, CONFIG.scene, CONFIG.relations
        )
        last = scorer(scene, floor)
    return last


@pytest.mark.parametrize("floor", [0.02, 0.1])
def test_visits_that_can_reach_the_floor_are_scored_as_if_all_were(floor):
    some, every = scores(floor, floor).timing, scores(0, 0).timing
    kept = some[..., 0].any(0)  # the prior gives no start
    assert 0 < kept.sum() < len(kept) and every[:, ~kept, 2].sigmoid().max() < floor
    torch.testing.assert_close(some[:, kept], every[:, kept], atol=1e-4, rtol=0)


def test_a_visit_that_was_passed_over_comes_back_with_no_stale_memory():
    hopeless = 1 - 1e-9
    assert not scores(0, hopeless).timing[..., 0].any()
    after_a_gap, afresh = scores(0, hopeless, 0), scores(hopeless, hopeless, 0)
    torch.testing.assert_close(after_a_gap.timing, afresh.timing)
