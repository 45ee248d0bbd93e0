"""`artstvg export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from artstvg_cli.cli import saved
from artstvg_cli.cli.terminal import tell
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
    from artstvg_cli.cli.exporting import Export
    from artstvg_cli.outputs.exports.spans import Cutting

    kind, cutting = kind or _format_of(output), Cutting(handles_s, merge)
    if (handles_s or merge) and kind not in _CUT:
        raise UsageError(f"--handles and --merge are for {', '.join(_CUT)}, not {kind}")
    is_joined = kind in ("csv", "otio", "clips")
    originals, selection = saved.load_selection(
        result_paths, video, reviews, queries, threshold, is_joined
    )
    job = Export(originals, selection, cutting, output, video)
    if kind in _CUT and (twice_s := round(sum(map(cutting.repeated_s, job.results.values())), 1)):
        tell(f"artstvg: hits overlap, so {twice_s} s of footage come twice; --merge joins them")
    if kind == "clips":
        job.write_clips(boxes)
    else:
        job.write_files(kind, _SUFFIXES[kind])
    job.faults.exit()


def _format_of(output: Path | None) -> Format:
    if not output or output.is_dir():
        return "csv"
    for kind, suffix in _SUFFIXES.items():
        if output.suffix.lower() == suffix:
            return kind
    raise UsageError(f"{output}: its suffix names no format; give --format")
