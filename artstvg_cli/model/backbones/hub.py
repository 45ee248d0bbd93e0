"""Finding and downloading the frozen backbones."""

import os
from pathlib import Path

from artstvg_cli.errors import ArtstvgError
from artstvg_cli.model.config import Backbone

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


def damaged(backbone: Backbone) -> ArtstvgError:
    folder = backbone_folder(backbone)
    return ArtstvgError(
        f"{folder}: not a whole copy of {backbone.repo}; delete it and fetch it again"
    )
