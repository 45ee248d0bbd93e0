"""Mending depends on no query, and is slow in a crowd. So what it decides is cached."""

import hashlib
from collections.abc import Callable

import numpy as np

from artstvg_cli.index.mending.table import Table
from artstvg_cli.runtime.cache import KeyValueStore

VERSION = 1  # raise this whenever a step of mending changes


def remembered(
    store: KeyValueStore | None, mend: Callable[[Table, int], Table], table: Table, first: int
) -> Table:
    """Return `mend(table, first)`, which may only drop rows, sort them and change their chains.

    A decision is kept under the checksum of all that it was made from, so it cannot go stale.
    """
    if not (store and len(table.chain)):
        return mend(table, first)
    checksum = hashlib.sha256()
    for column in table:
        checksum.update(column.tobytes())
    name = f"{first} {checksum.hexdigest()}"
    if (data := store.get(name)) is not None:
        rows, chain = np.frombuffer(data, np.int64).reshape(2, -1)
        return table.rows(rows)._replace(chain=chain.copy())
    mended = mend(table, first)
    # Find each kept row's place in the given table. Its frame's number and its column identify it.
    given, kept = (x.number * (table.column.max() + 1) + x.column for x in (table, mended))
    order = given.argsort()
    rows = order[given.searchsorted(kept, sorter=order)]
    store.put(name, np.stack([rows, mended.chain], dtype=np.int64).tobytes())
    return mended
