"""Files that commit 6e8dc46 wrote."""

import csv
import json
from dataclasses import asdict
from pathlib import Path

import torch
from helpers import is_within, run
from safetensors.torch import load_file

from artstvg_cli import Result
from artstvg_cli.open.checkpoint import load_model, save_model
from artstvg_cli.runtime.storage import reading

FILES = Path(__file__).parent / "6e8dc46"


def test_a_checkpoint_keeps_its_weights_and_numbers_and_survives_saving(tmp_path):
    model, again = load_model(FILES / "open.safetensors"), tmp_path / "again.safetensors"
    with reading(FILES / "open.safetensors") as header:
        assert header["version"] == 2 and header["config"]["second_look"].pop("folder_candidates")
    assert is_within(asdict(model.config), header["config"])
    save_model(model, again)
    assert load_model(again).config == model.config
    torch.testing.assert_close(load_file(again), load_file(FILES / "open.safetensors"))


def test_a_result_opens_whole():
    ours = Result.load(FILES / "result.json").to_json()
    assert is_within(json.loads(ours), json.loads((FILES / "result.json").read_text()))


def test_a_review_still_decides_its_hits(tmp_path):
    options = "--review", FILES / "leads.review", "-o", tmp_path / "a.csv"
    assert run("export", FILES / "result.json", *options).stderr == ""
    (row,) = csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    assert [row[x] for x in ("number", "start", "end", "note")] == ["1", "4.2", "5", "him"]
