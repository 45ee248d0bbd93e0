"""`artstvg export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from artstvg_cli.cli import saved
from artstvg_cli.cli.terminal import Faults, printable
from artstvg_cli.errors import UsageError
from artstvg_cli.files import require_writable, write_bytes

if TYPE_CHECKING:
    from artstvg_cli.results import Result

Format = Literal["csv", "mot", "cvat", "vtt", "otio", "edl", "clips"]
_SUFFIXES: dict[Format, str] = {
    "csv": ".csv", "mot": ".txt", "cvat": ".zip", "vtt": ".vtt", "otio": ".otio", "edl": ".edl",
}  # fmt: skip


def export(
    result_paths: saved.Results = None,
    kind: Annotated[
        Format | None, typer.Option("--format", "-f", help="Default: by the suffix of -o, or csv.")
    ] = None,
    output: saved.Output = None,
    boxes: Annotated[bool, typer.Option("--boxes", help="Draw the box on clips.")] = False,
    video: saved.Video = None,
) -> None:
    """Hand hits to a spreadsheet, a labelling tool, a player or an editor, or cut them into clips.

    csv and otio make one file of all the results, clips one for each hit, and the rest one for
    each result. Where there are several, -o names a folder.
    """
    from artstvg_cli.outputs.excerpt import source_of
    from artstvg_cli.outputs.exports import clips, cuts, text

    kind = kind or _format_of(output)
    results, faults = saved.load_results(result_paths, video), Faults()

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
                for clip in clips.write_clips(result, info, folder, path.stem, boxes):
                    print(printable(clip), flush=True)
            else:
                write(path.stem, _of_one(kind, result, video))
    if sources:
        write(saved.stem_of(results), cuts.to_otio(sources))
    faults.exit()


def _of_one(kind: Format, result: "Result", moved: Path | None) -> str | bytes:
    from artstvg_cli.outputs.excerpt import source_of
    from artstvg_cli.outputs.exports import cuts, mot, text

    if kind == "vtt":
        return text.to_webvtt(result)
    info = source_of(result, moved)
    if kind == "cvat":
        return mot.to_cvat(result, info)
    return (mot.to_mot if kind == "mot" else cuts.to_edl)(result, info)


def _format_of(output: Path | None) -> Format:
    if not output or output.is_dir():
        return "csv"
    for kind, suffix in _SUFFIXES.items():
        if output.suffix.lower() == suffix:
            return kind
    raise UsageError(f"{output}: its suffix names no format; give --format")
