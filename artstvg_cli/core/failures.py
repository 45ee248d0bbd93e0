"""A job on several videos names each one that fails, and goes on with the others."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from artstvg_cli.errors import UnreadableError


class Failures:
    """Counts the videos that succeeded and failed, and logs each failure."""

    def __init__(self) -> None:
        self.succeeded = self.failed = 0

    def add(self, error: object) -> None:
        logging.getLogger("artstvg").error("%s", error)
        self.failed += 1

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Wrap the work on one video."""
        try:
            yield
            self.succeeded += 1
        except UnreadableError as error:
            self.add(error)
