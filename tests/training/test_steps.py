"""Training the decoder for steps."""

import json

import numpy as np
import pytest
import torch
from helpers import assert_refused
from puppet import SITTING, film

from artstvg_cli.search.checkpoint import load_checkpoint
from artstvg_cli.search.when.decoder import STEP_DECODER
from artstvg_cli.steps.families import CHANGES
from artstvg_cli.steps.rule import States, rule_logits
from artstvg_cli.training.steps import fit
from artstvg_cli.training.steps.compose import Composer
from artstvg_cli.training.steps.pieces import Piece, replays


def piece(kind, frames_of_change, labelled=(19, 24)):
    frame = np.arange(45)
    state = np.interp(frame, [20, 20 + frames_of_change], [0, 1.3])
    inside = (frame >= labelled[0]) & (frame < labelled[1])
    return Piece(
        CHANGES[kind].rule, States(state, state, 0 * state, 0 * state + 1), inside.astype(float)
    )


def test_played_backwards_a_step_is_its_opposite_and_no_longer_itself():
    _, backwards, opposite = replays(piece("sit-down", 4))
    assert not backwards.inside.any() and rule_logits(backwards.states, backwards.rule).max() < 0
    assert opposite.rule == CHANGES["stand-up"].rule
    assert np.array_equal(opposite.states.geometry, -backwards.states.geometry)
    assert rule_logits(opposite.states, opposite.rule).max() > 0
    assert opposite.inside[rule_logits(opposite.states, opposite.rule).argmax()]


def test_played_slowly_a_fall_is_lying_down():
    _, slow, lying, _ = replays(piece("fall", 2))
    assert not slow.inside.any() and lying.rule == CHANGES["lie-down"].rule
    assert lying.inside[rule_logits(lying.states, lying.rule).argmax()]


def test_a_composed_track_is_seeded_and_its_labels_lie_on_its_changes():
    tracks, again = ([c.track(600) for _ in range(12)] for c in (Composer([], 1), Composer([], 1)))
    assert np.array_equal(tracks[-1].states.geometry, again[-1].states.geometry)
    logits = np.concatenate([rule_logits(track.states, track.rule) for track in tracks])
    inside = np.concatenate([track.inside for track in tracks])
    assert len(inside) == 12 * 600 and logits[inside == 1].mean() > logits[inside == 0].mean() + 3


def test_the_decoder_learns_where_a_users_labels_end(monkeypatch):
    monkeypatch.setattr(fit, "BATCHES_IN_AN_EPOCH", 80)
    monkeypatch.setattr(fit, "_FRAMES_PER_BATCH", 960)
    monkeypatch.setattr("artstvg_cli.training.steps.compose.CHANGES", {"": CHANGES["sit-down"]})
    pieces = [piece("sit-down", 4, labelled=(16, 29))] * 20
    trained = fit.fit_steps(pieces, STEP_DECODER, epochs=1, seed=0)
    assert fit.mean_t_iou(trained, pieces[:1]) > fit.mean_t_iou(None, pieces[:1]) + 10


@pytest.mark.parametrize("query", ["a man sits down", "a man reads"])
def test_labels_with_only_times_tune_when_and_leave_who(artstvg, tmp_path, monkeypatch, query):
    monkeypatch.setattr(fit, "BATCHES_IN_AN_EPOCH", 3)
    video = film(tmp_path, (0, {}), (1, {}), (2.3, SITTING), (4, {}), chair_x=256)
    label = {"id": "a", "video": video.name, "query": query, "events": [{"start": 1, "end": 2.5}]}
    (tmp_path / "a.jsonl").write_text(json.dumps(label))
    options = "--init", "open", "--epochs", 1, "-o", "mine.safetensors", "--json"
    done = artstvg("train", "a.jsonl", *options, cwd=tmp_path)
    if "reads" in query:
        assert_refused(done, 1, "without boxes")
        return
    assert json.loads(done.stdout)["pieces"] == 1
    mine, shipped = map(load_checkpoint, (tmp_path / "mine.safetensors", "open"))
    torch.testing.assert_close(
        mine.network.state_dict(), shipped.network.state_dict(), rtol=0, atol=0
    )
    assert mine.steps.is_trained and not shipped.steps and mine.config == shipped.config
