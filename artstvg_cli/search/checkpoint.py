"""The default model's file: its settings, its decoders, and the reference phrases' embeddings."""

import json
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from artstvg_cli.core.settings import as_stored, override
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.query.embedding import Embeddings, References
from artstvg_cli.runtime.locate import locate_checkpoint
from artstvg_cli.runtime.storage import prefixed, read_tensors, reading, under, write_tensors
from artstvg_cli.search.config import ModelConfig
from artstvg_cli.search.when.decoder import StepDecoder, stored_decoder
from artstvg_cli.search.who import features
from artstvg_cli.search.who.network import OpenNetwork

_GROUPS = ("nouns", "sentences")
# What a checkpoint before version 5 keeps: its decoders' shapes, and what was fitted with them.
_KEPT_SETTINGS = "decoder", "pointer", "calibration", "threshold", "possible_from"
# Their features that the index no longer has. A decoder reads them as zero.
_RETIRED_FEATURES = "clip", "clip_lead", "has_clip", "link_cost"
_LATER_TERMS = "bare", "detected", "crowding", "few_views"  # which their verification lacked


@dataclass
class Checkpoint:
    config: ModelConfig
    network: OpenNetwork  # for who
    references: References
    steps: StepDecoder | None = None  # for when; without one, the rule places each change


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    tensors = prefixed("network.", checkpoint.network.state_dict())
    for group in _GROUPS:
        for space, value in getattr(checkpoint.references, group)._asdict().items():
            tensors[f"references.{group}.{space}"] = value.half()
    header = {
        "preset": "open",
        "config": as_stored(checkpoint.config),
        "features": features.names(),
    }
    if checkpoint.steps:
        header["steps"] = as_stored(checkpoint.steps.config)
        tensors |= prefixed("steps.", checkpoint.steps.state_dict())
    write_tensors(path, header, tensors)


def load_checkpoint(name: str | Path) -> Checkpoint:
    """Load a shipped model by name, or a file of any version."""
    path = locate_checkpoint(name)
    with reading(path) as header:
        if header["version"] < 5:
            header = _migrated(header)
        trained_on, known = header["features"], features.names()
        for name_of_feature in (
            x for kind in trained_on for x in trained_on[kind] if x not in known[kind]
        ):
            if name_of_feature.partition(".")[0] not in _RETIRED_FEATURES:
                raise ArtstvgError(
                    f"{path}: the feature {name_of_feature} needs a newer release of artstvg"
                )
        tensors, config = read_tensors(path), override(ModelConfig(), header["config"])
        network = OpenNetwork(config.decoder, config.pointer).eval()
        if name == "prior":
            config = replace(config, verification=None)
        else:
            network.load(under("network.", tensors), trained_on)
        nouns, sentences = (
            Embeddings._make(tensors[f"references.{group}.{x}"].float() for x in Embeddings._fields)
            for group in _GROUPS
        )
        references = References(nouns, sentences)
        steps = None
        if "steps" in header and name != "prior":
            steps = stored_decoder(header["steps"], under("steps.", tensors))
        return Checkpoint(config, network, references, steps)


def _migrated(header: dict[str, Any]) -> dict[str, Any]:
    """An older checkpoint's decoders search today's index, with today's prior."""
    old = header["config"]
    config = {name: old[name] for name in _KEPT_SETTINGS if name in old}
    config["encoder"] = {role: old["encoder"][role] for role in ("detector", "appearance")}
    if verification := old.get("second_look"):
        judge = verification["judge"] | dict.fromkeys(_LATER_TERMS, 0.0)
        config["second_look"] = {"verifier": verification["verifier"], "judge": judge}
    config["screening"] = {} if old.get("screening") else None  # its bound was for other rows
    if header["version"] == 1:  # it left the names of its features to the code
        header["features"] = json.loads(
            (files(__package__) / "version1_features.json").read_bytes()
        )
    return header | {"config": config}
