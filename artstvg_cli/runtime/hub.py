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
from artstvg_cli.files import read_json
from artstvg_cli.runtime.integrity import damaged_files, discard
from artstvg_cli.urls import without_secrets

FOLDER_VARIABLE = "ARTSTVG_BACKBONES"
_WITH_CLIP_TOKENIZER = "owlvit", "xclip"


class BackboneUnavailableError(ArtstvgError):
    """A backbone is neither on this machine nor to be had from the hub."""


@dataclass(frozen=True)
class Backbone:
    repo: str  # on the model hub
    revision: str


def local_folder(backbone: Backbone) -> Path | None:
    """The user's folder if one is set, else the hub's cache; None unless it is all there."""
    if folder := _users_folder(backbone):
        return folder if _is_complete(folder) else None
    folder = _snapshot_of(backbone.repo, backbone.revision)
    return folder if folder and not damaged_files(folder) and _is_complete(folder) else None


def backbone_folder(backbone: Backbone) -> Path:
    """The first call downloads it, and a later one whatever of it is missing or damaged."""
    if folder := local_folder(backbone):
        return folder
    if folder := _users_folder(backbone):
        raise ArtstvgError(f"{folder}: {FOLDER_VARIABLE} is set, but {backbone.repo} is not here")
    from artstvg_cli.runtime.download import download

    try:
        discard_damaged(backbone.repo, backbone.revision)
        folder = download(backbone.repo, backbone.revision)
        if names := discard_damaged(backbone.repo, backbone.revision):
            raise OSError(f"{names[0]} was damaged on the way; the next run fetches it again")
        if not _is_complete(folder):  # offline, the hub hands back a half-finished download
            raise FileNotFoundError("only a part of it has come")
    except Exception as error:  # the hub's errors share no base class with its HTTP library's
        raise BackboneUnavailableError(
            f"{backbone.repo} could not be downloaded ({reason_for(error)}); "
            f"{FOLDER_VARIABLE} can name a folder that holds it"
        ) from error
    return folder


def discard_damaged(repo: str, revision: str = "main") -> list[str]:
    """From the hub's cache, so that they are downloaded again. Returns their names."""
    folder = _snapshot_of(repo, revision)
    paths = damaged_files(folder) if folder else []
    for path in paths:
        discard(path)
    return [path.name for path in paths]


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


def _snapshot_of(repo: str, revision: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    names = "config.json", "model.safetensors"
    files = (try_to_load_from_cache(repo, name, revision=revision) for name in names)
    return next((Path(file).parent for file in files if isinstance(file, str)), None)


def _is_complete(folder: Path) -> bool:
    """Whether it has every file that is read."""
    if not all((folder / name).is_file() for name in ("config.json", "model.safetensors")):
        return False
    is_clip = read_json(folder / "config.json").get("model_type") in _WITH_CLIP_TOKENIZER
    tokenizer = ("vocab.json", "merges.txt") if is_clip else ("tokenizer.json",)
    return all((folder / name).is_file() for name in tokenizer)


def damaged(backbone: Backbone) -> ArtstvgError:
    return ArtstvgError(
        f"{backbone_folder(backbone)}: not a whole copy of {backbone.repo}; "
        "fetch it again with `hf download --force-download`"
    )
