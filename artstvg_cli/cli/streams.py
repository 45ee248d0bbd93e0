"""Makes sure that no result is lost when stdout or stderr is closed, or its reader has left."""

import io
import os
import sys
import threading
from typing import Any

from artstvg_cli.errors import is_closed_pipe

stdout_closed = threading.Event()  # stdout's reader has left, as `head` does


class _Output(io.FileIO):
    has_failed = False

    def write(self, data: Any, /) -> int:
        try:
            return len(data) if self.has_failed else super().write(data)
        except OSError as error:
            self.has_failed = True  # or the flush at exit would fail again
            if self.fileno() == 1:
                stdout_closed.set()
                if not is_closed_pipe(error):
                    raise OSError(error.errno, error.strerror, "stdout") from error
            return len(data)


def prepare_streams() -> None:
    # Fill any closed standard descriptor, or its number would go to the next file opened.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(spare)
    for name, number in ("stdout", 1), ("stderr", 2):
        if not os.isatty(number):
            encoding = getattr(getattr(sys, name), "encoding", None)
            buffer = io.BufferedWriter(_Output(number, "w", closefd=False))
            setattr(sys, name, io.TextIOWrapper(buffer, encoding, line_buffering=True))
        # A console or a redirection on Windows may not hold every letter of a query.
        getattr(sys, name).reconfigure(errors="backslashreplace")
