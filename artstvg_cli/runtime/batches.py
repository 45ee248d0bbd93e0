"""Batches that shrink to what the device's memory holds."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from artstvg_cli.errors import ArtstvgError, is_out_of_gpu_memory

In = TypeVar("In")
Out = TypeVar("Out")


@dataclass
class Batches:
    size: int

    def run(self, work: Callable[[Sequence[In]], Iterable[Out]], items: Sequence[In]) -> list[Out]:
        """`work` gives an output for each item, and changes nothing if it fails."""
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


def padded(items: Sequence[In], size: int) -> list[In]:
    """One shape means one set of kernels: nothing is compiled again, or rounded differently."""
    return [*items, *[items[-1]] * (size - len(items))]
