"""Finding, downloading and loading the frozen backbones."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from artstvg_cli.errors import ArtstvgError
from artstvg_cli.model.config import Backbone
from artstvg_cli.model.device import Runtime

FOLDER_VARIABLE = "ARTSTVG_BACKBONES"
_FILES = ["*.json", "merges.txt", "model.safetensors"]  # never the pickled weights


class BackboneUnavailableError(ArtstvgError):
    """A backbone is neither on this machine nor to be had from the hub."""


def backbone_folder(backbone: Backbone) -> Path:
    """The user's folder if one is set, else the hub's cache, which the first call fills."""
    if root := os.environ.get(FOLDER_VARIABLE):
        folder = Path(root, backbone.repo.rpartition("/")[2])
        if not _is_complete(folder):
            raise ArtstvgError(
                f"{folder}: {FOLDER_VARIABLE} is set, but {backbone.repo} is not here"
            )
        return folder
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    weights = try_to_load_from_cache(backbone.repo, "model.safetensors", revision=backbone.revision)
    if isinstance(weights, str) and _is_complete(Path(weights).parent):
        return Path(weights).parent
    try:
        folder = Path(
            snapshot_download(backbone.repo, revision=backbone.revision, allow_patterns=_FILES)
        )
        if not _is_complete(folder):  # offline, the hub hands back a half-finished download
            raise FileNotFoundError(folder)
    except Exception as error:  # the hub's errors share no base class with its HTTP library's
        raise BackboneUnavailableError(
            f"{backbone.repo} could not be downloaded ({type(error).__name__}); go online once, "
            f"or set {FOLDER_VARIABLE} to a folder that holds it"
        ) from error
    return folder


def _is_complete(folder: Path) -> bool:
    names = {path.name for path in folder.glob("*")}
    has_tokenizer = "tokenizer.json" in names or {"vocab.json", "merges.txt"} <= names
    return has_tokenizer and {"config.json", "model.safetensors"} <= names


def load_backbone(class_name: str, backbone: Backbone, without: Collection[str]) -> Any:
    """A frozen transformers model, less the named submodules.

    Weights are memory-mapped, so a tower that is dropped before use never takes memory.
    """
    folder = backbone_folder(backbone)
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.set_tqdm_hook(lambda bar, args, kw: bar(*args, **kw | {"disable": True}))
    try:
        model, report = getattr(transformers, class_name).from_pretrained(
            folder, use_safetensors=True, output_loading_info=True
        )
        if report["missing_keys"]:  # transformers would fill them at random
            raise KeyError(min(report["missing_keys"]))
    except Exception as error:  # a damaged file fails in safetensors, json or transformers
        raise ArtstvgError(
            f"{folder}: not a whole copy of {backbone.repo}; delete it and fetch it again"
        ) from error
    for name in without:
        parent, _, child = name.rpartition(".")
        delattr(model.get_submodule(parent), child)
    return model.requires_grad_(False).eval()


def to_pixels(rgb: Tensor, mean: Sequence[float], std: Sequence[float], runtime: Runtime) -> Tensor:
    """uint8 [N, H, W, 3] to a backbone's normalised [N, 3, H, W]."""
    centre, spread = (torch.tensor(values, device=runtime.device) for values in (mean, std))
    return ((rgb.to(runtime.device) / 255 - centre) / spread).permute(0, 3, 1, 2).to(runtime.dtype)
