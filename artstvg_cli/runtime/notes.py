"""What a model said of a small input, such as a phrase or a crop, so that it is asked only once."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.errors import NotANumberError
from artstvg_cli.runtime.cache import Shelf

Key = TypeVar("Key", bound=Hashable)
Values = NDArray[np.float32]  # [N]


class Notes:
    def __init__(self, scope: str | None) -> None:
        """`scope` stands for all that a value depends on, but its key. With None, none is kept."""
        self._shelf = Shelf(scope) if scope else None

    def through(
        self, keys: Iterable[Key], work: Callable[[list[Key]], Iterable[tuple[Key, Values]]]
    ) -> dict[Key, Values]:
        """`work` is given the keys that have no note, if there are any, and may leave some out."""
        shelf, known, wanted = self._shelf, {}, dict.fromkeys(keys)
        for key in wanted:
            if shelf and (data := shelf.get(ascii(key))):
                known[key] = np.frombuffer(data, np.float32).copy()
        new = [key for key in wanted if key not in known]
        for key, values in work(new) if new else ():
            if not np.isfinite(values).all():
                raise NotANumberError("a model")
            known[key] = values
            if shelf:
                shelf.put(ascii(key), values.tobytes())
        return known
