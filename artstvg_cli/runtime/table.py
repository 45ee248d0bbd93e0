"""One SQLite file of values that can be worked out again, for finding many of them quickly.

A file that is damaged is thrown away, and each row has a checksum. So it does no harm that SQLite's
locks are not safe on a network share. Where the file cannot be read or written, it is simply empty.
"""

import sqlite3
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from artstvg_cli.core.files import make_private

_WAIT_S = 60.0  # for another process to finish writing
_SETTINGS = "PRAGMA secure_delete = ON; PRAGMA synchronous = OFF;"
# Only for a new file: setting `auto_vacuum` takes the write lock, even if it changes nothing.
_SCHEMA = """
    PRAGMA auto_vacuum = FULL;
    CREATE TABLE IF NOT EXISTS parts (
        name TEXT, number INTEGER, checksum INTEGER, data BLOB, PRIMARY KEY (name, number)
    );
"""


class Table:
    """Each name has a list of parts, which is replaced as a whole."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def get(self, name: str) -> Iterator[bytes]:
        """Yield the parts in order, as far as they are intact."""
        with self._open() as database:
            query = "SELECT number, checksum, data FROM parts WHERE name = ? ORDER BY number"
            for expected, (number, checksum, data) in enumerate(database.execute(query, [name])):
                if number != expected or checksum != _checksum(name, data):
                    break
                yield data

    def put(self, name: str, parts: Iterable[bytes]) -> None:
        """The parts may take minutes to work out, so the file is locked only when all have come."""
        with self._open() as database, database:
            database.execute("CREATE TEMP TABLE waiting (name, number, checksum, data)")
            rows = ((name, number, _checksum(name, x), x) for number, x in enumerate(parts))
            database.executemany("INSERT INTO waiting VALUES (?, ?, ?, ?)", rows)
            database.execute("DELETE FROM parts WHERE name = ?", [name])
            database.execute("INSERT INTO parts SELECT * FROM waiting")

    def names(self) -> list[str]:
        with self._open() as database:
            return [name for (name,) in database.execute("SELECT DISTINCT name FROM parts")]
        return []

    def remove(self, names: Collection[str]) -> None:
        with self._open() as database, database:
            database.executemany("DELETE FROM parts WHERE name = ?", zip(names))

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """Connect anew each time, since the user may delete the cache while a program runs."""
        try:
            make_private(self.path.parent)
            self.path.touch(0o600)
            database = sqlite3.connect(self.path, _WAIT_S)
        except (OSError, sqlite3.Error):
            database = sqlite3.connect(":memory:")
        failure = None
        try:
            database.executescript(_SETTINGS)
            if not database.execute("SELECT 1 FROM sqlite_master").fetchall():
                database.executescript(_SCHEMA)
        except sqlite3.Error as error:
            failure = error  # the caller's first statement fails too, and ends its block
        try:
            yield database
        except sqlite3.Error as error:
            failure = error
        finally:
            database.close()
        if type(failure) is sqlite3.DatabaseError:  # damaged, as opposed to busy or full
            with suppress(OSError):
                self.path.unlink()


def _checksum(name: str, data: bytes) -> int:
    return zlib.crc32(data, zlib.crc32(name.encode()))
