"""Settings as users write them: TOML files and `key=value` pairs, checked against dataclasses."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from artstvg_cli.core.files import TOO_DEEP, read_text
from artstvg_cli.errors import ArtstvgError, UsageError

T = TypeVar("T")


def configure(defaults: T, files: Sequence[Path], pairs: Sequence[str]) -> T:
    """Each file overrides what came before it, and the pairs come last."""
    settings = defaults
    for path in files:
        try:
            settings = override(settings, _parsed(read_text(path)))
        except ValueError as error:
            raise ArtstvgError(f"{path}: {error}") from error
    try:
        return override(settings, _parsed("\n".join(map(_as_toml, pairs))))
    except ValueError as error:
        raise UsageError(f"--set: {error}") from error


def override(settings: T, changes: dict[str, Any]) -> T:
    """Return a copy with some changes. Raises a one-line ValueError that names a bad setting."""
    merged = merge(as_stored(settings), changes)
    try:
        return TypeAdapter(type(settings)).validate_python(merged, extra="forbid")
    except ValidationError as error:
        fault = error.errors()[0]
        is_unknown = fault["type"] == "unexpected_keyword_argument"
        reason = "no such setting" if is_unknown else fault["msg"].removeprefix("Value error, ")
        raise ValueError(f"{'.'.join(map(str, fault['loc']))}: {reason}") from error


def as_stored(settings: Any) -> dict[str, Any]:
    """Convert a dataclass to a dictionary, with the names that files use."""
    return dict(TypeAdapter(type(settings)).dump_python(settings, by_alias=True))


def merge(base: Any, changes: Any) -> Any:
    """Merge nested dictionaries, key by key."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: merge(base.get(key), value) for key, value in changes.items()}


def _parsed(toml: str) -> dict[str, Any]:
    try:
        return tomllib.loads(toml)
    except RecursionError as error:
        raise ValueError(TOO_DEEP) from error


def _as_toml(pair: str) -> str:
    """Quote a bare word, since the shell has removed any quotes that the user typed."""
    key, equals, value = pair.partition("=")
    if not equals:
        raise ValueError(f"{pair!r} is not KEY=VALUE")
    return f"{key} = '{value}'" if value[:1].isalpha() else pair
