"""What must hold of a checkpoint that any release wrote."""

import json
from importlib.resources import files

import pytest
import torch
from helpers import is_within
from safetensors.torch import load_file

from artstvg_cli.core.settings import as_stored
from artstvg_cli.runtime.storage import reading
from artstvg_cli.search.checkpoint import load_checkpoint, save_checkpoint
from artstvg_cli.search.config import ModelConfig
from artstvg_cli.search.who import features


def assert_migrated(path, folder):
    """It keeps every weight but those of retired features, and all that was fitted with them."""
    model, again = load_checkpoint(path), folder / "again.safetensors"
    save_checkpoint(model, again)
    assert load_checkpoint(again).config == model.config
    assert model.config.encoder == ModelConfig().encoder
    with reading(path) as header:
        old, new = header["config"], as_stored(model.config)
    for name in {"decoder", "pointer", "calibration", "threshold", "possible_from"} & old.keys():
        assert is_within(new[name], old[name])
    assert is_within(
        (new["second_look"] or {}).get("judge"), (old.get("second_look") or {}).get("judge")
    )
    first_names = (files("artstvg_cli.search") / "version1_features.json").read_text()
    theirs, ours = header.get("features") or json.loads(first_names), features.names()
    stored, saved = load_file(path), load_file(again)
    for kind, names in theirs.items():
        kept, key = [x for x in names if x in ours[kind]], f"network.embed_{kind}.0.weight"
        assert all("clip" in x or x == "link_cost" for x in names if x not in kept)
        for weights, columns in (stored, names), (saved, ours[kind]):
            by_feature = weights[key].unflatten(1, (-1, len(columns)))
            weights[key] = by_feature[..., [*map(columns.index, kept)]]
    assert all(x.endswith((".motion", ".is_mover")) for x in stored.keys() - saved.keys())
    torch.testing.assert_close(*({x: y[x] for x in stored if x in saved} for y in (saved, stored)))
    return model


def assert_finds_the_cyclist(session, bikes):
    hit = session.ground(bikes, "a man on a bike", start=4, end=5.4).results[0].tubes[0]
    assert hit.boxes_at(4.7) == pytest.approx([360, 10, 490, 250], abs=45)
