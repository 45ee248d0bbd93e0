"""Stopping a model's work from another thread, even in the middle of a forward pass."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Interrupted(BaseException):
    """Like KeyboardInterrupt, it is not caught by code that handles a model's own errors."""


class Interrupt(threading.Event):
    def check(self, *_: object) -> None:
        if self.is_set():
            raise Interrupted

    @contextmanager
    def checked_by_models(self) -> Iterator[None]:
        """Check before each module that this thread runs, as one question takes a CPU seconds."""
        from torch.nn.modules.module import register_module_forward_pre_hook

        thread = threading.get_ident()

        def check_own_thread(*_: object) -> None:
            if threading.get_ident() == thread:
                self.check()

        with register_module_forward_pre_hook(check_own_thread):
            yield
