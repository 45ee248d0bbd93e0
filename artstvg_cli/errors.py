"""The errors that a user can act on. Their text is one line and names what is at fault."""


class ArtstvgError(Exception):
    """Bad input or a missing resource, as opposed to a fault in the program."""


class UsageError(ArtstvgError):
    """An argument that can never be right, such as an empty query."""


class UnreadableError(ArtstvgError):
    """A fault of one video, after which a job can go on to the next."""


def require(holds: bool, rule: str) -> None:
    """For a config's `__post_init__`. Whoever read the settings names the file."""
    if not holds:
        raise ValueError(rule)
