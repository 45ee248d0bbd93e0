"""What the command does before any backbone is needed."""

import json
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from helpers import assert_refused, invoke, run
from safetensors.torch import save_file

from artstvg_cli import ArtstvgError
from artstvg_cli.runtime.hub import Backbone, backbone_folder, count_parameters
from artstvg_cli.runtime.locate import locate_checkpoint
from artstvg_cli.search.checkpoint import load_checkpoint, save_checkpoint
from artstvg_cli.search.summary import PINNED_PARAMETERS


@pytest.fixture
def no_torch(tmp_path):
    """An environment in which importing torch is a crash."""
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
    return {"PYTHONPATH": str(tmp_path)}


@pytest.mark.parametrize("command", [[], ["ground"], ["export"], ["train"], ["dataset", "build"]])
def test_help_loads_nothing_heavy(command):
    done = run(*command, "--help", PYTHONPROFILEIMPORTTIME="1")
    assert done.returncode == 0 and "Usage" in done.stdout
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded and not loaded & {"torch", "numpy", "cv2", "safetensors", "ffmpeg"}


def test_the_version_is_that_of_the_package():
    stated = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    assert run("--version").stdout == f"artstvg {stated['project']['version']}\n"


def test_bad_input_is_refused_in_one_line_before_torch_loads(numbered, tmp_path, no_torch):
    text = tmp_path / "text.mp4"
    text.write_text("not a video")
    (tmp_path / "none").mkdir()
    cases = [
        (["missing.mp4", "a car"], 1, "missing.mp4"),
        ([text, "a car"], 1, text),
        ([tmp_path / "none", "a car"], 1, "no video"),
        ([numbered, "a car", " "], 2, "empty"),
        ([numbered], 2, "between 1 and"),
        ([numbered, *["a car"] * 1001], 2, "between 1 and"),
        ([numbered, "--queries", "none.txt"], 1, "none.txt"),
        ([numbered, "a car", "--start", "5", "--end", "0:03"], 2, "no time between"),
        ([numbered, "a car", "--threshold", "50"], 2, "0 to 1"),
        ([numbered, "a car", "--top", "0"], 2, "top"),
        ([numbered, "a car", "--zone", "1,2,3"], 2, "not a zone"),
        ([numbered, "--like", text], 1, "JPEG"),
        ([numbered, "--like", "a.jpg", "b.jpg"], 2, "before each"),
        ([tmp_path, "a car", "--recorded-at", "2024-03-01T14:25"], 2, "one video"),
        ([numbered, "car " * 600], 2, "limit"),
        ([numbered, "a car", "--model", "nothing.safetensors"], 1, "nothing.safetensors"),
        ([numbered, "a car", "--model", "paper"], 1, "no weights"),
        ([numbered, "a car", "--live", "--top", "1"], 2, "--live"),
        ([numbered, "a car", "-o", text / "out"], 1, text / "out"),
    ]
    for arguments, status, cause in cases:
        assert_refused(run("ground", *arguments, cwd=tmp_path, **no_torch), status, cause)
    assert not (tmp_path / "artstvg-out").exists()


def test_a_bad_checkpoint_is_named(numbered, tmp_path):
    paths = [tmp_path / f"{name}.safetensors" for name in ("cut", "pickled", "foreign")]
    paths[0].write_bytes(locate_checkpoint("open").read_bytes()[:-100])
    torch.save({"weight": torch.ones(1)}, paths[1])
    save_file({"weight": torch.ones(1)}, paths[2])
    for path in paths:
        with pytest.raises(ArtstvgError, match=f"{path.name}: not an artstvg checkpoint"):
            load_checkpoint(path)
    assert_refused(
        invoke("ground", numbered, "a car", "--model", paths[0], cwd=tmp_path), 1, paths[0]
    )


def test_offline_without_backbones_says_what_to_do(numbered, tmp_path):
    # With the suite's cache, which may hold this clip's index, the detector would not be needed.
    empty = {"HF_HUB_CACHE": str(tmp_path / "hub"), "ARTSTVG_CACHE_DIR": str(tmp_path / "cache")}
    done = run("ground", numbered, "a car", cwd=tmp_path, HF_HUB_OFFLINE="1", **empty)
    assert_refused(done, 1, "owlvit", "ARTSTVG_BACKBONES")
    assert not list((tmp_path / "artstvg-out").iterdir())


def test_the_hubs_own_reason_is_passed_on(monkeypatch):
    def refuse(*_, **__):
        cause = ImportError("Using SOCKS proxy socks5://me:Secr3t@proxy:1080 needs socksio")
        raise OSError("Please check your connection") from cause

    monkeypatch.setattr("huggingface_hub.snapshot_download", refuse)
    with pytest.raises(ArtstvgError, match="SOCKS proxy socks5://proxy:1080 needs socksio"):
        backbone_folder(Backbone("some/absent", "1"))


def test_the_offline_recipe_fetches_the_pinned_revisions():
    recipe = (Path(__file__).parents[2] / "docs/usage.md").read_text()
    assert all(f"{b.repo} {b.revision}" in recipe for b in load_checkpoint("open").config.backbones)


def test_info_needs_no_download(tmp_path):
    done = run("info", "--json", HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE="1")
    facts = json.loads(done.stdout)
    model = load_checkpoint("open")
    assert model.steps is None
    assert facts["trainable"] == sum(p.numel() for p in model.network.parameters())
    assert facts["parameters"] == sum(facts["parts"].values()) > 500e6
    assert locate_checkpoint("open").stat().st_size < 20e6
    assert facts["threshold"] == facts["config"]["second_look"]["judge"]["threshold"] == 0.4


def test_info_counts_the_backbones_that_the_checkpoint_names(tmp_path):
    model, path = load_checkpoint("open"), tmp_path / "other.safetensors"
    others = {"detector": Backbone("some/here", "1"), "appearance": Backbone("some/absent", "1")}
    model.config = replace(model.config, encoder=replace(model.config.encoder, **others))
    save_checkpoint(model, path)
    (tmp_path / "here").mkdir()
    for name in ("config.json", "tokenizer.json"):
        (tmp_path / "here" / name).write_text("{}")
    tensors = {"weight": torch.ones(3, 4).half(), "position_ids": torch.arange(9)}
    save_file(tensors, tmp_path / "here/model.safetensors")
    done = run("info", "--json", "--model", path, ARTSTVG_BACKBONES=str(tmp_path))
    parts = json.loads(done.stdout)["parts"]
    assert (parts["some/here"], parts["some/absent"]) == (12, None) and "some/absent" in done.stderr


def test_the_counts_for_before_a_download_are_the_files(backbones, verifier):
    assert {b: count_parameters(b) for b in PINNED_PARAMETERS} == PINNED_PARAMETERS
