"""`artstvg export`."""

from pathlib import Path
from typing import Annotated

import typer

from artstvg_cli.cli import saved
from artstvg_cli.cli.terminal import exit_if_any, print_stderr, printable
from artstvg_cli.errors import UsageError
from artstvg_cli.outputs.exports.formats import CUT, JOINED, ORDERED, SUFFIXES, Format


def export(
    result_paths: saved.Results = None,
    kind: Annotated[
        Format | None, typer.Option("--format", "-f", help="Default: by the suffix of -o, or csv.")
    ] = None,
    output: saved.Output = None,
    boxes: Annotated[bool, typer.Option("--boxes", help="Draw the box on clips.")] = False,
    spotlight: Annotated[
        bool, typer.Option("--spotlight", help="In clips, blur all but the subject.")
    ] = False,
    follow: Annotated[
        str | None, typer.Option(metavar="W:H", help="Crop clips to this shape, on the subject.")
    ] = None,
    mute: Annotated[bool, typer.Option("--mute", help="Leave the sound out of clips.")] = False,
    video: saved.Video = None,
    reviews: saved.Review = None,
    only_named_reviews: saved.OnlyNamedReviews = False,
    queries: saved.Query = None,
    threshold: saved.Threshold = None,
    handles_s: Annotated[
        float, typer.Option("--handles", metavar="SECONDS", help="Add this before and after a cut.")
    ] = 0.0,
    merge: Annotated[bool, typer.Option("--merge", help="Join cuts that overlap.")] = False,
    by_time: Annotated[
        bool, typer.Option("--by-time", help="One list of all cameras, by time of day.")
    ] = False,
) -> None:
    """Hand hits to a spreadsheet, a labelling tool, a player or an editor, or cut them into clips.

    csv, summary and otio make one file of all the results, and coco one folder. clips makes a
    file for each hit, and the rest one for each result. Where there are several, -o names a folder.
    """
    from artstvg_cli.outputs.exports.export import Export
    from artstvg_cli.outputs.exports.framing import ClipStyle, parse_shape
    from artstvg_cli.outputs.exports.spans import Cutting
    from artstvg_cli.outputs.saved import load_saved

    kind, cutting = kind or _format_of(output), Cutting(handles_s, merge)
    style = ClipStyle(boxes, spotlight, parse_shape(follow), mute)
    if (handles_s or merge) and kind not in CUT:
        raise UsageError(f"--handles and --merge are for {', '.join(CUT)}, not {kind}")
    if (spotlight or follow or mute) and kind != "clips":
        raise UsageError(f"--spotlight, --follow and --mute are for clips, not {kind}")
    if by_time and kind not in ORDERED:
        raise UsageError(f"--by-time is for {', '.join(ORDERED)}, not {kind}")
    is_joined = by_time or kind in JOINED
    results = load_saved(
        result_paths, video, reviews, queries, threshold, only_named_reviews, is_joined
    )
    chosen = results.chosen.values()
    if kind in CUT and (twice_s := round(sum(map(cutting.repeated_s, chosen)), 1)):
        print_stderr(
            f"artstvg: hits overlap, so {twice_s} s of footage come twice; --merge joins them"
        )
    job = Export(results, cutting, style, output, by_time=by_time)
    is_empty = not any(result.hits for result in chosen)
    for path in job.write(kind):
        print(printable(path), flush=True)
        is_empty = False
    if is_empty:
        print("Nothing was found, so there is nothing to export.")
    exit_if_any(job.failures)


def _format_of(output: Path | None) -> Format:
    if not output or output.is_dir():
        return "csv"
    for kind, suffix in SUFFIXES.items():
        if output.suffix.lower() == suffix:
            return kind
    raise UsageError(f"{output}: its suffix names no format; give --format")
