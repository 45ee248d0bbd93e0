"""One SQLite file of values that can be worked out again, for finding many of them quickly.

SQLite's locks are not safe on a network share, so each machine has a file of its own. A file that
is damaged is thrown away. Where it cannot be read or written, it is simply empty.
"""

import hashlib
import platform
import sqlite3
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from artstvg_cli.core.files import make_private

_WAIT_S = 60.0  # for another process to finish writing
_SCHEMA = """
    PRAGMA auto_vacuum = FULL;
    PRAGMA secure_delete = ON;
    PRAGMA synchronous = OFF;
    PRAGMA mmap_size = 268435456;
    CREATE TABLE IF NOT EXISTS parts (
        name TEXT, number INTEGER, checksum INTEGER, data BLOB, PRIMARY KEY (name, number)
    );
"""


class Table:
    """Each name has a list of parts, which is replaced as a whole."""

    def __init__(self, folder: Path, kind: str) -> None:
        machine = hashlib.sha256(platform.node().encode()).hexdigest()[:8]
        self.path, self._kind = folder / f"{kind}-{machine}.sqlite", kind

    def get(self, name: str) -> Iterator[bytes]:
        """Yield the parts in order, as far as they are intact."""
        with self._open() as database:
            query = "SELECT number, checksum, data FROM parts WHERE name = ? ORDER BY number"
            for expected, (number, checksum, data) in enumerate(database.execute(query, [name])):
                if number != expected or checksum != zlib.crc32(data):
                    break
                yield data

    def put(self, name: str, parts: Iterable[bytes]) -> None:
        with self._open() as database, database:
            database.execute("DELETE FROM parts WHERE name = ?", [name])
            rows = ((name, number, zlib.crc32(x), x) for number, x in enumerate(parts))
            database.executemany("INSERT INTO parts VALUES (?, ?, ?, ?)", rows)

    def names(self) -> list[str]:
        with self._open() as database:
            return [name for (name,) in database.execute("SELECT DISTINCT name FROM parts")]
        return []

    def remove(self, names: Collection[str]) -> None:
        with self._open() as database, database:
            database.executemany("DELETE FROM parts WHERE name = ?", zip(names))

    def delete_other_machines_files(self) -> None:
        for path in self.path.parent.glob(f"{self._kind}-*.sqlite*"):
            if not path.name.startswith(self.path.name):
                path.unlink(missing_ok=True)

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
