"""The videos under a folder."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from artstvg_cli.archive.ledger import LEDGER_FOLDER
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.outputs.names import DEFAULT_FOLDER
from artstvg_cli.video import VIDEO_SUFFIXES, pictures_at, sequences


@dataclass
class Listing:
    videos: list[Path] = field(default_factory=list)  # in an order that every machine agrees on
    others: list[Path] = field(default_factory=list)  # files with no video's suffix
    faults: list[str] = field(default_factory=list)  # folders that could not be opened

    def add(self, files: list[Path]) -> None:
        """Of one folder. A picture named as a video is its thumbnail, not part of a sequence."""
        videos = [path for path in files if path.suffix.lower() in VIDEO_SUFFIXES]
        stems = {path.stem for path in videos}
        numbered = sequences(path for path in files if path.stem not in stems)
        taken = {*videos, *(path for own in numbered.values() for path in own)}
        self.videos += [*videos, *numbered]
        self.others += [path for path in files if path not in taken]


def list_inputs(paths: Sequence[Path], output: Path = DEFAULT_FOLDER) -> Listing:
    """Files and folders as a user names them. A file is taken whatever its suffix."""
    listing = Listing()
    numbered = {
        pattern: own
        for pattern, own in sequences(paths).items()
        if own == pictures_at(pattern)  # only some of a sequence are searched one by one
    }
    pattern_of = {path: pattern for pattern, own in numbered.items() for path in own}
    for path in paths:
        try:
            own = (
                list_videos(path, output)
                if path.is_dir()
                else Listing([pattern_of.get(path, path)])
            )
        except ArtstvgError as error:
            if len(paths) == 1:
                raise
            own = Listing(faults=[str(error)])
        listing.videos += own.videos
        listing.others += own.others
        listing.faults += own.faults
    listing.videos = list({video.absolute(): video for video in listing.videos}.values())
    return listing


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
        listing.add([folder / file for file in sorted(files) if not file.startswith(".")])
    if not listing.videos:
        raise ArtstvgError(
            listing.faults[0] if listing.faults else f"{root}: no video in this folder"
        )
    return listing
