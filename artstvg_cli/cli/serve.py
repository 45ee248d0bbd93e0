"""`artstvg serve`."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from artstvg_cli.cli import options
from artstvg_cli.cli.terminal import print_stderr
from artstvg_cli.core.files import DEFAULT_FOLDER
from artstvg_cli.errors import UsageError

_MAX_PORT = 65535


def serve(
    videos: Annotated[list[Path], typer.Argument(metavar="VIDEO...", help="Files or folders.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="Where results and decisions go.")
    ] = DEFAULT_FOLDER,
    review: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Keep decisions here. Default: DIR/decisions.review."),
    ] = None,
    port: Annotated[int, typer.Option(metavar="N", help="0 takes any that is free.")] = 0,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the URL.")] = False,
    quality: options.Quality = "balanced",
    model: options.Model = "open",
    verifier: options.Verifier = None,
    device: options.Device = "auto",
) -> None:
    """Search, watch, decide and export on one local page. The first line printed is its URL."""
    if not 0 <= port <= _MAX_PORT:
        raise UsageError(f"a port is from 0 to {_MAX_PORT}, not {port}")
    import webbrowser

    from artstvg_cli.session import Session
    from artstvg_cli.workbench.server import serving

    session = Session(model, device, quality, verifier=verifier)
    with suppress(KeyboardInterrupt), serving(session, videos, output, review, port) as running:
        bench, access = running
        print(access.url, flush=True)
        print_stderr(f"Decisions are kept in {bench.review.path}. Ctrl-C stops the server.")
        if not no_browser:  # on a thread, since some browsers do not return until they are closed
            url = access.url_for_one_use()
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        bench.run()
