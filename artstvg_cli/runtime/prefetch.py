"""Letting one stage of the work run ahead of the next, on threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

In = TypeVar("In")
Out = TypeVar("Out")


def prefetched(
    work: Callable[[In], Out], items: Iterable[In], ahead: int, threads: int = 1
) -> Iterator[Out]:
    """Like `map`, but working up to `ahead` items early. Only the caller's thread reads `items`."""
    if not ahead:
        yield from map(work, items)
        return
    gpu = torch.cuda.current_device() if torch.cuda.is_initialized() else -1

    def on_thread(item: In) -> Out:
        with torch.cuda.device(gpu), torch.inference_mode():  # both are set per thread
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
