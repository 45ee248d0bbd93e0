"""A model's facts, for `artstvg info`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from artstvg_cli.model.checkpoint import load_model
from artstvg_cli.model.device import choose_runtime
from artstvg_cli.model.locate import locate_checkpoint


def summarise(name: str | Path) -> dict[str, Any]:
    import transformers

    model, runtime = load_model(name), choose_runtime()
    # The library's default configurations are those of the three base models, so their sizes can
    # be counted without a download.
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
    return {
        "checkpoint": str(locate_checkpoint(name)),
        "parameters": sum(frozen) + trainable,
        "trainable": trainable,
        "parts": parts | {"decoders": trainable},
        "threshold": model.config.threshold,
        "device": str(runtime.device),
        "precision": str(runtime.dtype).removeprefix("torch."),
        "config": asdict(model.config),
    }
