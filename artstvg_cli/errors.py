"""The errors that a user can act on. Their text is one line and names what is at fault."""

import errno
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# torch, safetensors, OpenCV, the dynamic loader and threads say this, and raise no MemoryError.
_NO_MEMORY = re.compile(
    r"(?:can't|cannot) allocate memory|not enough memory|insufficient memory|bad_alloc"
    r"|failed to map segment|can't start new thread",
    re.IGNORECASE,
)


class ArtstvgError(Exception):
    """Bad input or a missing resource, as opposed to a fault in the program."""


class UsageError(ArtstvgError):
    """An argument that can never be right, such as an empty query."""


class UnreadableError(ArtstvgError):
    """One video cannot be used. A job on several videos can go on to the next."""


class NotANumberError(ArtstvgError):
    """A model's output is NaN or infinite, which would otherwise pass for "not found"."""

    def __init__(self, model: str) -> None:
        super().__init__(f"{model} gave values that are not numbers; try another --device")


def require(is_met: bool, rule: str) -> None:
    """Check a setting in a config's `__post_init__`. The caller adds the name of the file."""
    if not is_met:
        raise ValueError(rule)


def cause_of(error: BaseException) -> str:
    """Shorten another library's error to one line."""
    return str(error).strip().partition("\n")[0][:300] or type(error).__name__


def explained(error: BaseException) -> str:
    """Return one line that names any error's cause, and the file if it is about one."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) if isinstance(error, ArtstvgError) else cause_of(error)


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or bool(_NO_MEMORY.search(repr(error)))


def is_out_of_gpu_memory(error: BaseException) -> bool:
    """Go by the message, since MPS, the driver and cuBLAS raise a plain RuntimeError."""
    words = "out of memory", "alloc_failed", "outofmemory"
    return isinstance(error, RuntimeError) and any(word in repr(error).lower() for word in words)


@contextmanager
def memory_explained() -> Iterator[None]:
    """Turn any library's way of running out of memory into an ArtstvgError."""
    try:
        yield
    except ArtstvgError:
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise ArtstvgError("there is not enough memory; free some, and try again") from error
        if is_out_of_gpu_memory(error):
            advice = "free some, or try --device cpu"
            raise ArtstvgError(f"the GPU is out of memory; {advice}") from error
        raise


def is_closed_pipe(error: OSError) -> bool:
    """Windows reports a write to a closed pipe as an invalid argument."""
    is_windows_way = sys.platform == "win32" and error.errno == errno.EINVAL
    return isinstance(error, BrokenPipeError) or is_windows_way


@contextmanager
def closed_pipe_ignored() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if not is_closed_pipe(error):
            raise
