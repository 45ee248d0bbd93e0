"""Files that commit a68f6e4 wrote, and the answers that it gave with them."""

import json
import shutil
from pathlib import Path

import made_up
import numpy as np
import pytest
import torch
from helpers import invoke, is_within
from migrated import assert_finds_the_cyclist, assert_migrated
from safetensors.torch import load_file

from artstvg_cli import ArtstvgError, Result, Session
from artstvg_cli.index.window import Window
from artstvg_cli.runtime.device import CPU_FP32
from artstvg_cli.search.checkpoint import load_checkpoint, save_checkpoint
from artstvg_cli.search.who import features
from artstvg_cli.search.who.scene import Scene
from artstvg_cli.search.who.scorer import SentenceScorer

FILES = Path(__file__).parent / "a68f6e4"


def assert_same_answers(answers, stored):
    for ours, theirs in zip(answers, stored, strict=True):
        assert len(ours.tubes) == len(theirs.tubes)
        tubes = (answer.tubes or [answer.best_rejected] for answer in (ours, theirs))
        for a, b in zip(*tubes, strict=True):
            assert (a.start, a.end, a.score) == (b.start, b.end, pytest.approx(b.score, abs=2e-4))
            np.testing.assert_allclose(*([x.box for x in t.boxes] for t in (a, b)), atol=0.11)


def decoded(model):
    """What its decoders say of some made-up visits, for each query."""
    c, window = model.config.scoring, Window(**made_up.window(model.references))
    scene = Scene(window, made_up.DETECTOR, model.references, 3.2, c.scene, c.relations)
    queries = (made_up.query(model.references, text) for text in made_up.QUERIES)
    with torch.inference_mode():
        return [SentenceScorer(model.network, query, c)(scene, 0).timing for query in queries]


def test_an_open_checkpoint_keeps_its_weights_and_survives_saving(tmp_path):
    model = assert_migrated(FILES / "open.safetensors", tmp_path)
    assert (model.config.threshold, model.config.verification) == (0.65, None)
    torch.testing.assert_close(
        decoded(load_checkpoint(tmp_path / "again.safetensors")), decoded(model)
    )


def test_an_open_checkpoint_searches_on_todays_index(first_pass, bikes):
    assert_finds_the_cyclist(first_pass.with_options(model=FILES / "open.safetensors"), bikes)


def test_a_new_feature_is_one_line_and_changes_no_older_answer(monkeypatch, tmp_path):
    before = decoded(load_checkpoint(FILES / "open.safetensors"))
    new = features.Feature("height", lambda s, m, _: 9 * s.window.box[..., 3])
    with monkeypatch.context() as patch:
        for table in ("APPEARANCE", "MOTION", "TEXT"):
            patch.setattr(features, table, [new, *reversed(getattr(features, table))])
        model = load_checkpoint(FILES / "open.safetensors")
        assert model.network.embed_motion[0].in_features == len(features.names()["motion"])
        torch.testing.assert_close(decoded(model), before, atol=1e-4, rtol=0)
        save_checkpoint(model, tmp_path / "newer.safetensors")
    with pytest.raises(ArtstvgError, match="height needs a newer release"):
        load_checkpoint(tmp_path / "newer.safetensors")


def test_a_paper_checkpoint_gives_the_same_tube():
    session = Session(FILES / "paper.safetensors", CPU_FP32)
    queries = tuple(answer.query for answer in Result.load(FILES / "paper-result.json").results)
    result = session.ground(made_up.frames(), queries, threshold=0)
    assert_same_answers(result.results, Result.load(FILES / "paper-result.json").results)


def test_an_unfinished_run_resumes(hcstvg, tmp_path):
    (tmp_path / "t.run").mkdir()
    shutil.copy(FILES / "paper-run.safetensors", tmp_path / "t.run/state.safetensors")
    flags = "--config", hcstvg / "tiny.toml", "--data-root", hcstvg, "--device", "cpu"
    done = invoke("train", *flags, "--set", "training.steps=8", "-o", tmp_path / "t.safetensors")
    assert done.returncode == 0 and "Resuming from step 6 of 8" in done.stderr, done.stderr
    finished = (
        load_file(path) for path in (tmp_path / "t.safetensors", FILES / "paper.safetensors")
    )
    torch.testing.assert_close(*finished, atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", ["open-result.json", "paper-result.json"])
def test_a_result_opens_whole(name):
    ours = Result.load(FILES / name).to_json()
    assert is_within(json.loads(ours), json.loads((FILES / name).read_text()))
