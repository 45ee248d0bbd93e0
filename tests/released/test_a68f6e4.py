"""Files that commit a68f6e4 wrote, and the answers that it gave with them."""

import hashlib
import json
import shutil
from dataclasses import asdict, replace
from pathlib import Path
from types import SimpleNamespace

import made_up
import numpy as np
import pytest
import torch
from helpers import is_within, run
from safetensors.torch import load_file

from artstvg_cli import ArtstvgError, Result
from artstvg_cli.open import checkpoint
from artstvg_cli.open.checkpoint import load_model, save_model
from artstvg_cli.open.query.claims import read_claims
from artstvg_cli.open.query.embedding import Embeddings, Query
from artstvg_cli.open.query.phrases import split_query
from artstvg_cli.open.scoring import features
from artstvg_cli.open.search import search
from artstvg_cli.open.tracks.index import Reading
from artstvg_cli.open.tracks.window import Window
from artstvg_cli.paper.checkpoint import load_paper_model
from artstvg_cli.paper.search import PaperGrounder
from artstvg_cli.queries import Search
from artstvg_cli.runtime.device import PLAIN
from artstvg_cli.video import WHOLE, Extent, OwnFootage

FILES = Path(__file__).parent / "a68f6e4"


def assert_same_answers(answers, name):
    for ours, theirs in zip(answers, Result.load(FILES / name).results, strict=True):
        assert len(ours.tubes) == len(theirs.tubes)
        tubes = (answer.tubes or [answer.best_rejected] for answer in (ours, theirs))
        for a, b in zip(*tubes, strict=True):
            assert (a.start, a.end, a.score) == (b.start, b.end, pytest.approx(b.score, abs=2e-4))
            np.testing.assert_allclose(*([x.box for x in t.boxes] for t in (a, b)), atol=0.11)


def answers_of(model):
    def windows():
        yield Window(**made_up.window(model.references))
        return Extent(15)

    index = SimpleNamespace(config=model.config.encoder, read=lambda *_: Reading(windows()))
    queries = [
        Query(
            text,
            read_claims(text),
            p,
            Embeddings(*made_up.embeddings(model.references, len(p.foils))),
        )
        for text, p in zip(made_up.QUERIES, map(split_query, made_up.QUERIES), strict=True)
    ]
    footage = SimpleNamespace(size_px=(640, 480), sampling=float, is_behind=False)
    return search(model, index, footage, queries, 0.3)[0]


def test_an_open_checkpoint_answers_as_it_did_and_survives_saving(tmp_path):
    model = load_model(FILES / "open.safetensors")
    assert_same_answers(answers_of(model), "open-result.json")
    save_model(model, tmp_path / "again.safetensors")
    again = load_model(tmp_path / "again.safetensors")
    assert again.config == model.config and answers_of(again) == answers_of(model)


def test_its_numbers_are_those_of_its_day_whatever_the_defaults_become(monkeypatch):
    def changed(value):
        if hasattr(value, "__dataclass_fields__"):
            return replace(value, **{name: changed(x) for name, x in vars(value).items()})
        return value / 2 + 0.125 if type(value) is float else value

    config, defaults = load_model(FILES / "open.safetensors").config, checkpoint.ModelConfig()
    first_pass = "encoder", "tracks", "scoring", "decoder", "pointer", "spans", "calibration"
    defaults = replace(defaults, **{name: changed(getattr(defaults, name)) for name in first_pass})
    monkeypatch.setattr(checkpoint, "ModelConfig", lambda: defaults)
    assert load_model(FILES / "open.safetensors").config == config
    assert (config.threshold, config.encoder.window_frames) == (0.65, 16)
    assert config.second_look is None
    assert config.tracks.tracker.max_lost_s * config.encoder.fps == 8
    assert config.tracks.camera is config.tracks.tracker.distinct_lead is None
    tracks = asdict(config.tracks)
    assert tracks.pop("idle") is tracks["change"].pop("reduced_px") is None
    assert config.scoring.decoders_reach is None
    numbers = json.dumps(tracks, sort_keys=True).encode()
    assert hashlib.sha256(numbers).hexdigest()[:16] == "1037ddfcf341b38b"


def test_a_new_feature_is_one_line_and_changes_no_older_answer(monkeypatch, tmp_path):
    new = features.Feature("height", lambda s, m, _: 9 * s.window.box[..., 3])
    with monkeypatch.context() as patch:
        for table in ("APPEARANCE", "MOTION", "TEXT"):
            patch.setattr(features, table, [new, *reversed(getattr(features, table))])
        model = load_model(FILES / "open.safetensors")
        assert model.network.embed_motion[0].in_features == len(features.names()["motion"]) > 25
        assert_same_answers(answers_of(model), "open-result.json")
        save_model(model, tmp_path / "newer.safetensors")
    with pytest.raises(ArtstvgError, match="height needs a newer release"):
        load_model(tmp_path / "newer.safetensors")


def test_a_paper_checkpoint_gives_the_same_tube():
    grounder = PaperGrounder(load_paper_model(FILES / "paper.safetensors"), PLAIN)
    queries = tuple(answer.query for answer in Result.load(FILES / "paper-result.json").results)
    result = grounder.ground(OwnFootage(made_up.frames(), WHOLE), Search(queries, 0))
    assert_same_answers(result.results, "paper-result.json")


def test_an_unfinished_run_resumes(hcstvg, tmp_path):
    (tmp_path / "t.run").mkdir()
    shutil.copy(FILES / "paper-run.safetensors", tmp_path / "t.run/state.safetensors")
    flags = "--config", hcstvg / "tiny.toml", "--data-root", hcstvg, "--device", "cpu"
    done = run("train", *flags, "--set", "training.steps=8", "-o", tmp_path / "t.safetensors")
    assert done.returncode == 0 and "Resuming from step 6 of 8" in done.stderr, done.stderr
    finished = (
        load_file(path) for path in (tmp_path / "t.safetensors", FILES / "paper.safetensors")
    )
    torch.testing.assert_close(*finished, atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", ["open-result.json", "paper-result.json"])
def test_a_result_opens_whole(name):
    ours = Result.load(FILES / name).to_json()
    assert is_within(json.loads(ours), json.loads((FILES / name).read_text()))
