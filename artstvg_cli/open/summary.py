"""The sizes of a checkpoint's decoders, and of the backbones that it names."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from artstvg_cli.open.backbones.config import OWL_VIT, SIGLIP, X_CLIP
from artstvg_cli.open.checkpoint import load_model
from artstvg_cli.open.look.verifier import SMOL_VLM
from artstvg_cli.runtime.hub import count_parameters, local_folder

# Of the pinned files, for before they are downloaded. A test holds these to the files.
PINNED_PARAMETERS = {
    OWL_VIT: 153_231_879,
    SIGLIP: 203_155_970,
    X_CLIP: 196_585_729,
    SMOL_VLM: 507_482_304,
}


def open_summary(name: str | Path) -> tuple[dict[str, int | None], int, dict[str, Any]]:
    """Parameters by part, how many are trained, and the settings."""
    model = load_model(name)
    parts = {
        b.repo: count_parameters(b) if local_folder(b) else PINNED_PARAMETERS.get(b)
        for b in model.config.backbones
    }
    trainable = sum(parameter.numel() for parameter in model.network.parameters())
    config = asdict(model.config)
    config["encoder"]["window_frames"] = model.config.encoder.window_frames  # a released field
    return parts | {"decoders": trainable}, trainable, config
