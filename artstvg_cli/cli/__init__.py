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
    export,
    ground,
    index,
    info,
    render,
    report,
    train,
)
from artstvg_cli.cli.arguments import refuse_repeats, refuse_stray_urls
from artstvg_cli.cli.streams import prepare_streams
from artstvg_cli.cli.terminal import Teller, tell
from artstvg_cli.errors import ArtstvgError, UsageError, memory_explained
from artstvg_cli.runtime.distributed import use_threads_as_if_alone

app = typer.Typer(
    help="Find when and where a sentence happens in a video.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("ground")(ground.ground)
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
    """Typer would put `<bool>` beside each flag in the help, as if it took a value."""

    def plain(command: Any) -> Any:
        for option in (*command.params, command.get_help_option(typer.Context(command))):
            option.metavar = "" if getattr(option, "is_flag", False) else option.metavar
        for child in getattr(command, "commands", {}).values():
            plain(child)
        return command

    return plain(typer.main.get_command(app))


def main() -> None:
    # Unwinding, as for Ctrl-C, is what stops ffmpeg and removes unfinished files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    prepare_streams()
    if sys.argv[1:2] != ["train"]:
        use_threads_as_if_alone()
    logging.getLogger("artstvg").addHandler(Teller())
    try:
        refuse_stray_urls(sys.argv[1:])
        refuse_repeats(sys.argv[1:])
        with memory_explained():
            _command()(prog_name="artstvg")
    except (ArtstvgError, OSError) as error:
        cause = str(error)
        if isinstance(error, OSError) and error.filename:
            cause = f"{error.filename}: {error.strerror}"
        tell(f"artstvg: {cause}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    finally:
        gc.freeze()  # or the exit spends a second collecting torch's objects
