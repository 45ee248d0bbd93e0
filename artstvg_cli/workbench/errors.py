"""The errors that the API gives a status of their own. Any other ArtstvgError is a 400."""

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
