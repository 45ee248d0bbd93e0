"""Finding the videos in a folder, and in the files and folders that a user names."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from artstvg_cli.core.files import DEFAULT_FOLDER, LEDGER_FOLDER
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.video.pictures import pictures_at, sequences
from artstvg_cli.video.probe import VIDEO_SUFFIXES
from artstvg_cli.video.stamp import is_cut


class NoVideoError(ArtstvgError):
    """A folder that can be read holds no video."""


@dataclass
class Listing:
    videos: list[Path] = field(default_factory=list)  # in an order that every machine agrees on
    others: list[Path] = field(default_factory=list)  # files with no video's suffix
    cuts: list[Path] = field(default_factory=list)  # MP4s that artstvg cut from other videos
    errors: dict[Path, str] = field(default_factory=dict)  # why each folder could not be listed

    def add(self, files: list[Path]) -> None:
        """Add one folder's files. A picture that is named after a video is only its thumbnail."""
        videos = [path for path in files if path.suffix.lower() in VIDEO_SUFFIXES]
        stems = {path.stem for path in videos}
        numbered = sequences(path for path in files if path.stem not in stems)
        taken = {*videos, *(path for pictures in numbered.values() for path in pictures)}
        self.videos += [*videos, *numbered]
        self.others += [path for path in files if path not in taken]


def list_inputs(paths: Sequence[Path], output: Path = DEFAULT_FOLDER) -> Listing:
    """List files and folders as a user names them. A file is taken whatever its suffix."""
    listing = Listing()
    # Pictures count as a sequence only if all of it was named. Otherwise each is searched alone.
    pattern_of = {
        path: pattern
        for pattern, pictures in sequences(paths).items()
        if pictures == pictures_at(pattern)
        for path in pictures
    }
    for path in paths:
        try:
            found = (
                list_videos(path, output)
                if path.is_dir()
                else Listing([pattern_of.get(path, path)])
            )
        except ArtstvgError as error:
            if len(paths) == 1:
                raise
            found = Listing(errors={path: str(error)})
        listing.videos += found.videos
        listing.others += found.others
        listing.cuts += found.cuts
        listing.errors |= found.errors
    listing.videos = list({video.absolute(): video for video in listing.videos}.values())
    return listing


def list_videos(root: Path, output: Path = DEFAULT_FOLDER) -> Listing:
    """Walk a folder, leaving out hidden files, and folders of results with their MP4s.

    Clips and a report's videos only repeat other footage, so they count only if there is no other.
    """
    listing, visited = Listing(), {output.resolve()} - {root.resolve()}

    def note(error: OSError) -> None:
        listing.errors[Path(error.filename)] = f"{error.filename}: {error.strerror}"

    for name, folders, files in os.walk(root, onerror=note, followlinks=True):
        folder = Path(name)
        holds_results = LEDGER_FOLDER in folders or folder.name == DEFAULT_FOLDER.name
        if folder.resolve() in visited or (holds_results and folder != root):
            folders.clear()
            continue
        visited.add(folder.resolve())  # links can lead in a circle
        folders[:] = sorted(child for child in folders if not child.startswith("."))
        listing.add([folder / file for file in sorted(files) if not file.startswith(".")])
    if not listing.videos and listing.errors:
        raise ArtstvgError(next(iter(listing.errors.values())))
    if not listing.videos:
        raise NoVideoError(f"{root}: no video in this folder")
    cuts = {path for path in listing.videos if is_cut(path)}
    if sources := [path for path in listing.videos if path not in cuts]:
        listing.videos, listing.cuts = sources, sorted(cuts)
    return listing
