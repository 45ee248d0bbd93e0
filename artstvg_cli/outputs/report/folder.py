"""The folder beside a report. It is sent on with the page, so it holds only what the page plays."""

import hashlib
import re
import uuid
from collections.abc import Set
from itertools import chain, count
from pathlib import Path

from artstvg_cli.core.files import (
    remove,
    remove_leftovers,
    require_writable,
    write_bytes,
    write_text,
)
from artstvg_cli.video.stamp import has_stamp, is_ours, note_in

_PLAYED = re.compile(rb'data-play="[^"/]*/(hits-\d+\.mp4)"')


class MediaFolder:
    def __init__(self, page: Path, lost: Set[str]) -> None:
        """`lost` are the cards whose source is gone. A video of only those may be the last copy,
        so it is left alone.
        """
        self._path = page.with_name(f"{page.stem}_files")
        self._ours = {
            path
            for path in self._path.glob("hits-*.mp4")
            if is_ours(path) and _cards_in(path) - lost
        }
        if page.is_file():  # a video without a stamp is ours if the page being replaced plays it
            played = {self._path / name.decode() for name in _PLAYED.findall(page.read_bytes())}
            self._ours |= {path for path in played if path.is_file() and not has_stamp(path)}
        self.edition_path, self.edition = self._path / "artstvg-edition.js", uuid.uuid4().hex

    def announce_edition(self) -> None:
        """Tell the tabs that show an earlier page that the videos are no longer theirs.

        A page from disk cannot read a file, but it can run one.
        """
        require_writable(self._path)
        write_text(self.edition_path, f'onEdition("{self.edition}");\n')

    def save_thumbnail(self, jpeg: bytes) -> Path:
        write_bytes(path := self._path / _thumbnail_name(jpeg), jpeg)
        return path

    def path_for(self, number: int) -> Path:
        """Return where to write the hits of the report's video `number`; never a user's file."""
        names = chain([f"hits-{number}.mp4"], (f"hits-{number}-{n}.mp4" for n in count(2)))
        paths = (self._path / name for name in names)
        return next(path for path in paths if path in self._ours or not path.exists())

    def keep_only(self, used: Set[Path | None]) -> None:
        for path in self._ours.difference(used):
            remove(path)
            remove_leftovers(path)
        for path in {*self._path.glob("hit-*.jpg")}.difference(used):
            if path.is_file() and path.name == _thumbnail_name(path.read_bytes()):
                remove(path)


def _thumbnail_name(jpeg: bytes) -> str:
    """It is named after its contents, so that no file of the user's can be taken for one."""
    return f"hit-{hashlib.sha256(jpeg).hexdigest()[:16]}.jpg"


def _cards_in(path: Path) -> set[str]:
    """Return the ids of the cards that a video shows, from its stamp."""
    return set(map(str, note_in(path) or ()))
