"""Fetching a model from the hub, with the bytes and the time left."""

from pathlib import Path
from typing import Any

import huggingface_hub
from tqdm import tqdm

from artstvg_cli.core.progress import progress

# Weights come in one file or in shards. Pickled weights are never fetched.
_FILES = ["*.json", "merges.txt", "model.safetensors", "model-*.safetensors"]


def bytes_to_download(repo: str, revision: str) -> int:
    files = _snapshot(repo, revision, None, dry_run=True)
    return sum(file.file_size for file in files if file.will_download)


def download(repo: str, revision: str) -> Path:
    with progress(None, f"Downloading {repo}", "B", unit_scale=True, total=0) as bar:
        return Path(_snapshot(repo, revision, bar))


def _snapshot(repo: str, revision: str, bar: Any, **options: Any) -> Any:
    class Relay(tqdm):  # type: ignore[misc]
        """The hub has a bar for files and one or two for bytes. Ours follows the furthest."""

        def __init__(self, *arguments: Any, **settings: Any) -> None:
            super().__init__(*arguments, **settings | {"disable": True})
            self.counts_bytes = bar is not None and settings.get("unit") == "B"

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            if self.counts_bytes:
                bar.total = max(bar.total, self.total or 0)
                bar.update(max(0, self.n - bar.n))

    return huggingface_hub.snapshot_download(
        repo, revision=revision, allow_patterns=_FILES, tqdm_class=Relay, **options
    )
