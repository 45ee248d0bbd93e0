"""Sharing a job among the processes that torchrun or `accelerate launch` starts."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

K = TypeVar("K")
T = TypeVar("T")


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """The leader alone writes and prints what belongs to the whole job."""
        return self.rank == 0

    def share(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.rank :: self.size]

    def gather(self, own: T) -> list[T]:
        """Every process's `own`, by rank. It waits for them all."""
        if self.size == 1:
            return [own]
        import torch.distributed

        everyone: list[Any] = [None] * self.size
        torch.distributed.all_gather_object(everyone, own)
        return everyone

    def merged(self, own: Mapping[K, T]) -> dict[K, T]:
        """Every process's `own`, as one."""
        return {key: value for share in self.gather(own) for key, value in share.items()}


ALONE = Team()


def use_threads_as_if_alone() -> None:
    """Call it before torch is imported.

    torchrun gives each process one thread. But sums are rounded differently with another number of
    threads, and so the answers would depend on the number of processes.
    """
    if int(os.environ.get("LOCAL_WORLD_SIZE", 1)) > 1 and os.environ.get("OMP_NUM_THREADS") == "1":
        del os.environ["OMP_NUM_THREADS"]
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # they share cores, so must not spin


@contextmanager
def joined() -> Iterator[Team]:
    """Join the launcher's other processes, if there are any."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ALONE
        return
    import torch.distributed as dist

    # Gradients go by NCCL where they are on a GPU. A share of a long job can end hours early.
    backend = "cpu:gloo,cuda:nccl" if _has_nccl() else "gloo"
    dist.init_process_group(backend, timeout=timedelta(days=7))
    try:
        yield Team(dist.get_rank(), dist.get_world_size())
    finally:
        dist.destroy_process_group()


def _has_nccl() -> bool:
    import torch

    return torch.cuda.is_available() and torch.distributed.is_nccl_available()
