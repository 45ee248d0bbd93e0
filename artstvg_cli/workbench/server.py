"""Listening on loopback. HTTP has a thread of its own, so that Ctrl-C reaches the models' work."""

import logging
import os
import socket
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import uvicorn

from artstvg_cli.errors import ArtstvgError
from artstvg_cli.session import Session
from artstvg_cli.workbench.app import create_app
from artstvg_cli.workbench.guard import LOOPBACK, Access
from artstvg_cli.workbench.workbench import Workbench

_LAST_REQUESTS_S = 2  # at the end, requests that are under way get this long


@contextmanager
def serving(
    session: Session, inputs: Sequence[Path], output: Path, review: Path | None, port: int
) -> Iterator[tuple[Workbench, Access]]:
    """Answer requests until the block ends. The caller runs the workbench. Port 0 is any."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise ArtstvgError(f"port {port}: {cause}; give another --port, or none") from error
    with (
        listener,
        tempfile.TemporaryDirectory(prefix="artstvg-", ignore_cleanup_errors=True) as scratch,
    ):
        bench = Workbench(session, inputs, output, review, Path(scratch))
        access = Access(listener.getsockname()[1])
        config = uvicorn.Config(
            create_app(bench, access),
            log_config=None,
            access_log=False,  # it would show the token
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=_LAST_REQUESTS_S,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield bench, access
        finally:
            # A paused player never ends its request. uvicorn cancels it, and logs that as a fault.
            log = logging.getLogger("uvicorn.error")
            log.disabled = server.should_exit = True
            thread.join(2 * _LAST_REQUESTS_S)
            log.disabled = thread.is_alive()
