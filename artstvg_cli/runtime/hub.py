"""Finding and downloading the frozen backbones."""

import logging
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from artstvg_cli.errors import ArtstvgError, cause_of
from artstvg_cli.urls import without_secrets

FOLDER_VARIABLE = "ARTSTVG_BACKBONES"


class BackboneUnavailableError(ArtstvgError):
    """A backbone is neither on this machine nor to be had from the hub."""


@dataclass(frozen=True)
class Backbone:
    repo: str  # on the model hub
    revision: str


def local_folder(backbone: Backbone) -> Path | None:
    """The user's folder if one is set, else the hub's cache; None unless it is all there."""
    if not (folder := _users_folder(backbone)):
        from huggingface_hub import try_to_load_from_cache

        file = try_to_load_from_cache(
            backbone.repo, "model.safetensors", revision=backbone.revision
        )
        folder = Path(file).parent if isinstance(file, str) else None
    return folder if folder and _is_complete(folder) else None


def backbone_folder(backbone: Backbone) -> Path:
    """The first call downloads it."""
    if folder := local_folder(backbone):
        return folder
    if folder := _users_folder(backbone):
        raise ArtstvgError(f"{folder}: {FOLDER_VARIABLE} is set, but {backbone.repo} is not here")
    from artstvg_cli.runtime.download import download

    try:
        folder = download(backbone.repo, backbone.revision)
        if not _is_complete(folder):  # offline, the hub hands back a half-finished download
            raise FileNotFoundError("only a part of it has come")
    except Exception as error:  # the hub's errors share no base class with its HTTP library's
        raise BackboneUnavailableError(
            f"{backbone.repo} could not be downloaded ({reason_for(error)}); "
            f"{FOLDER_VARIABLE} can name a folder that holds it"
        ) from error
    return folder


def announce_downloads(backbones: Iterable[Backbone]) -> None:
    """Say how much is coming. If the hub will not tell, the download itself gives the reason."""
    if missing := [b for b in backbones if not (local_folder(b) or _users_folder(b))]:
        from artstvg_cli.runtime.download import bytes_due

        with suppress(Exception):
            size_gb = sum(bytes_due(b.repo, b.revision) for b in missing) / 1e9
            message = "up to %.1f GB of public models are to be downloaded, this once"
            logging.getLogger("artstvg").warning(message, size_gb)


def reason_for(error: BaseException) -> str:
    """The hub wraps a proxy's or a certificate's error in advice to check the connection."""
    while error.__cause__:
        error = error.__cause__
    return without_secrets(cause_of(error))


@contextmanager
def weights_file(backbone: Backbone) -> Iterator[Any]:
    try:
        with safe_open(backbone_folder(backbone) / "model.safetensors", "pt") as file:
            yield file
    except (SafetensorError, KeyError) as error:
        raise damaged(backbone) from error


def count_parameters(backbone: Backbone) -> int:
    """From the file's header. Tensors of integers are positions, not parameters."""
    with weights_file(backbone) as file:
        tensors = map(file.get_slice, file.keys())
        return sum(math.prod(x.get_shape()) for x in tensors if "F" in x.get_dtype())


def _users_folder(backbone: Backbone) -> Path | None:
    root = os.environ.get(FOLDER_VARIABLE)
    return Path(root, backbone.repo.rpartition("/")[2]) if root else None


def _is_complete(folder: Path) -> bool:
    names = {path.name for path in folder.glob("*")}
    has_tokenizer = "tokenizer.json" in names or {"vocab.json", "merges.txt"} <= names
    return has_tokenizer and {"config.json", "model.safetensors"} <= names


def damaged(backbone: Backbone) -> ArtstvgError:
    folder = backbone_folder(backbone)
    return ArtstvgError(
        f"{folder}: not a whole copy of {backbone.repo}; delete it and fetch it again"
    )
