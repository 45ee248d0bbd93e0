"""Files that commit 6e8dc46 wrote."""

import csv
import json
from pathlib import Path

import pytest
import torch
from helpers import downloaded, is_within, run
from safetensors.torch import load_file

from artstvg_cli import Result
from artstvg_cli.core.settings import as_stored
from artstvg_cli.runtime.storage import reading, write_tensors
from artstvg_cli.search.checkpoint import load_checkpoint, save_checkpoint
from artstvg_cli.video import open_footage

FILES = Path(__file__).parent / "6e8dc46"


def test_a_checkpoint_keeps_its_weights_and_settings_and_survives_saving(tmp_path):
    model, again = load_checkpoint(FILES / "open.safetensors"), tmp_path / "again.safetensors"
    shipped = load_checkpoint("open")
    with reading(FILES / "open.safetensors") as header:
        old, new = header["config"], as_stored(model.config)
    assert header["version"] == 2 and new.pop("screening") is None
    added = {"detect_in_tiles", "crop_only_changes", "crop_between_neighbours"}
    assert {name for name, is_on in new.pop("tracking").items() if not is_on} == added
    assert new["encoder"].pop("appearance_positions") == "bicubic"
    assert new.pop("max_subject_distance") == old["spans"]["subjects"]["max_distance"]
    assert new.pop("description_peak_share") == 0.15
    added = "noun_fit_beside_other", "subject_for_noun", "plain_subject_as_noun", "beside_weight"
    assert not any(new["scoring"]["prior"].pop(name) for name in (*added, "part_logits"))
    assert all(new["second_look"]["judge"].pop(name) < 0 for name in ("wrong_kind", "wrong_scene"))
    for name in "only_who", "change", "state_after", "happened_bias":  # for steps
        assert new["second_look"]["judge"].pop(name) == getattr(
            shipped.config.verification.calibration, name
        )
    assert is_within(old, new)
    save_checkpoint(model, again)
    assert load_checkpoint(again).config == model.config
    steps = {f"steps.{name}": x for name, x in shipped.steps.state_dict().items()}
    torch.testing.assert_close(load_file(again), load_file(FILES / "open.safetensors") | steps)


def test_a_checkpoint_searches_with_its_own_backbones(first_pass, bikes):
    session = first_pass.with_options(model=FILES / "open.safetensors")
    downloaded(load_checkpoint(session.model).config.encoder.motion)
    hit = session.ground(bikes, "a man on a bike", start=4, end=5.4).results[0].tubes[0]
    assert hit.boxes_at(4.7) == pytest.approx([360, 10, 490, 250], abs=45)
    (window, *_) = session.grounder.index.read(open_footage(bikes, (4, 5.4)))
    assert window.motion.shape[1] == 512 and (window.motion_row >= 0).any()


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
