"""`artstvg render`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from artstvg_cli.cli.terminal import printable, tell, video_progress
from artstvg_cli.errors import UsageError
from artstvg_cli.files import require_writable
from artstvg_cli.outputs.names import fresh_path, newest_result


def render(
    result_path: Annotated[
        Path | None,
        typer.Argument(metavar="[RESULT.json]", help="Default: the newest in ./artstvg-out."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Default: a free name beside the result."
        ),
    ] = None,
    full: Annotated[
        bool, typer.Option("--full", help="The whole video, not just the spans.")
    ] = False,
) -> None:
    """Make the annotated MP4 from a saved result. No model is loaded."""
    from artstvg_cli.outputs.annotated import write_annotated
    from artstvg_cli.results import Result

    result_path = result_path or newest_result()
    result = Result.load(result_path)
    if output and output.exists() and output.samefile(result_path):
        raise UsageError(f"{output}: this is the result itself; give another name for the output")
    require_writable((output or result_path).parent)
    stem = result_path.stem + ("-full" if full else "")
    target = nullcontext(output) if output else fresh_path(result_path.parent, stem, ".mp4")
    with target as path, video_progress("Rendering") as update:
        written = write_annotated(result, path, full, update)
    if result.status == "partial":
        tell(f"artstvg: {result_path}: this result covers only part of a damaged video")
    nothing = "Nothing was found, so there is no video; --full renders one all the same."
    print(printable(f"Video:  {path}") if written else nothing)
