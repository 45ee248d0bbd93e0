"""Files that commit 6e8dc46 wrote."""

import csv
import json
from pathlib import Path

import torch
from helpers import is_within, run
from safetensors.torch import load_file

from artstvg_cli import Result
from artstvg_cli.core.settings import as_stored
from artstvg_cli.runtime.storage import reading, write_tensors
from artstvg_cli.search.checkpoint import load_checkpoint, save_checkpoint

FILES = Path(__file__).parent / "6e8dc46"


def test_a_checkpoint_keeps_its_weights_and_settings_and_survives_saving(tmp_path):
    model, again = load_checkpoint(FILES / "open.safetensors"), tmp_path / "again.safetensors"
    with reading(FILES / "open.safetensors") as header:
        old, new = header["config"], as_stored(model.config)
    assert header["version"] == 2 and all(new.pop("tracking").values())
    assert new.pop("max_subject_distance") == old["spans"]["subjects"]["max_distance"]
    assert is_within(old, new)
    save_checkpoint(model, again)
    assert load_checkpoint(again).config == model.config
    torch.testing.assert_close(load_file(again), load_file(FILES / "open.safetensors"))


def test_a_version_1_checkpoint_that_was_fine_tuned_there_keeps_its_simpler_tracking(tmp_path):
    with reading(FILES / "open.safetensors") as header:
        tracks = header["config"]["tracks"]
    tracks |= {"idle": None, "camera": None}
    tracks["tracker"]["distinct_lead"] = None
    tracks["change"] |= {"cut_min_jolt": None, "reduced_px": None}
    header["config"]["second_look"] = None
    write_tensors(tmp_path / "tuned.safetensors", header, load_file(FILES / "open.safetensors"))
    config = load_checkpoint(tmp_path / "tuned.safetensors").config
    assert not any(vars(config.tracking).values()) and config.verification is None


def test_a_result_opens_whole():
    ours = Result.load(FILES / "result.json").to_json()
    assert is_within(json.loads(ours), json.loads((FILES / "result.json").read_text()))


def test_a_review_still_decides_its_hits(tmp_path):
    options = "--review", FILES / "leads.review", "-o", tmp_path / "a.csv"
    assert run("export", FILES / "result.json", *options).stderr == ""
    (row,) = csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    assert [row[x] for x in ("number", "start", "end", "note")] == ["1", "4.2", "5", "him"]
