"""The errors that a user can act on. Their text is one line and names what is at fault."""

from collections.abc import Iterator
from contextlib import contextmanager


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


def cause_of(error: BaseException) -> str:
    """Another library's error, in one line."""
    return str(error).strip().partition("\n")[0][:300] or type(error).__name__


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA's allocator has a class for it: MPS, the driver and cuBLAS raise a plain one."""
    words = "out of memory", "alloc_failed", "outofmemory"
    return isinstance(error, RuntimeError) and any(word in repr(error).lower() for word in words)


@contextmanager
def memory_explained() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise ArtstvgError("the GPU is out of memory; free some, or try --device cpu") from error
