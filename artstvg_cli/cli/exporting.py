"""The work of `artstvg export`: which files are written, and which earlier ones go."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from artstvg_cli.cli import saved
from artstvg_cli.cli.terminal import Faults, printable, tell
from artstvg_cli.errors import UnreadableError
from artstvg_cli.files import require_writable, write_bytes, write_text
from artstvg_cli.outputs.captions import NOT_VERIFIED
from artstvg_cli.outputs.clock import counted
from artstvg_cli.outputs.excerpt import source_of
from artstvg_cli.outputs.exports import cuts, mot, text
from artstvg_cli.outputs.exports.clips import ClipFolder
from artstvg_cli.outputs.exports.spans import Cutting
from artstvg_cli.outputs.names import fresh_path
from artstvg_cli.outputs.review import Selection, hit_id
from artstvg_cli.results import Result

_NOTHING = "Nothing was found, so there is nothing to export."


@dataclass
class Export:
    originals: dict[Path, Result]  # as they were saved
    selection: Selection
    cutting: Cutting
    output: Path | None
    moved: Path | None

    def __post_init__(self) -> None:
        self.results = {path: self.selection.apply(r) for path, r in self.originals.items()}
        self.faults = Faults()

    def write_files(self, kind: str, suffix: str) -> None:
        results, output = self.results, self.output
        if kind == "csv":
            self._write(saved.stem_of(results), suffix, text.to_csv(list(results.values())))
            return
        is_one_file = kind == "otio" or len(results) == 1
        found = {path: result for path, result in results.items() if result.hits}
        if not found and is_one_file and output and output.is_file():
            found = dict([next(iter(results.items()))])  # or it would keep the hits that it has
        if not found:
            print(_NOTHING)
            return
        if output and not is_one_file:
            require_writable(output)
        sources = []
        for path, result in found.items():
            with self.faults.noted():
                if kind == "otio":
                    sources.append((result, source_of(result, self.moved)))
                else:
                    self._write_one(kind, result, path.stem, suffix)
        if sources:
            self._write(saved.stem_of(results), suffix, cuts.to_otio(sources, self.cutting))

    def write_clips(self, boxed: bool) -> None:
        folder_at, rejected = cache(ClipFolder), self.selection.rejected
        folders = {path: folder_at(self.output or path.parent) for path in self.results}
        for folder in set(folders.values()):
            folder.remove_rejected(rejected)
        sources = {}
        for path, result in self.results.items():
            folder, original = folders[path], self.originals[path]
            for hit in (hit for hit in original.listed if hit_id(original, hit) in rejected):
                for stray in folder.strays(path.stem, hit):
                    tell(f"artstvg: {stray} may show a rejected hit; remove it before you send it")
            # An earlier clip goes only if its source is at hand, so that it could be made again.
            if result.hits or folder.earlier_clips(result):
                try:
                    sources[path] = source_of(result, self.moved)
                    folder.remove(folder.earlier_clips(result))
                except UnreadableError as error:
                    self.faults.add(error)
        for path, info in sources.items():
            own = self.cutting.cuts(self.results[path])
            with self.faults.noted():
                for clip in folders[path].write(own, self.originals[path], info, path.stem, boxed):
                    print(printable(clip), flush=True)
        if removed := sum(folder.removed for folder in set(folders.values())):
            tell(f"artstvg: {counted(removed, 'clip')} of an earlier export removed or made anew")
        if not any(result.hits for result in self.results.values()):
            print(_NOTHING)

    def _write_one(self, kind: str, result: Result, stem: str, suffix: str) -> None:
        if kind == "vtt":
            self._write(stem, suffix, text.to_webvtt(result))
            return
        info = source_of(result, self.moved)
        if kind == "cvat":
            self._write(stem, suffix, mot.to_cvat(result, info))
        elif kind == "mot":
            path = self._write(stem, suffix, mot.to_mot(result, info))
            beside = path.with_name(f"{path.name}.unverified")
            beside.unlink(missing_ok=True)
            if note := mot.unverified_note(result):
                write_text(beside, note)
                tell(f"artstvg: {path} has hits that are {NOT_VERIFIED}, which {beside} lists")
        else:
            first, *rest = cuts.to_edl(result, info, self.cutting)
            path = self._write(stem, suffix, first)
            for number, edl in enumerate(rest, 2):
                with fresh_path(path.parent, f"{path.stem}-part{number}", suffix) as part:
                    write_bytes(part, edl.encode(errors="replace"))
                print(printable(part))
            if rest:
                tell(f"artstvg: an EDL holds {cuts.MAX_EDL_EVENTS} cuts, so {path} is in parts")

    def _write(self, stem: str, suffix: str, data: str | bytes) -> Path:
        with saved.target(self.output, self.results, self.moved, stem, suffix) as path:
            write_bytes(path, data if isinstance(data, bytes) else data.encode(errors="replace"))
        print(printable(path))
        return path
