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
class ProcessGroup:
    rank: int = 0
    size: int = 1

    @property
    def is_main(self) -> bool:
        """Only the main process writes and prints what belongs to the whole job."""
        return self.rank == 0

    def shard(self, items: Sequence[T]) -> Sequence[T]:
        """Return this process's part of the items."""
        return items[self.rank :: self.size]

    def all_gather(self, value: T) -> list[T]:
        """Wait for every process, and return their values in order of rank."""
        if self.size == 1:
            return [value]
        import torch.distributed

        everyone: list[Any] = [None] * self.size
        torch.distributed.all_gather_object(everyone, value)
        return everyone

    def merge_dicts(self, local: Mapping[K, T]) -> dict[K, T]:
        """Wait for every process, and return their dictionaries as one."""
        return {key: value for part in self.all_gather(local) for key, value in part.items()}


SINGLE_PROCESS = ProcessGroup()


def restore_default_threads() -> None:
    """Undo torchrun's limit of one thread for each process. Call this before torch is imported.

    Sums are rounded differently with another number of threads, so with that limit the answers
    would depend on the number of processes.
    """
    if int(os.environ.get("LOCAL_WORLD_SIZE", 1)) > 1 and os.environ.get("OMP_NUM_THREADS") == "1":
        del os.environ["OMP_NUM_THREADS"]


@contextmanager
def join_processes() -> Iterator[ProcessGroup]:
    """Join the launcher's other processes, if there are any."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield SINGLE_PROCESS
        return
    import torch.distributed as dist

    # Import this before the group exists. If a model imported it later, its default arguments would
    # hold on to the group, whose threads could then abort the process as it exits.
    import torch.distributed.nn  # noqa: F401

    # Gradients on a GPU go by NCCL. The timeout is long, since one shard can end hours early.
    backend = "cpu:gloo,cuda:nccl" if _has_nccl() else "gloo"
    dist.init_process_group(backend, timeout=timedelta(days=7))
    try:
        yield ProcessGroup(dist.get_rank(), dist.get_world_size())
    finally:
        dist.destroy_process_group()


def _has_nccl() -> bool:
    import torch

    return torch.cuda.is_available() and torch.distributed.is_nccl_available()
