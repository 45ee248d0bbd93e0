"""A cache of a model's outputs for small inputs, such as phrases and crops."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.errors import NotANumberError
from artstvg_cli.runtime.cache import Cache

Key = TypeVar("Key", bound=Hashable)
Vector = NDArray[np.float32]  # [N]


class ArrayCache:
    def __init__(self, cache: Cache | None, scope: str, content: str = "") -> None:
        """`scope` names all that a value depends on, besides its key. See `Cache` for `content`."""
        self.store = cache.store(scope, content) if cache else None


def get_or_compute(
    keys: Iterable[Key],
    compute: Callable[[list[Key]], Iterable[tuple[Key, Vector]]],
    place_of: Callable[[Key], tuple[ArrayCache, object]],
) -> dict[Key, Vector]:
    """Call `compute` once with the keys that are not cached, if any. It may leave some out.

    `place_of` gives a key's cache, and its name there.
    """
    values, places = {}, {key: place_of(key) for key in keys}
    for key, (cache, name) in places.items():
        if cache.store and (data := cache.store.get(ascii(name))):
            values[key] = np.frombuffer(data, np.float32).copy()
    missing = [key for key in places if key not in values]
    for key, value in compute(missing) if missing else ():
        if not np.isfinite(value).all():
            raise NotANumberError("a model")
        values[key], (cache, name) = value, places[key]
        if cache.store:
            cache.store.put(ascii(name), value.tobytes())
    return values
