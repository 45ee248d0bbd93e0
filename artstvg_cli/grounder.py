"""What the two models have in common."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from artstvg_cli.queries import Search
from artstvg_cli.recorded import Recorded, recorded
from artstvg_cli.results import STOPPED, Examined, QueryResult, Result, Tube, Video
from artstvg_cli.video import Extent, FileFootage, Footage


@dataclass(frozen=True)
class Listener:
    on_progress: Callable[[float], None] = lambda time_s: None
    on_hit: Callable[[str, Tube], None] = lambda query, tube: None  # as soon as it is final
    on_checking: Callable[[str, int, int], None] = lambda unit, done, due: None  # from 0 each time
    on_warning: Callable[[str, str], None] = lambda query, warning: None  # may be told one twice
    is_live: bool = False  # a hit cannot wait for the footage to end
    on_note: Callable[[str], None] = logging.getLogger("artstvg").info


SILENT = Listener()


class Grounder(ABC):
    """A loaded model, ready for any number of videos."""

    def prepare(self, queries: Iterable[str]) -> None:  # noqa: B027 (it is optional)
        """Say which queries will come, in case they are cheaper to read together."""

    @abstractmethod
    def _answer(
        self, footage: Footage, search: Search, listener: Listener, /
    ) -> tuple[list[QueryResult], Extent]: ...

    def ground(self, footage: Footage, search: Search, listener: Listener = SILENT) -> Result:
        began = recording_of(footage, search)
        if began and began.doubt:
            footage.warnings.append(began.doubt)

        def on_progress(time_s: float) -> None:
            search.zones.require_in(footage.name, footage.size_px)  # a stream's is known only now
            listener.on_progress(time_s)

        if isinstance(footage, FileFootage):
            search.zones.require_in(footage.name, footage.size_px)
        answers, extent = self._answer(footage, search, replace(listener, on_progress=on_progress))
        for answer in answers:
            for warning in answer.warnings:
                listener.on_warning(answer.query, warning)
        (start_s, limit_s), end_s = footage.span_s, extent.end_s
        duration_s = max(end_s, footage.header_duration_s or 0) if end_s >= limit_s else end_s
        sha256 = footage.sha256 if isinstance(footage, FileFootage) else None
        damage = STOPPED if extent.is_cut_short else extent.damage
        examined_s = start_s, end_s, end_s - start_s - extent.lost_s
        video = Video(footage.name, *footage.size_px, round(duration_s, 3), sha256, footage.track)
        if began:
            video = replace(video, recorded_at=began.at.isoformat(), recorded_at_from=began.source)
        zones, ignored = search.zones.in_pixels(footage.size_px)
        return Result(
            video,
            "partial" if damage else "complete",
            tuple(replace(answer, tubes=answer.tubes[: search.top]) for answer in answers),
            damage,
            Examined(*(round(time_s, 3) for time_s in examined_s)),
            (*footage.warnings, *extent.warnings),
            extent.gaps_s,
            zones,
            ignored,
            extent.thinned_s,
        )


def recording_of(footage: Footage, search: Search) -> Recorded | None:
    if search.recorded_at:
        return Recorded(search.recorded_at, "given")
    if not isinstance(footage, FileFootage) or len(footage.info.pictures) > 1:
        return None
    info = footage.info
    return recorded(info.path.stem, info.creation_time, info.header_duration_s or 0)
