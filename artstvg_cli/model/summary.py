"""A model's facts, for `artstvg info`. Sizes are counted on empty tensors, with no download."""

from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from artstvg_cli.model.checkpoint import load_model
from artstvg_cli.model.device import choose_runtime
from artstvg_cli.model.locate import locate_checkpoint
from artstvg_cli.model.paper.config import PaperConfig
from artstvg_cli.model.storage import preset_of, reading
from artstvg_cli.settings import override

_PAPER_PARTS = {
    "appearance.": "appearance (ResNet)",
    "motion.": "motion (VidSwin)",
    "text.": "text (RoBERTa)",
    "fusion.": "fusion",
    "cascade.spatial.": "spatial decoder",
    "cascade.temporal.": "temporal decoder",
    "cascade.": "heads",
    "": "projections and type embeddings",
}


def summarise(name: str | Path) -> dict[str, Any]:
    path = None if name == "paper" else locate_checkpoint(name)
    preset = preset_of(path) if path else "paper"
    parts, trainable, config = _paper(path) if preset == "paper" else _open(name)
    runtime = choose_runtime()
    return {
        "preset": preset,
        "checkpoint": path and str(path),
        "parameters": sum(parts.values()),
        "trainable": trainable,
        "parts": parts,
        "threshold": config["threshold"],
        "device": str(runtime.device),
        "precision": replace(runtime, int8=runtime.int8 and preset == "open").precision,
        "config": config,
    }


def _open(name: str | Path) -> tuple[dict[str, int], int, dict[str, Any]]:
    import transformers

    model = load_model(name)
    # The library's default configurations are those of the three base models.
    classes = (
        transformers.OwlViTForObjectDetection,
        transformers.SiglipModel,
        transformers.XCLIPModel,
    )
    transformers.logging.set_verbosity_error()
    with torch.device("meta"):
        frozen = [kind(kind.config_class()).num_parameters() for kind in classes]
    parts = {b.repo: count for b, count in zip(model.config.encoder.backbones, frozen, strict=True)}
    trainable = sum(parameter.numel() for parameter in model.network.parameters())
    return parts | {"decoders": trainable}, trainable, asdict(model.config)


def _paper(path: Path | None) -> tuple[dict[str, int], int, dict[str, Any]]:
    from artstvg_cli.model.paper.network import PaperNetwork

    config = PaperConfig()
    if path:
        with reading(path) as header:
            config = override(config, header.get("config", {}))  # converted weights have none
    with torch.device("meta"):
        network = PaperNetwork(config)
    parts = Counter(dict.fromkeys(_PAPER_PARTS.values(), 0))
    for name, parameter in network.named_parameters():
        parts[next(v for k, v in _PAPER_PARTS.items() if name.startswith(k))] += parameter.numel()
    trainable = sum(p.numel() for p in network.parameters() if p.requires_grad)
    return dict(parts), trainable, asdict(config)
