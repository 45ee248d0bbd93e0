"""Files that commit a68f6e4 wrote, and the answers that it gave with them."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import made_up
import numpy as np
import pytest
import torch
from helpers import invoke, is_within
from safetensors.torch import load_file

from artstvg_cli import ArtstvgError, Result, Session
from artstvg_cli.core.listener import NO_LISTENER
from artstvg_cli.core.request import Request
from artstvg_cli.index.store import WindowReader
from artstvg_cli.index.window import Window
from artstvg_cli.models.protocols import Encoders
from artstvg_cli.runtime.device import CPU_FP32
from artstvg_cli.search import checkpoint
from artstvg_cli.search.checkpoint import load_checkpoint, save_checkpoint
from artstvg_cli.search.grounder import OpenGrounder
from artstvg_cli.search.pipeline import search
from artstvg_cli.search.who import features
from artstvg_cli.video import Coverage

FILES = Path(__file__).parent / "a68f6e4"


def assert_same_answers(answers, stored):
    for ours, theirs in zip(answers, stored, strict=True):
        assert len(ours.tubes) == len(theirs.tubes)
        tubes = (answer.tubes or [answer.best_rejected] for answer in (ours, theirs))
        for a, b in zip(*tubes, strict=True):
            assert (a.start, a.end, a.score) == (b.start, b.end, pytest.approx(b.score, abs=2e-4))
            np.testing.assert_allclose(*([x.box for x in t.boxes] for t in (a, b)), atol=0.11)


def assert_same_who(answers):
    """That release narrowed a brief action by a rule of its own. Now "when" does, from crops."""
    *described, acting = Result.load(FILES / "open-result.json").results
    assert_same_answers(answers[:-1], described)
    for old in acting.tubes:
        times_s, boxes = zip(*((timed.time, timed.box) for timed in old.boxes[1:-1]), strict=True)
        assert any(np.allclose(x.boxes_at(times_s), boxes, atol=0.11) for x in answers[-1].tubes)


def answers_of(model):
    def windows():
        yield Window(**made_up.window(model.references))
        return Coverage(15)

    models = Encoders(made_up.DETECTOR, SimpleNamespace(name=None), None)
    index = SimpleNamespace(
        config=model.config.encoder,
        models=models,
        runtime=CPU_FP32,
        cache=None,
        read=lambda *_: WindowReader(windows()),
    )
    queries = [[made_up.query(model.references, text)] for text in made_up.QUERIES]
    footage = SimpleNamespace(size_px=(640, 480), sampling=float)
    request, grounder = Request(made_up.QUERIES, 0.3), OpenGrounder(model, index, None, None)
    return search(
        footage, grounder.sentence_stages(footage, queries, request, NO_LISTENER), NO_LISTENER
    )[0]


def test_an_open_checkpoint_answers_as_it_did_and_survives_saving(tmp_path):
    model = load_checkpoint(FILES / "open.safetensors")
    assert_same_who(answers_of(model))
    save_checkpoint(model, tmp_path / "again.safetensors")
    again = load_checkpoint(tmp_path / "again.safetensors")
    assert again.config == model.config and answers_of(again) == answers_of(model)


def test_its_numbers_are_those_of_its_day_whatever_the_defaults_become(monkeypatch):
    def changed(value):
        if hasattr(value, "__dataclass_fields__"):
            return replace(value, **{name: changed(x) for name, x in vars(value).items()})
        return value / 2 + 0.125 if type(value) is float else value

    config, defaults = load_checkpoint(FILES / "open.safetensors").config, checkpoint.ModelConfig()
    first_pass = "encoder", "scoring", "decoder", "pointer", "max_subject_distance", "calibration"
    defaults = replace(defaults, **{name: changed(getattr(defaults, name)) for name in first_pass})
    monkeypatch.setattr(checkpoint, "ModelConfig", lambda: defaults)
    assert load_checkpoint(FILES / "open.safetensors").config == config
    assert (config.threshold, config.encoder.window_frames) == (0.65, 16)
    assert config.verification is config.scoring.decoders_reach is None
    assert not any(vars(config.tracking).values())


def test_a_new_feature_is_one_line_and_changes_no_older_answer(monkeypatch, tmp_path):
    new = features.Feature("height", lambda s, m, _: 9 * s.window.box[..., 3])
    with monkeypatch.context() as patch:
        for table in ("APPEARANCE", "MOTION", "TEXT"):
            patch.setattr(features, table, [new, *reversed(getattr(features, table))])
        model = load_checkpoint(FILES / "open.safetensors")
        assert model.network.embed_motion[0].in_features == len(features.names()["motion"]) > 25
        assert_same_who(answers_of(model))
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
