"""Checking the JSON that users give us, with pydantic, and saying in one line what is wrong."""

import reprlib
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from artstvg_cli.errors import ArtstvgError

T = TypeVar("T")
_MAX_VALUE = 1e10  # seconds or pixels; Unix time is within it

Number = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-_MAX_VALUE, le=_MAX_VALUE)]
# What reading a JSON value of the wrong shape can raise. A ValidationError is a ValueError.
MALFORMED = (KeyError, TypeError, ValueError, AttributeError, OverflowError)

_adapter_for: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def validated(kind: type[T], data: Any) -> T:
    """Turn a JSON value into a `kind`. Fields that it does not have are ignored."""
    value: T = _adapter_for(kind).validate_python(data)
    return value


def number(value: Any) -> float:
    return validated(Number, value)


def explain(error: Exception) -> str:
    """Put one of the MALFORMED errors in a user's words."""
    if isinstance(error, ValidationError):
        return _explain_validation(error)
    if isinstance(error, KeyError):
        return f"the field {error} is missing"
    if isinstance(error, ValueError | ArtstvgError):
        return str(error)
    return "a field has the wrong type"


def _explain_validation(error: ValidationError) -> str:
    first = error.errors()[0]
    path, value = first["loc"], reprlib.repr(first["input"])
    match first["type"]:
        case "missing" if path and isinstance(path[-1], str):
            reason, path = f"the field {path[-1]!r} is missing", path[:-1]
        case "float_type" | "finite_number":
            reason = f"{value} is not a number"
        case "less_than_equal" | "greater_than_equal":
            reason = f"{value} is too large for a time or a place"
        case "literal_error":
            reason = f"{value} is not {first['ctx']['expected']}"
        case "value_error":
            reason = str(first["ctx"]["error"])
        case _:
            reason = f"{value} has the wrong type or length"
    return f"{reason} (in {'.'.join(map(str, path))})" if path else reason
