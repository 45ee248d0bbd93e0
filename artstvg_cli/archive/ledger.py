"""Which videos a search has finished. There is a file for each, so any process can add to it."""

import hashlib
from contextlib import suppress
from pathlib import Path

from artstvg_cli.errors import ArtstvgError
from artstvg_cli.files import read_text, require_writable, write_text
from artstvg_cli.outputs.names import fresh_path
from artstvg_cli.results import Result

LEDGER_FOLDER = ".finished"


class Ledger:
    def __init__(self, output: Path, settings: str) -> None:
        """`settings` stands for all that a result depends on, but the video."""
        self.output, self.settings = output, settings
        require_writable(output / LEDGER_FOLDER)

    def key(self, video: Path) -> str:
        """By size and date, so that a rerun need not read an archive again to skip it."""
        with suppress(OSError):  # opening it will say what is wrong
            facts = video.stat()
            return _digest(
                f"{self.settings} {video.absolute()} {facts.st_size} {facts.st_mtime_ns}"
            )
        return ""

    def find(self, key: str) -> tuple[Result, Path] | None:
        """The saved result, unless it has since been removed or changed."""
        with suppress(ArtstvgError):
            checksum, _, name = read_text(self.output / LEDGER_FOLDER / key).partition(" ")
            if _digest(read_text(self.output / name).strip()) == checksum:
                return Result.load(self.output / name), self.output / name
        return None

    def save(self, key: str, result: Result, stem: str) -> Path:
        with fresh_path(self.output, stem, ".json", ".mp4") as path:
            # First, so that no kill can leave a result that a rerun would write a second time.
            write_text(
                self.output / LEDGER_FOLDER / key, f"{_digest(result.to_json())} {path.name}"
            )
            result.save(path)
        return path


def _digest(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:32]
