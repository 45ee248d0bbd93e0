"""`artstvg export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from artstvg_cli.cli import saved
from artstvg_cli.cli.terminal import exit_if_any, print_stderr, printable
from artstvg_cli.errors import UsageError

Format = Literal["csv", "mot", "cvat", "vtt", "otio", "edl", "clips"]
_SUFFIXES: dict[Format, str] = {
    "csv": ".csv", "mot": ".txt", "cvat": ".zip", "vtt": ".vtt", "otio": ".otio", "edl": ".edl",
}  # fmt: skip
_CUT = "otio", "edl", "clips"


def export(
    result_paths: saved.Results = None,
    kind: Annotated[
        Format | None, typer.Option("--format", "-f", help="Default: by the suffix of -o, or csv.")
    ] = None,
    output: saved.Output = None,
    boxes: Annotated[bool, typer.Option("--boxes", help="Draw the box on clips.")] = False,
    video: saved.Video = None,
    reviews: saved.Review = None,
    queries: saved.Query = None,
    threshold: saved.Threshold = None,
    handles_s: Annotated[
        float, typer.Option("--handles", metavar="SECONDS", help="Add this before and after a cut.")
    ] = 0.0,
    merge: Annotated[bool, typer.Option("--merge", help="Join cuts that overlap.")] = False,
) -> None:
    """Hand hits to a spreadsheet, a labelling tool, a player or an editor, or cut them into clips.

    csv and otio make one file of all the results, clips one for each hit, and the rest one for
    each result. Where there are several, -o names a folder.
    """
    from artstvg_cli.outputs.exports.export import Export
    from artstvg_cli.outputs.exports.spans import Cutting
    from artstvg_cli.outputs.saved import load_saved

    kind, cutting = kind or _format_of(output), Cutting(handles_s, merge)
    if (handles_s or merge) and kind not in _CUT:
        raise UsageError(f"--handles and --merge are for {', '.join(_CUT)}, not {kind}")
    is_joined = kind in ("csv", "otio", "clips")
    results = load_saved(result_paths, video, reviews, queries, threshold, is_joined)
    chosen = results.chosen.values()
    if kind in _CUT and (twice_s := round(sum(map(cutting.repeated_s, chosen)), 1)):
        print_stderr(
            f"artstvg: hits overlap, so {twice_s} s of footage come twice; --merge joins them"
        )
    job, is_empty = Export(results, cutting, output), not any(result.hits for result in chosen)
    for path in (
        job.write_clips(boxes) if kind == "clips" else job.write_files(kind, _SUFFIXES[kind])
    ):
        print(printable(path), flush=True)
        is_empty = False
    if is_empty:
        print("Nothing was found, so there is nothing to export.")
    exit_if_any(job.failures)


def _format_of(output: Path | None) -> Format:
    if not output or output.is_dir():
        return "csv"
    for kind, suffix in _SUFFIXES.items():
        if output.suffix.lower() == suffix:
            return kind
    raise UsageError(f"{output}: its suffix names no format; give --format")
