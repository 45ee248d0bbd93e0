"""Finding a benchmark's files in whatever folders its download, or a repackaging of it, made."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from artstvg_cli.video import VIDEO_SUFFIXES


def plain(name: str) -> str:
    """Normalise a name's case and punctuation, so that `HC-STVG_v2` equals `hcstvg-v2`."""
    return re.sub(r"[^a-z0-9]", "", name.lower())


def find_folder(root: Path, names: Collection[str]) -> Path | None:
    """Return the folder in `root` that has one of these `plain` names, or `root` if it has one."""
    folders = [*sorted(path for path in root.glob("*") if path.is_dir()), root.resolve()]
    return next((folder for folder in folders if plain(folder.name) in names), None)


class Files:
    """All the files under a folder, by stem. Links are followed, as data sets often use them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.videos: dict[str, Path] = {}
        self.json: dict[str, list[Path]] = {}
        visited = set()
        for parent, folders, names in os.walk(folder, followlinks=True):
            visited.add(Path(parent).resolve())
            folders[:] = sorted(f for f in folders if Path(parent, f).resolve() not in visited)
            for path in (Path(parent, name) for name in sorted(names)):
                if path.suffix.lower() in VIDEO_SUFFIXES:
                    self.videos.setdefault(path.stem, path)
                elif path.suffix.lower() == ".json":
                    self.json.setdefault(path.stem, []).append(path)

    def video(self, stem: str) -> Path:
        """Return a video's path, even if it is missing, so that an error can name it."""
        return self.videos.get(stem, self.folder / f"{stem}.mp4")

    def labels(self, names: Sequence[str]) -> list[Path]:
        """Try these `plain` names in order, and return the JSON files of the first that exists."""
        for name in names:
            if found := [
                p for stem, same in self.json.items() if plain(stem) == name for p in same
            ]:
                return found
        return []
