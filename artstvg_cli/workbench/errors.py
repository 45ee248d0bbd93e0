"""The errors that the API gives a status of their own. Any other ArtstvgError is a 400."""

from pathlib import Path

from artstvg_cli.errors import ArtstvgError


class NotFoundError(ArtstvgError):
    status = 404


class ChangedError(ArtstvgError):
    """A file is no longer the footage that was searched."""

    status = 409


class TooLargeError(ArtstvgError):
    status = 413


class NotReadyError(ArtstvgError):
    status = 503


class UnpluggedError(ArtstvgError):
    """What the server writes to has gone. Writing it anew would begin again from nothing."""

    status = 503

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is gone; plug its disk in again, or put it back")
