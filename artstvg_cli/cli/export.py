"""`artstvg export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from artstvg_cli.cli import saved
from artstvg_cli.cli.terminal import Faults, printable, tell
from artstvg_cli.errors import UsageError
from artstvg_cli.files import require_writable, write_bytes

if TYPE_CHECKING:
    from artstvg_cli.outputs.exports.spans import Cutting
    from artstvg_cli.results import Result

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
    review: saved.Review = None,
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
    from artstvg_cli.outputs.excerpt import source_of
    from artstvg_cli.outputs.exports import clips, cuts, text
    from artstvg_cli.outputs.exports.spans import Cutting

    kind, cutting = kind or _format_of(output), Cutting(handles_s, merge)
    if (handles_s or merge) and kind not in _CUT:
        raise UsageError(f"--handles and --merge are for {', '.join(_CUT)}, not {kind}")
    results, faults = saved.load_results(result_paths, video), Faults()
    selection = saved.selection_of(results, review, queries, threshold)
    results = {path: selection.apply(result) for path, result in results.items()}
    if kind in _CUT and (twice_s := round(sum(map(cutting.repeated_s, results.values())), 1)):
        tell(f"artstvg: hits overlap, so {twice_s} s of footage come twice; --merge joins them")

    def write(stem: str, data: str | bytes) -> None:
        with saved.target(output, results, video, stem, _SUFFIXES[kind]) as path:
            write_bytes(path, data if isinstance(data, bytes) else data.encode(errors="replace"))
        print(printable(path))

    if kind == "csv":
        write(saved.stem_of(results), text.to_csv(list(results.values())))
        return
    found = {path: result for path, result in results.items() if result.hits}
    if not found:
        print("Nothing was found, so there is nothing to export.")
        return
    if output and (kind == "clips" or (len(results) > 1 and kind != "otio")):
        require_writable(output)
    sources = []
    for path, result in found.items():
        with faults.noted():
            if kind == "otio":
                sources.append((result, source_of(result, video)))
            elif kind == "clips":
                info, folder = source_of(result, video), output or path.parent
                for clip in clips.write_clips(cutting.cuts(result), info, folder, path.stem, boxes):
                    print(printable(clip), flush=True)
            else:
                write(path.stem, _of_one(kind, result, video, cutting))
    if sources:
        write(saved.stem_of(results), cuts.to_otio(sources, cutting))
    faults.exit()


def _of_one(kind: Format, result: "Result", moved: Path | None, cutting: "Cutting") -> str | bytes:
    from artstvg_cli.outputs.excerpt import source_of
    from artstvg_cli.outputs.exports import cuts, mot, text

    if kind == "vtt":
        return text.to_webvtt(result)
    info = source_of(result, moved)
    if kind == "cvat":
        return mot.to_cvat(result, info)
    return mot.to_mot(result, info) if kind == "mot" else cuts.to_edl(result, info, cutting)


def _format_of(output: Path | None) -> Format:
    if not output or output.is_dir():
        return "csv"
    for kind, suffix in _SUFFIXES.items():
        if output.suffix.lower() == suffix:
            return kind
    raise UsageError(f"{output}: its suffix names no format; give --format")
