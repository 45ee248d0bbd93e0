"""Encoded windows on disk, so that a video is encoded once however often it is asked about.

An entry is a folder that appears, by renaming, only when it is whole. The cache is disposable: a
damaged entry is encoded again, and a disk that refuses a write costs only the entry.
"""

import hashlib
import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from safetensors.torch import load, save

from artstvg_cli.files import cache_folder
from artstvg_cli.model.encoders.window import Window

MAX_BYTES = 10 << 30
_VERSION = 1  # raise it whenever the encoder's output changes for the same settings


class Entry:
    """The features of one video's content under one set of encoder settings."""

    def __init__(self, video: Path, settings: str) -> None:
        with video.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        digest.update(f"{_VERSION} {settings}".encode())
        self._folder = cache_folder() / "video-features" / digest.hexdigest()[:32]
        self._scratch = self._folder.with_name(f"{uuid.uuid4().hex}.part")
        self._written = hashlib.sha256()
        self._count, self._failed = 0, False

    def summary(self) -> dict[str, Any] | None:
        """What `commit` was told, if the entry is there and intact."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            index = json.loads((self._folder / "index.json").read_text())
            digest = hashlib.sha256()
            for chunk in self._chunks():
                digest.update(chunk.read_bytes())
            digest.update(json.dumps(index["summary"]).encode())
            if digest.hexdigest() == index["sha256"]:
                with suppress(OSError):
                    self._folder.touch()  # the least recently used entries go first
                return dict(index["summary"])
        return None

    def windows(self) -> Iterator[Window]:
        return (Window(**load(chunk.read_bytes())) for chunk in self._chunks())

    def append(self, window: Window) -> None:
        if self._failed:
            return
        data = save(window._asdict())
        try:
            self._scratch.mkdir(parents=True, exist_ok=True)
            (self._scratch / f"{self._count:08}.safetensors").write_bytes(data)
            self._written.update(data)
            self._count += 1
        except OSError:
            self._failed = True
            self.discard()

    def commit(self, summary: dict[str, Any]) -> None:
        self._written.update(json.dumps(summary).encode())
        index = {"sha256": self._written.hexdigest(), "summary": summary}
        with suppress(OSError):
            (self._scratch / "index.json").write_text(json.dumps(index))
            if self.summary() is None:  # another run may have finished first, and be reading it
                shutil.rmtree(self._folder, ignore_errors=True)
                self._scratch.rename(self._folder)
            _prune(self._folder.parent)

    def discard(self) -> None:
        """Remove whatever was appended and not committed."""
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _chunks(self) -> list[Path]:
        return sorted(self._folder.glob("*.safetensors"))


def _prune(root: Path) -> None:
    used_bytes = 0
    for folder in sorted(root.iterdir(), key=lambda path: -path.stat().st_mtime):
        used_bytes += sum(file.stat().st_size for file in folder.glob("*"))
        if used_bytes > MAX_BYTES:
            shutil.rmtree(folder, ignore_errors=True)
