"""Which videos a search has finished. There is a file for each, so any process can add to it."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from artstvg_cli.core.files import (
    LEDGER_FOLDER,
    read_text,
    require_writable,
    settled_state,
    sha256,
    write_text,
)
from artstvg_cli.core.results import Result
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.outputs.names import fresh_path

SUPERSEDED_FOLDER = "superseded"
_UNKNOWN = "unknown"


class Key(NamedTuple):
    place: str  # a digest of the search's settings and the video's path
    state: str  # a digest of the file's size, dates and some of its contents
    files: Sequence[Path]


class Ledger:
    def __init__(self, output: Path, settings: str) -> None:
        """`settings` names all that a result depends on, besides the video."""
        self.output, self.settings = output, settings
        require_writable(output / LEDGER_FOLDER)

    def key(self, video: Path, track: int | None = None, files: Sequence[Path] = ()) -> Key:
        place, files = f"{self.settings} {video.absolute()} {track}", files or [video]
        state = settled_state(*files)
        return Key(_digest(place), _digest(state) if state else _UNKNOWN, files)

    def find(self, key: Key) -> tuple[Result, Path] | None:
        """Return the saved result and its path, unless it was removed or edited.

        A result whose video has changed is moved aside. It is not deleted, since a recorder may
        have overwritten the footage that its MP4 shows.
        """
        with suppress(ArtstvgError, ValueError, OSError):
            state, checksum, name = read_text(self._entry(key)).split(" ", 2)
            path = self.output / name
            if _digest(read_text(path).strip()) == checksum:
                result = Result.load(path)
                if state == key.state != _UNKNOWN:
                    return result, path
                if result.video.sha256 == sha256(*key.files):  # it was only copied or touched
                    write_text(self._entry(key), f"{key.state} {checksum} {name}")
                    return result, path
                self._put_aside(path)
        return None

    def save(self, key: Key, result: Result, stem: str) -> Path:
        with fresh_path(self.output, stem, ".json", ".mp4") as path:
            # The entry comes first, or a kill in between would make a rerun save a second copy.
            write_text(self._entry(key), f"{key.state} {_digest(result.to_json())} {path.name}")
            result.save(path)
        return path

    def _entry(self, key: Key) -> Path:
        return self.output / LEDGER_FOLDER / key.place

    def _put_aside(self, path: Path) -> None:
        require_writable(folder := self.output / SUPERSEDED_FOLDER)
        with fresh_path(folder, path.stem, ".json", ".mp4") as aside:
            with suppress(FileNotFoundError):
                path.with_suffix(".mp4").replace(aside.with_suffix(".mp4"))
            path.replace(aside)


def _digest(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:32]
