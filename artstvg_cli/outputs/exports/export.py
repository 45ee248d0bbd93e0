"""One export: which files it writes, and which files of an earlier export it removes."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from artstvg_cli.core.failures import Failures
from artstvg_cli.core.files import remove, require_writable, write_bytes, write_text
from artstvg_cli.core.results import Result
from artstvg_cli.core.text import counted
from artstvg_cli.errors import UnreadableError, UsageError
from artstvg_cli.outputs.captions import NOT_VERIFIED
from artstvg_cli.outputs.exports import coco, cuts, mot, summary, text
from artstvg_cli.outputs.exports.clips import ClipFolder, write_clip
from artstvg_cli.outputs.exports.formats import SUFFIXES, Format
from artstvg_cli.outputs.exports.framing import ClipStyle
from artstvg_cli.outputs.exports.spans import Cutting
from artstvg_cli.outputs.exports.timecode import Timebase
from artstvg_cli.outputs.names import fresh_path, names_to_send
from artstvg_cli.outputs.review.identity import hit_id
from artstvg_cli.outputs.saved import SavedResults
from artstvg_cli.outputs.timeline import warn_of_untimed
from artstvg_cli.video.stamp import is_ours

_log = logging.getLogger("artstvg")


@dataclass
class Export:
    saved: SavedResults
    cutting: Cutting
    style: ClipStyle
    output: Path | None
    failures: Failures = field(default_factory=Failures)
    by_time: bool = False  # whether all cameras' hits come in one list, in order of time of day

    def write(self, kind: Format) -> Iterator[Path]:
        """Yield each file as it is written."""
        if self.by_time:
            warn_of_untimed(self.saved.chosen.values())
        if kind in SUFFIXES:
            return self._write_files(kind, SUFFIXES[kind])
        return self._write_clips() if kind == "clips" else self._write_coco()

    def _write_files(self, kind: Format, suffix: str) -> Iterator[Path]:
        results, output = self.saved.chosen, self.output
        if kind == "summary":
            table = summary.to_summary(results, self.saved.changes, self.saved.unsearched)
            yield self._write(f"{self.saved.stem}-summary", suffix, table)
            return
        if kind == "csv":
            yield self._write(
                self.saved.stem, suffix, text.to_csv([*results.values()], self.by_time)
            )
            return
        is_joined = kind == "otio" or self.by_time
        is_one_file = is_joined or len(results) == 1 or self._names_a_file
        found = {path: result for path, result in results.items() if result.hits}
        if not is_joined:
            self._require_room_for(len(found), kind)
        if not found and is_one_file and output and output.is_file():
            found = dict([next(iter(results.items()))])  # so that the file loses its old hits
        if found and output and not is_one_file:
            require_writable(output)
        sources = []
        for path, result in found.items():
            with self.failures.catching():
                if is_joined:
                    sources.append((result, self.saved.source(result)))
                else:
                    yield from self._write_one(kind, result, path.stem, suffix)
        edits = cuts.edits_of(sources, self.cutting, self.by_time)
        if sources and kind == "otio":
            yield self._write(self.saved.stem, suffix, cuts.to_otio(edits))
        elif sources:
            base = max((Timebase.of(info) for _, info in sources), key=lambda x: x.rate)
            yield from self._write_edl(self.saved.stem, cuts.to_edl(edits, base, "artstvg"))

    def _write_coco(self) -> Iterator[Path]:
        saved, beside = self.saved, next(iter(self.saved.chosen)).parent
        if self.output and (self._names_a_file or self.output.suffix.lower() == ".json"):
            raise UsageError(f"{self.output}: coco makes a folder; name one, as in -o coco/")
        folder = self.output or beside
        if any(folder.resolve() == path.parent.resolve() for path in saved.chosen):
            folder /= f"{saved.stem}-coco"  # or its annotations would be taken for a result
        found = {path: result for path, result in saved.chosen.items() if result.hits}
        if not (found or (folder / coco.ANNOTATIONS).exists()):
            return
        data_set = coco.CocoFolder(folder)
        names = names_to_send(result.video.path for result in found.values())
        for path, result in found.items():
            with self.failures.catching():
                data_set.add(result, saved.source(result), path.stem, names[result.video.path])
        yield data_set.finish()

    def _write_clips(self) -> Iterator[Path]:
        saved, folder_at = self.saved, cache(ClipFolder)
        if self.output and self._names_a_file:
            yield from self._write_only_clip(self.output)
            return
        folders = {path: folder_at(self.output or path.parent) for path in saved.chosen}
        rejected = saved.selection.rejected
        for folder in set(folders.values()):
            folder.remove_rejected(rejected)
        sources = {}
        for path, result in saved.chosen.items():
            folder, original = folders[path], saved.originals[path]
            for hit in (hit for hit in original.listed if hit_id(original, hit) in rejected):
                for stray in folder.strays(path.stem, hit):
                    _log.warning("%s may show a rejected hit; remove it before you send it", stray)
            earlier = folder.earlier_clips(original, [answer.query for answer in result.results])
            if result.hits or earlier:
                try:  # an earlier clip is removed only if its source is there to make it again
                    sources[path] = saved.source(result)
                    folder.remove(earlier)
                except UnreadableError as error:
                    self.failures.add(error)
        for path, info in sources.items():
            spans, original = self.cutting.cuts(saved.chosen[path]), saved.originals[path]
            with self.failures.catching():
                yield from folders[path].write(spans, original, info, path.stem, self.style)
        if removed := sum(folder.removed for folder in set(folders.values())):
            _log.warning("%s of an earlier export removed or made anew", counted(removed, "clip"))

    def _write_only_clip(self, output: Path) -> Iterator[Path]:
        saved = self.saved
        every = [(path, cut) for path, x in saved.chosen.items() for cut in self.cutting.cuts(x)]
        self._require_room_for(len(every), "clips")
        if not every and is_ours(output):
            remove(output)  # an earlier clip, which shows what is no longer chosen
        for path, cut in every:
            with saved.output_path(output, path.stem, ".mp4"):
                info = saved.source(saved.chosen[path])
                write_clip(cut, saved.originals[path], info, output, self.style)
            yield output

    @property
    def _names_a_file(self) -> bool:
        """Any other name that does not exist yet is a folder's, if several results are exported."""
        if not self.output or self.output.is_dir():
            return False
        return self.output.is_file() or self.output.suffix.lower() in (*SUFFIXES.values(), ".mp4")

    def _require_room_for(self, files: int, kind: Format) -> None:
        if files > 1 and self.output and self._names_a_file:
            raise UsageError(
                f"{self.output}: this is one file, and {kind} makes {files} here; "
                f"name a folder, as in -o {self.output.with_suffix('')}/"
            )

    def _write_one(self, kind: str, result: Result, stem: str, suffix: str) -> Iterator[Path]:
        if kind == "vtt":
            yield self._write(stem, suffix, text.to_webvtt(result))
            return
        info = self.saved.source(result)
        if kind == "cvat":
            yield self._write(stem, suffix, mot.to_cvat(result, info))
        elif kind == "mot":
            path = self._write(stem, suffix, mot.to_mot(result, info))
            sidecar = path.with_name(f"{path.name}.unverified")
            remove(sidecar)
            if note := mot.unverified_note(result):
                write_text(sidecar, note)
                _log.warning("%s has hits that are %s, which %s lists", path, NOT_VERIFIED, sidecar)
            yield path
        else:
            edits = cuts.edits_of([(result, info)], self.cutting)
            yield from self._write_edl(stem, cuts.to_edl(edits, Timebase.of(info), info.path.stem))

    def _write_edl(self, stem: str, lists: list[str]) -> Iterator[Path]:
        (first, *rest), suffix = lists, SUFFIXES["edl"]
        yield (path := self._write(stem, suffix, first))
        for number, edl in enumerate(rest, 2):
            with fresh_path(path.parent, f"{path.stem}-part{number}", suffix) as part:
                write_bytes(part, edl.encode(errors="replace"))
            yield part
        if rest:
            _log.warning("an EDL holds %d cuts, so %s is in parts", cuts.MAX_EDL_EVENTS, path)

    def _write(self, stem: str, suffix: str, data: str | bytes) -> Path:
        with self.saved.output_path(self.output, stem, suffix) as path:
            write_bytes(path, data if isinstance(data, bytes) else data.encode(errors="replace"))
        return path
