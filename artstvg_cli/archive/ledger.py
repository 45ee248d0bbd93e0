"""Which videos a search has finished. There is a file for each, so any process can add to it."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from artstvg_cli.errors import ArtstvgError
from artstvg_cli.files import read_text, require_writable, write_text
from artstvg_cli.outputs.names import fresh_path
from artstvg_cli.results import NO_VERIFIER, Result

LEDGER_FOLDER = ".finished"
SUPERSEDED_FOLDER = "superseded"


class Key(NamedTuple):
    place: str  # the search, and the video's path
    state: str  # what was at that path


class Ledger:
    def __init__(self, output: Path, settings: str) -> None:
        """`settings` stands for all that a result depends on, but the video."""
        self.output, self.settings = output, settings
        require_writable(output / LEDGER_FOLDER)

    def key(self, video: Path, track: int | None = None, files: Sequence[Path] = ()) -> Key:
        """By size and date, so that a rerun need not read an archive again to skip it."""
        state = None
        with suppress(OSError):  # opening it will say what is wrong
            state = [(x.st_size, x.st_mtime_ns) for x in map(Path.stat, files or [video])]
        return Key(_digest(f"{self.settings} {video.absolute()} {track}"), _digest(str(state)))

    def find(self, key: Key) -> tuple[Result, Path] | None:
        """The saved result, unless it was removed or edited. One that is out of date is put aside.

        It is not deleted: a recorder may have overwritten the footage that its MP4 shows.
        """
        with suppress(ArtstvgError, ValueError):
            state, checksum, name = read_text(self._entry(key)).split(" ", 2)
            path = self.output / name
            if _digest(read_text(path).strip()) == checksum:
                if state == key.state:
                    return Result.load(path), path
                self._put_aside(path)
        return None

    def save(self, key: Key, result: Result, stem: str) -> Path:
        is_final = not any(w.startswith(NO_VERIFIER) for a in result.results for w in a.warnings)
        state = key.state if is_final else "provisional"
        with fresh_path(self.output, stem, ".json", ".mp4") as path:
            # First, so that no kill can leave a result that a rerun would write a second time.
            write_text(self._entry(key), f"{state} {_digest(result.to_json())} {path.name}")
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
