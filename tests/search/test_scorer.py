"""The decoders run only on visits that could matter, and say of those what they always would."""

import made_up
import pytest
import torch

from artstvg_cli.core.nouns import EVERYDAY_NOUNS
from artstvg_cli.index.window import Window
from artstvg_cli.models.confidence import SURE_LOGIT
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


@pytest.mark.parametrize(
    ("speed", "pan", "objectness", "is_sure"),
    [(0.5, 0, -2.2, True), (0, 0, -2.2, False), (0.5, 0.05, -2.2, False), (0.5, 0, -1, False)],
    ids=["walking", "still", "as the camera pans", "more like something else"],
)
@torch.inference_mode()
def test_a_doubtful_person_who_travels_is_sure(speed, pan, objectness, is_sure):
    w = Window(**made_up.window(MODEL.references, frames=16))
    ones = torch.ones_like(w.change)
    w = w._replace(
        camera=w.camera + pan,
        velocity=0 * w.velocity + speed,
        change=ones / 2,
        objectness=objectness * ones,
        by_noun=ones[..., None] * torch.full([len(EVERYDAY_NOUNS)], -2.2),
        extras=0 * w.extras + torch.tensor([-9.0, 1.0]),  # so that the phrase itself fits nothing
    )
    scene = Scene(w, made_up.DETECTOR, MODEL.references, 3.2, CONFIG.scene, CONFIG.relations)
    scorer = SentenceScorer(MODEL.network, made_up.query(MODEL.references, "a person"), CONFIG)
    assert set((scorer(scene, 0).detected[w.seen] > SURE_LOGIT).tolist()) == {is_sure}
