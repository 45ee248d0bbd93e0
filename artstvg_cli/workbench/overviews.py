"""Who was there in each served video. It is worked out anew at each start, in a scratch folder."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from artstvg_cli.core.results import Result, Timeline, Tube
from artstvg_cli.outputs.overview import counts_of, stretches_of, visits_of
from artstvg_cli.outputs.page.sections import Json, Kind, hit_json, section_json
from artstvg_cli.search.result import as_overview
from artstvg_cli.session import Session
from artstvg_cli.video import Coverage, FileFootage
from artstvg_cli.workbench.errors import NotFoundError
from artstvg_cli.workbench.library import Item, Library

_SHOW_EVERY_S = 1.0
_SHOW_REST = 20  # after a slow update, the next waits this many times as long as it took
_OPEN_VIDEOS = 8


class Overviews:
    def __init__(self, scratch: Path, library: Library) -> None:
        self._scratch, self._library = scratch, library
        self._section = lru_cache(_OPEN_VIDEOS)(self._load)

    def survey(
        self,
        session: Session,
        items: Sequence[Item],
        files: Sequence[FileFootage],
        on_progress: Callable[[int, float], None],
    ) -> list[Result]:
        """Go through one recording. A video with no overview yet shows its visits as they end."""
        taken, so_far = [item.taken for item in items], defaultdict[int, list[Tube]](list)
        unshown, show_at_s = set[int](), 0.0
        is_filling = [item.survey == "none" for item in items]

        def on_visit(file: int, tube: Tube) -> None:
            if is_filling[file]:
                so_far[file].append(tube)
                unshown.add(file)

        def on_files_progress(file: int, time_s: float) -> None:
            nonlocal show_at_s
            on_progress(file, time_s)
            if unshown and (began_s := time.monotonic()) >= show_at_s:
                for number in unshown:
                    visits, footage = so_far[number], files[number]
                    read = Coverage(max(time_s * (number == file), *(x.end for x in visits)))
                    draft = as_overview(footage, visits, read)
                    video = replace(draft.video, duration=footage.header_duration_s or read.end_s)
                    self._show(items[number], taken[number], replace(draft, video=video))
                unshown.clear()
                show_at_s = began_s + max(_SHOW_EVERY_S, _SHOW_REST * (time.monotonic() - began_s))

        results = session.overview(files, on_files_progress, on_visit)
        for each in zip(items, taken, results, strict=True):
            self._show(*each)
        return results

    def section(self, item: Item) -> tuple[Json, dict[str, tuple[Tube, Kind]]]:
        """Return its visits as the page takes them, and their tubes by id."""
        if not item.visits:
            raise NotFoundError("this video has no overview yet")
        return self._section(item, item.visits["revision"])

    def _show(self, item: Item, taken: object, overview: Result) -> None:
        if item.taken == taken:  # or else it has changed meanwhile
            overview.save(self._scratch / f"{item.id}.json")
            visits = {"revision": self._library.revision, "counts": counts_of(visits_of(overview))}
            self._library.update(item, visits=visits)

    def _load(self, item: Item, _: int) -> tuple[Json, dict[str, tuple[Tube, Kind]]]:
        overview = Result.load(self._scratch / f"{item.id}.json")
        (answer,), stretches = overview.results, stretches_of(overview, None)
        hits = [hit_json(overview, answer.query, tube, "visit") for tube in answer.tubes]
        in_view = [sum(stretch.counts.values()) for stretch in stretches]
        if any(in_view):
            shares = tuple(round(count / max(in_view), 3) for count in in_view)
            answer = replace(answer, timeline=Timeline(0, stretches[0].end, shares))
        section = section_json(item.id, item.video_json(overview.video), overview, answer, hits)
        section |= {"stretches": [stretch._asdict() for stretch in stretches]}
        return section, {
            x["id"]: (tube, "visit") for x, tube in zip(hits, answer.tubes, strict=True)
        }
