"""Which results the latest search made. `report` and `export` take those by default."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from artstvg_cli.core.files import LEDGER_FOLDER, write_text
from artstvg_cli.core.validation import MALFORMED
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.outputs.names import results_in

_VERSION = 1


class Run(NamedTuple):
    results: list[Path]
    is_finished: bool = True


class RunRecord:
    """A file with one line of JSON as its header, and one for the name of each result.

    A search of one video keeps no record. Its result is simply newer than this file.
    """

    def __init__(self, output: Path) -> None:
        self.output, self._path = output, output / LEDGER_FOLDER / "last-run"

    def begin(self) -> None:
        self._write((), is_finished=False)

    def add(self, name: str) -> None:
        """Add each result as it is saved, so that a search that is killed still has its record."""
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(name) + "\n")

    def finish(self, names: Iterable[str]) -> None:
        self._write(names, is_finished=True)

    def hold(self) -> bool:
        """Keep it the latest, though other results have been saved. False if there is none."""
        with suppress(FileNotFoundError):
            os.utime(self._path)
            return True
        return False

    def last_run(self) -> Run:
        saved = results_in(self.output)
        newest = max(saved, key=lambda path: path.stat().st_mtime_ns)
        with suppress(FileNotFoundError):
            header, *names = self._read()
            if newest.name in names or newest.stat().st_mtime_ns <= self._path.stat().st_mtime_ns:
                if results := sorted({self.output / name for name in names}.intersection(saved)):
                    return Run(results, header["finished"])
                raise ArtstvgError(f"{self.output}: the last search left no result; name one")
        return Run([newest])

    def _read(self) -> list[Any]:
        with suppress(*MALFORMED):
            header, *names = map(json.loads, self._path.read_bytes().splitlines())
            if header["last_run"] == _VERSION:
                return [header, *map(str, names)]
        raise ArtstvgError(f"{self._path}: this record cannot be read; name the results")

    def _write(self, names: Iterable[str], is_finished: bool) -> None:
        lines = {"last_run": _VERSION, "finished": is_finished}, *names
        write_text(self._path, "".join(json.dumps(line) + "\n" for line in lines))
