"""Finding and downloading the frozen backbones."""

import logging
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from artstvg_cli.core.files import read_json
from artstvg_cli.core.urls import without_secrets
from artstvg_cli.core.validation import MALFORMED, explain, validated
from artstvg_cli.errors import ArtstvgError, cause_of
from artstvg_cli.runtime.integrity import damaged_files, discard

FOLDER_VARIABLE = "ARTSTVG_BACKBONES"
_TOKENIZER_FILES = {"owlvit": ("vocab.json", "merges.txt"), "vjepa2": ()}  # by a model's type
_SINGLE_FILE, _SHARD_INDEX = "model.safetensors", "model.safetensors.index.json"


class BackboneUnavailableError(ArtstvgError):
    """A backbone is neither on this machine nor to be had from the hub."""


@dataclass(frozen=True)
class Backbone:
    repo: str  # on the model hub
    revision: str

    @property
    def name(self) -> str:
        return f"{self.repo}@{self.revision}"


def local_folder(backbone: Backbone) -> Path | None:
    """Find it in the user's folder if one is set, else in the hub's cache. None if incomplete."""
    if folder := _users_folder(backbone):
        return folder if _is_complete(folder) else None
    folder = _snapshot_of(backbone.repo, backbone.revision)
    return folder if folder and not damaged_files(folder) and _is_complete(folder) else None


def backbone_folder(backbone: Backbone) -> Path:
    """Return its folder, after downloading any files that are missing or damaged."""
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
    """Remove damaged files from the hub's cache, so they are fetched again. Returns their names."""
    folder = _snapshot_of(repo, revision)
    paths = damaged_files(folder) if folder else []
    for path in paths:
        discard(path)
    return [path.name for path in paths]


def announce_downloads(backbones: Iterable[Backbone]) -> None:
    """Say how much will be downloaded. An error is left for the download itself to report."""
    if missing := [b for b in backbones if not (local_folder(b) or _users_folder(b))]:
        from artstvg_cli.runtime.download import bytes_to_download

        with suppress(Exception):
            size_gb = sum(bytes_to_download(b.repo, b.revision) for b in missing) / 1e9
            message = "up to %.1f GB of public models are to be downloaded, this once"
            logging.getLogger("artstvg").warning(message, size_gb)


def reason_for(error: BaseException) -> str:
    """Return the root cause. The hub hides a proxy's or a certificate's error behind advice."""
    while error.__cause__:
        error = error.__cause__
    return without_secrets(cause_of(error))


class WeightFiles:
    """A model's tensors by name, whether they are in one safetensors file or in shards."""

    def __init__(self, files: Iterable[Any]) -> None:
        self._file_of = {name: file for file in files for name in file.keys()}  # noqa: SIM118

    def __contains__(self, name: str) -> bool:
        return name in self._file_of

    def get_tensor(self, name: str) -> Any:
        return self._file_of[name].get_tensor(name)

    def count_parameters(self) -> int:
        """Read only the headers. Tensors of integers are positions, not parameters."""
        tensors = (file.get_slice(name) for name, file in self._file_of.items())
        return sum(math.prod(x.get_shape()) for x in tensors if "F" in x.get_dtype())


@contextmanager
def open_weight_files(backbone: Backbone) -> Iterator[WeightFiles]:
    paths = weight_paths(backbone_folder(backbone))
    try:
        with ExitStack() as stack:
            yield WeightFiles(stack.enter_context(safe_open(path, "pt")) for path in paths)
    except (SafetensorError, KeyError) as error:
        raise damaged(backbone) from error


def count_parameters(backbone: Backbone) -> int:
    with open_weight_files(backbone) as files:
        return files.count_parameters()


def weight_paths(folder: Path) -> list[Path]:
    """Return the files that should hold the weights, whether or not they are there."""
    if (folder / _SINGLE_FILE).is_file() or not (folder / _SHARD_INDEX).is_file():
        return [folder / _SINGLE_FILE]
    try:
        shards = validated(dict[str, str], read_json(folder / _SHARD_INDEX)["weight_map"])
    except MALFORMED as error:
        raise ArtstvgError(f"{folder / _SHARD_INDEX}: {explain(error)}") from error
    return [folder / Path(name).name for name in sorted(set(shards.values()))]


def _users_folder(backbone: Backbone) -> Path | None:
    root = os.environ.get(FOLDER_VARIABLE)
    return Path(root, backbone.repo.rpartition("/")[2]) if root else None


def _snapshot_of(repo: str, revision: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    names = "config.json", _SINGLE_FILE, _SHARD_INDEX
    files = (try_to_load_from_cache(repo, name, revision=revision) for name in names)
    return next((Path(file).parent for file in files if isinstance(file, str)), None)


def _is_complete(folder: Path) -> bool:
    """Whether the folder has every file that we read."""
    if not all(path.is_file() for path in (folder / "config.json", *weight_paths(folder))):
        return False
    model_type = read_json(folder / "config.json").get("model_type")
    tokenizer = _TOKENIZER_FILES.get(model_type, ("tokenizer.json",))
    return all((folder / name).is_file() for name in tokenizer)


def damaged(backbone: Backbone) -> ArtstvgError:
    return ArtstvgError(
        f"{backbone_folder(backbone)}: not a whole copy of {backbone.repo}; "
        "fetch it again with `hf download --force-download`"
    )
