"""Letting one stage of the work run ahead of the next, on threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

In = TypeVar("In")
Out = TypeVar("Out")


def overlapped(
    work: Callable[[In], Out], items: Iterable[In], ahead: int, threads: int = 1
) -> Iterator[Out]:
    """As `map`, but up to `ahead` items early. Only the caller's thread draws on `items`."""
    if not ahead:
        yield from map(work, items)
        return
    gpu = torch.cuda.current_device() if torch.cuda.is_initialized() else -1

    def on_thread(item: In) -> Out:
        with torch.cuda.device(gpu), torch.inference_mode():  # each thread has its own of both
            return work(item)

    pool = ThreadPoolExecutor(threads)
    waiting: deque[Future[Out]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(on_thread, item))
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
