"""The command line: arguments in, messages out. Heavy imports wait until a command runs."""

import gc
import logging
import signal
import sys
from typing import Annotated, Any

import typer

from artstvg_cli.cli import (
    cache,
    convert,
    dataset,
    evaluate,
    explain,
    export,
    ground,
    index,
    info,
    overview,
    render,
    report,
    serve,
    train,
)
from artstvg_cli.cli.arguments import refuse_repeats, refuse_stray_urls
from artstvg_cli.cli.streams import prepare_streams
from artstvg_cli.cli.terminal import LogPrinter, print_stderr
from artstvg_cli.errors import ArtstvgError, UsageError, explained, memory_explained
from artstvg_cli.runtime.distributed import restore_default_threads

app = typer.Typer(
    help="Find when and where a sentence happens in a video.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("ground")(ground.ground)
app.command("serve")(serve.serve)
app.command("overview")(overview.overview)
app.command("explain")(explain.explain)
app.command("render")(render.render)
app.command("report")(report.report)
app.command("export")(export.export)
app.command("index")(index.index)
app.command("eval")(evaluate.evaluate)
app.command("train")(train.train)
app.command("info")(info.info)
app.command("convert")(convert.convert)
app.add_typer(cache.app, name="cache")
app.add_typer(dataset.app, name="dataset")


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        print(f"artstvg {version('artstvg')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """The options that come before a command."""


def _command() -> Any:
    """Build the command without the `<bool>` that Typer's help would show beside each flag."""

    def plain(command: Any) -> Any:
        for option in (*command.params, command.get_help_option(typer.Context(command))):
            option.metavar = "" if getattr(option, "is_flag", False) else option.metavar
        for child in getattr(command, "commands", {}).values():
            plain(child)
        return command

    return plain(typer.main.get_command(app))


def main() -> None:
    # Unwinding the stack, as Ctrl-C does, is what stops ffmpeg and removes unfinished files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    prepare_streams()
    if sys.argv[1:2] != ["train"]:
        restore_default_threads()
    try:
        run(sys.argv[1:])
    finally:
        gc.freeze()  # or the exit spends a second collecting torch's objects


def run(arguments: list[str]) -> None:
    """Run one command, and raise SystemExit with its status."""
    log, printer = logging.getLogger("artstvg"), LogPrinter()
    log.addHandler(printer)
    try:
        refuse_stray_urls(arguments)
        refuse_repeats(arguments)
        with memory_explained():
            # Given no list, Click reads sys.argv itself, and on Windows expands `*.mp4` in it.
            _command()(None if arguments == sys.argv[1:] else arguments, prog_name="artstvg")
    except (ArtstvgError, OSError) as error:
        print_stderr(f"artstvg: {explained(error)}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    finally:
        log.removeHandler(printer)
