"""Batches that shrink to what the device's memory holds."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from artstvg_cli.errors import ArtstvgError, is_out_of_gpu_memory

In = TypeVar("In")
Out = TypeVar("Out")


@dataclass
class AdaptiveBatcher:
    size: int

    def run(self, work: Callable[[Sequence[In]], Iterable[Out]], items: Sequence[In]) -> list[Out]:
        """Run `work` batch by batch. It must give one output per item, and be safe to retry."""
        done: list[Out] = []
        while batch := items[len(done) : len(done) + self.size]:
            try:
                done += list(work(batch))
            except RuntimeError as error:
                if not is_out_of_gpu_memory(error):
                    raise
                if self.size == 1:
                    raise ArtstvgError("the GPU is out of memory; try --device cpu") from error
                self.size //= 2
                logging.getLogger("artstvg").warning(
                    "the GPU is out of memory; going on in batches of %d", self.size
                )
        return done

    def stream(
        self, work: Callable[[Sequence[In]], Iterable[Out]], items: Iterator[In]
    ) -> Iterator[Out]:
        """As `run`, but it holds only one batch at a time."""
        while batch := list(islice(items, self.size)):
            yield from self.run(work, batch)


def padded(items: Sequence[In], size: int) -> list[In]:
    """Fill a batch by repeating its last item.

    Batches of one shape use the same kernels, so nothing is compiled again or rounded differently.
    """
    return [*items, *[items[-1]] * (size - len(items))]
