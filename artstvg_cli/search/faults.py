"""Keeping a fault in one query's search from costing the other queries their answers."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from artstvg_cli.errors import ArtstvgError, cause_of, is_out_of_gpu_memory, is_out_of_memory

Item = TypeVar("Item")
Value = TypeVar("Value")


@dataclass
class Faults:
    """The queries of one search that have failed. Unless it `is_tolerant`, a fault is raised."""

    is_tolerant: bool = False
    errors: dict[str, str] = field(default_factory=dict)  # by the query's text

    def __contains__(self, query: str) -> bool:
        return query in self.errors

    @contextmanager
    def of(self, query: str) -> Iterator[None]:
        """Wrap some work on one query. A fault ends the block, and is recorded."""
        try:
            yield
        except Exception as error:
            if not self._tolerates(error):
                raise
            self.errors.setdefault(query, _described(error))

    def run(self, query: str, work: Callable[[], Value], otherwise: Value) -> Value:
        """Return what `work` gives, or `otherwise` if the query fails now or has failed before."""
        if query not in self:
            with self.of(query):
                return work()
        return otherwise

    def run_batch(
        self,
        work: Callable[[Sequence[Item]], Sequence[Value]],
        items: Sequence[Item],
        query_of: Callable[[Item], str],
        otherwise: Value,
    ) -> list[Value]:
        """Return a value for each item. If the batch fails, each query's items are tried apart."""
        values = [otherwise] * len(items)

        def attempt(numbers: Sequence[int]) -> None:
            for number, value in zip(numbers, work([items[n] for n in numbers]), strict=True):
                values[number] = value

        live = [n for n, item in enumerate(items) if query_of(item) not in self]
        try:
            attempt(live)
        except Exception as error:
            if not (live and self._tolerates(error)):
                raise
            for query in dict.fromkeys(query_of(items[n]) for n in live):
                with self.of(query):
                    attempt([n for n in live if query_of(items[n]) == query])
        return values

    def _tolerates(self, error: Exception) -> bool:
        """Bad input, a full disk and a lack of memory are no one query's doing."""
        is_shared = isinstance(error, ArtstvgError | OSError)
        is_shared = is_shared or is_out_of_memory(error) or is_out_of_gpu_memory(error)
        return self.is_tolerant and not is_shared


def _described(error: Exception) -> str:
    """One line that is enough to report the fault with."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name}, line {frame.lineno}"
    return f"{type(error).__name__} in {place}: {cause_of(error)}"
