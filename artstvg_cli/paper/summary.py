"""The paper's model's sizes, counted on empty tensors."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from artstvg_cli.paper.checkpoint import stored_config
from artstvg_cli.paper.config import PaperConfig
from artstvg_cli.paper.network import PaperNetwork
from artstvg_cli.runtime.storage import reading

_PARTS = {
    "appearance.": "appearance (ResNet)",
    "motion.": "motion (VidSwin)",
    "text.": "text (RoBERTa)",
    "fusion.": "fusion",
    "cascade.spatial.": "spatial decoder",
    "cascade.temporal.": "temporal decoder",
    "cascade.": "heads",
    "": "projections and type embeddings",
}


def paper_summary(path: Path | None) -> tuple[dict[str, int | None], int, dict[str, Any]]:
    """Return the parameters of each part, how many are trained, and the settings."""
    config = PaperConfig()
    if path:
        with reading(path) as header:
            # Converted weights have no settings.
            config = stored_config(header["version"], header.get("config", {}))
    with torch.device("meta"):
        network = PaperNetwork(config)
    parts = Counter(dict.fromkeys(_PARTS.values(), 0))
    for name, parameter in network.named_parameters():
        parts[next(v for k, v in _PARTS.items() if name.startswith(k))] += parameter.numel()
    trainable = sum(p.numel() for p in network.parameters() if p.requires_grad)
    return dict(parts), trainable, asdict(config)
