"""Which videos a search has finished. There is a file for each, so any process can add to it."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from artstvg_cli.core.files import (
    LEDGER_FOLDER,
    patiently,
    read_json,
    read_text,
    require_writable,
    settled_state,
    sha256,
    write_text,
)
from artstvg_cli.core.results import Result
from artstvg_cli.core.validation import MALFORMED, validated
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.outputs.names import fresh_path

SUPERSEDED_FOLDER = "superseded"
_UNKNOWN = "unknown"
_DIGEST_LETTERS = 32
_FAILED_SUFFIX = ".failed-1"  # with the version of what such a file holds
_RECORDING_SUFFIX = ".recording-1"


class Unsearched(NamedTuple):
    """A video that gave no result, which a summary must not pass over."""

    video: str
    track: int | None
    queries: Sequence[str]
    reason: str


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
        files = files or [video]
        return Key(self._place(video, track), state_of(files) or _UNKNOWN, files)

    def neighbours(self, key: Key) -> str:
        """Return the `recording_digest` that a file's result was made with."""
        with suppress(ArtstvgError):
            return read_text(self._entry(key).with_suffix(_RECORDING_SUFFIX))
        return ""

    def has_entry(self, video: Path, track: int | None = None) -> bool:
        """Whether it was ever searched. Unlike `key`, this does not touch the video."""
        return (self.output / LEDGER_FOLDER / self._place(video, track)).exists()

    def _place(self, video: Path, track: int | None) -> str:
        return _digest(f"{self.settings} {video.absolute()} {track}")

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
                if result.failures:  # it is tried again
                    return None
                if state == key.state != _UNKNOWN:
                    return result, path
                if result.video.sha256 == sha256(*key.files):  # it was only copied or touched
                    write_text(self._entry(key), f"{key.state} {checksum} {name}")
                    return result, path
                self._put_aside(path)
        return None

    def save(self, key: Key, result: Result, stem: str, neighbours: str = "") -> Path:
        """An earlier result that the file's neighbours have changed is moved aside."""
        earlier, path = self.find(key) or (None, None)
        if path and earlier and earlier.to_json() != result.to_json():
            self._put_aside(path)
            path = None
        if not path:
            with fresh_path(self.output, stem, ".json", ".mp4") as path:
                # The entry comes first, or a kill in between would make a rerun save a second copy.
                write_text(self._entry(key), f"{key.state} {_digest(result.to_json())} {path.name}")
                result.save(path)
        self._entry(key).with_suffix(_FAILED_SUFFIX).unlink(missing_ok=True)
        if self.neighbours(key) != neighbours:
            write_text(self._entry(key).with_suffix(_RECORDING_SUFFIX), neighbours)
        return path

    def fail(self, key: Key, unsearched: Unsearched) -> None:
        write_text(self._entry(key).with_suffix(_FAILED_SUFFIX), json.dumps(unsearched))

    def _entry(self, key: Key) -> Path:
        return self.output / LEDGER_FOLDER / key.place

    def _put_aside(self, path: Path) -> None:
        require_writable(folder := self.output / SUPERSEDED_FOLDER)
        with fresh_path(folder, path.stem, ".json", ".mp4") as aside:
            with suppress(FileNotFoundError):
                patiently(lambda: path.with_suffix(".mp4").replace(aside.with_suffix(".mp4")))
            patiently(lambda: path.replace(aside))


def recording_digest(results: Sequence[Result]) -> str:
    """Name the files of a recording, on all of which each result depends. A lone file has none."""
    return _digest(str([result.video.sha256 for result in results])) if len(results) > 1 else ""


def state_of(files: Sequence[Path]) -> str | None:
    state = settled_state(*files)
    return _digest(state) if state else None


def states_in(output: Path) -> set[tuple[str, str]]:
    """Return each result's name, with the `state_of` its video when that was last checked."""
    states = set()
    for entry in (output / LEDGER_FOLDER).glob("?" * _DIGEST_LETTERS):
        with suppress(ArtstvgError, ValueError):
            state, _, name = read_text(entry).split(" ", 2)
            states.add((name, state))
    return states


def unsearched_in(output: Path) -> Iterator[Unsearched]:
    for path in sorted((output / LEDGER_FOLDER).glob(f"*{_FAILED_SUFFIX}")):
        try:
            yield Unsearched(*validated(tuple[str, int | None, list[str], str], read_json(path)))
        except MALFORMED as error:
            raise ArtstvgError(f"{path}: this record cannot be read; remove it") from error


def _digest(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:_DIGEST_LETTERS]
