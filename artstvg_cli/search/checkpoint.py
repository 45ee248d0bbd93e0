"""The default model's file: its settings, its decoders, and the reference phrases' embeddings."""

import json
from dataclasses import dataclass, field, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from artstvg_cli.core.settings import as_stored, merge, override
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.query.embedding import Embeddings, References
from artstvg_cli.runtime.locate import locate_checkpoint
from artstvg_cli.runtime.storage import prefixed, read_tensors, reading, under, write_tensors
from artstvg_cli.search.config import ModelConfig
from artstvg_cli.search.when.decoder import StepDecoder, stored_decoder
from artstvg_cli.search.who import features
from artstvg_cli.search.who.network import OpenNetwork

_GROUPS = ("nouns", "sentences")
# The settings that version 4 added, with the values that the earlier versions implied.
_BEFORE_VERSION_4 = {
    "encoder": {"appearance_positions": "bicubic"},
    "tracking": dict.fromkeys(
        ("detect_in_tiles", "crop_only_changes", "crop_between_neighbours"), False
    ),
    "description_peak_share": 0.15,
    "scoring": {
        "prior": {
            "noun_fit_beside_other": 0.0,
            "subject_for_noun": None,
            "plain_subject_as_noun": False,
            "beside_weight": 0.0,
            "part_logits": 0.0,
        }
    },
}


@dataclass
class Checkpoint:
    config: ModelConfig
    network: OpenNetwork  # for who
    references: References
    steps: StepDecoder = field(default_factory=lambda: load_checkpoint("open").steps)  # for when


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    tensors = prefixed("network.", checkpoint.network.state_dict())
    tensors["references.is_mover"] = checkpoint.references.is_mover
    for group in _GROUPS:
        for space, value in getattr(checkpoint.references, group)._asdict().items():
            tensors[f"references.{group}.{space}"] = value.half()
    header = {
        "preset": "open",
        "config": as_stored(checkpoint.config),
        "features": features.names(),
        "steps": as_stored(checkpoint.steps.config),
    }
    write_tensors(path, header, tensors | prefixed("steps.", checkpoint.steps.state_dict()))


def load_checkpoint(name: str | Path) -> Checkpoint:
    """Load a shipped model by name, or a file of any version."""
    path = locate_checkpoint(name)
    with reading(path) as header:
        if header["version"] == 1:
            header = _from_version_1(header)
        elif header["version"] == 2:
            header["config"] = _config_from_version_2(header["config"])
        if header["version"] < 4:
            header["config"] = merge(_BEFORE_VERSION_4, header["config"])
        trained_on, known = header["features"], features.names()
        if unknown := [x for kind in trained_on for x in trained_on[kind] if x not in known[kind]]:
            raise ArtstvgError(f"{path}: the feature {unknown[0]} needs a newer release of artstvg")
        tensors, config = read_tensors(path), override(ModelConfig(), header["config"])
        network = OpenNetwork(config.decoder, config.pointer).eval()
        if name == "prior":
            config = replace(config, verification=None)
        else:
            network.load(under("network.", tensors), trained_on)
        nouns, sentences = (
            Embeddings(**{n: x.float() for n, x in under(f"references.{group}.", tensors).items()})
            for group in _GROUPS
        )
        references = References(nouns, sentences, tensors["references.is_mover"])
        if "steps" not in header:  # it is older than the decoder for steps, and gets ours
            return Checkpoint(config, network, references)
        steps = stored_decoder(header["steps"], under("steps.", tensors))
        return Checkpoint(config, network, references, StepDecoder() if name == "prior" else steps)


def _from_version_1(header: dict[str, Any]) -> Any:
    """Version 1 left most settings to the code. `version1.json` has the values that they had."""
    encoder = header["config"]["encoder"]
    encoder["window_s"] = encoder.pop("window_frames") / encoder["fps"]
    return merge(json.loads((files(__package__) / "version1.json").read_bytes()), header)


def _config_from_version_2(old: dict[str, Any]) -> dict[str, Any]:
    """Version 2 also stored what are now constants. No command could give those other values."""

    def pick(group: dict[str, Any], *names: str) -> dict[str, Any]:
        return {name: group[name] for name in names}

    fitted, tracks = ("calibration", "threshold", "possible_from"), old["tracks"]
    return pick(old, "encoder", "scoring", "decoder", "pointer", *fitted) | {
        "tracking": {
            "skip_idle": tracks["idle"] is not None,
            "follow_camera": tracks["camera"] is not None,
            "allow_swerves": tracks["tracker"]["distinct_lead"] is not None,
            "find_sudden_cuts": tracks["change"]["cut_min_jolt"] is not None,
            "shrink_first": tracks["change"]["reduced_px"] is not None,
        },
        "max_subject_distance": old["spans"]["subjects"]["max_distance"],
        "second_look": old["second_look"] and pick(old["second_look"], "verifier", "judge"),
        "like": pick(old["like"], *fitted),
    }
