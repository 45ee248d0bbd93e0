"""Progress of long work: a bar on a terminal, and a line now and then in a log."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

LOG_EVERY_S = 30.0
_LINE = "{desc}: {n_fmt} of {total_fmt} {unit}, {remaining} left{postfix}"
_BYTES_LINE = "{desc}: {n_fmt}B of {total_fmt}B, {remaining} left"


class _Lines(tqdm):  # type: ignore[misc]
    """Prints whole lines, since a log file cannot redraw a bar."""

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        if msg is None:  # tqdm passes an empty message to wipe its bar
            print(self, file=sys.stderr)
        return False


def progress(items: Iterable[Any] | None, label: str, unit: str, **options: Any) -> Any:
    """Return a tqdm, to iterate over or to update."""
    if sys.stderr.isatty():
        return tqdm(items, label, unit=unit if unit == "B" else f" {unit}", leave=False, **options)
    pace = dict.fromkeys(("delay", "mininterval", "maxinterval"), LOG_EVERY_S)
    line = _BYTES_LINE if unit == "B" else _LINE
    return _Lines(items, label, unit=unit, leave=False, bar_format=line, **pace, **options)
