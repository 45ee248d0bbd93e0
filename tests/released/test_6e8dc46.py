"""Files that commit 6e8dc46 wrote."""

import csv
import json
from pathlib import Path

from helpers import is_within, run
from migrated import assert_finds_the_cyclist, assert_migrated

from artstvg_cli import Result

FILES = Path(__file__).parent / "6e8dc46"


def test_a_checkpoint_keeps_its_weights_and_settings_and_survives_saving(tmp_path):
    model = assert_migrated(FILES / "open.safetensors", tmp_path)
    assert model.steps is None


def test_a_checkpoint_searches_on_todays_index(first_pass, bikes):
    assert_finds_the_cyclist(first_pass.with_options(model=FILES / "open.safetensors"), bikes)


def test_a_result_opens_whole():
    ours = Result.load(FILES / "result.json").to_json()
    assert is_within(json.loads(ours), json.loads((FILES / "result.json").read_text()))


def test_a_review_still_decides_its_hits(tmp_path):
    options = "--review", FILES / "leads.review", "-o", tmp_path / "a.csv"
    assert run("export", FILES / "result.json", *options).stderr == ""
    (row,) = csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    assert [row[x] for x in ("number", "start", "end", "note")] == ["1", "4.2", "5", "him"]
