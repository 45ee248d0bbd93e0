"""The videos under a folder."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from artstvg_cli.archive.ledger import LEDGER_FOLDER
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.outputs.names import DEFAULT_FOLDER
from artstvg_cli.video import VIDEO_SUFFIXES


@dataclass
class Listing:
    videos: list[Path] = field(default_factory=list)  # in an order that every machine agrees on
    others: list[Path] = field(default_factory=list)  # files with no video's suffix
    faults: list[str] = field(default_factory=list)  # folders that could not be opened


def list_videos(root: Path, output: Path = DEFAULT_FOLDER) -> Listing:
    """Hidden files are left out, and so are folders of results, whose MP4s are not footage."""
    listing, visited = Listing(), {output.resolve()} - {root.resolve()}

    def note(error: OSError) -> None:
        listing.faults.append(f"{error.filename}: {error.strerror}")

    for name, folders, files in os.walk(root, onerror=note, followlinks=True):
        folder = Path(name)
        holds_results = LEDGER_FOLDER in folders or folder.name == DEFAULT_FOLDER.name
        if folder.resolve() in visited or (holds_results and folder != root):
            folders.clear()
            continue
        visited.add(folder.resolve())  # links can lead in a circle
        folders[:] = sorted(child for child in folders if not child.startswith("."))
        for path in (folder / file for file in sorted(files) if not file.startswith(".")):
            is_video = path.suffix.lower() in VIDEO_SUFFIXES
            (listing.videos if is_video else listing.others).append(path)
    if not listing.videos:
        raise ArtstvgError(
            listing.faults[0] if listing.faults else f"{root}: no video in this folder"
        )
    return listing
