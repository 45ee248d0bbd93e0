"""The sizes of a checkpoint's decoders, and of the backbones that it names."""

from pathlib import Path
from typing import Any

from artstvg_cli.core.settings import as_stored
from artstvg_cli.index.config import OWL_VIT, SIGLIP
from artstvg_cli.models.vlm import SMOL_VLM
from artstvg_cli.query.tagger import load_tagger
from artstvg_cli.runtime.hub import count_parameters, local_folder
from artstvg_cli.runtime.locate import shipped_weights
from artstvg_cli.search.checkpoint import load_checkpoint
from artstvg_cli.search.when.actions import V_JEPA, load_head

# These are shown before the files are downloaded. A test compares them with the files.
PINNED_PARAMETERS = {
    OWL_VIT: 153_231_879,
    SIGLIP: 203_155_970,
    SMOL_VLM: 507_482_304,
    V_JEPA: 375_485_998,
}


def open_summary(name: str | Path) -> tuple[dict[str, int | None], int, dict[str, Any]]:
    """Return the parameters of each part, how many are trained, and the settings."""
    model = load_checkpoint(name)
    head = load_head(shipped_weights("actions")) if model.config.verification else None
    video_models = [head.config.model] if head else []
    parts = {
        b.repo: count_parameters(b) if local_folder(b) else PINNED_PARAMETERS.get(b)
        for b in (*model.config.backbones, *video_models)
    }
    networks = load_tagger(shipped_weights("reader")).network, head, model.network, model.steps
    reader, actions, who, when = (
        sum(parameter.numel() for parameter in network.parameters()) if network else 0
        for network in networks
    )
    parts |= {"action head": actions} if head else {}
    trainable = who + when
    return parts | {"reader": reader, "decoders": trainable}, trainable, as_stored(model.config)
