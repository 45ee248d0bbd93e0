"""An MP4 for each hit. A folder of clips is sent on whole, so it holds only the latest choice."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from artstvg_cli.core.files import remove, require_writable
from artstvg_cli.core.results import Hit, Result, Tube
from artstvg_cli.core.text import clock
from artstvg_cli.outputs.excerpt import frame_span, write_excerpt
from artstvg_cli.outputs.exports.framing import ClipStyle
from artstvg_cli.outputs.exports.spans import Cut
from artstvg_cli.outputs.names import fresh_path, shortened, slug
from artstvg_cli.outputs.repeats import search_id
from artstvg_cli.outputs.review.identity import hit_id
from artstvg_cli.video import VideoInfo
from artstvg_cli.video.stamp import is_ours, note_in

_MAX_STEM_BYTES, _MAX_QUERY_BYTES, _MAX_NUMBERS = 100, 60, 4  # so that the numbers always fit


class _Shown(NamedTuple):
    """What a clip's stamp records of one of its hits."""

    hit_id: str
    search_id: str
    middle_s: float


class ClipFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.removed = path, 0
        self._earlier: dict[Path, list[_Shown]] = {}  # the clips that were here before
        for clip in path.glob("*.mp4"):
            with suppress(TypeError):  # its note is not that of a clip
                if hits := [_Shown(*hit) for hit in note_in(clip)]:
                    self._earlier[clip] = hits

    def remove_rejected(self, rejected: Collection[str]) -> None:
        self.remove(
            clip for clip, hits in self._earlier.items() if any(h.hit_id in rejected for h in hits)
        )

    def strays(self, stem: str, hit: Hit) -> list[Path]:
        """Return files that have the name of this hit's clip, but that we cannot prove are ours."""
        names = _name(stem, [hit]), _name(stem, [hit]).replace("-unverified-hit", "-hit")
        paths = (self.path / f"{name}.mp4" for name in dict.fromkeys(names))
        return [path for path in paths if path.exists() and not is_ours(path)]

    def earlier_clips(self, saved: Result, queries: Iterable[str]) -> list[Path]:
        """Return the clips that exporting these queries replaces: those in the time searched."""
        searches = {search_id(saved, query) for query in queries}
        start_s, end_s = saved.examined_s
        return [
            clip
            for clip, hits in self._earlier.items()
            if all(h.search_id in searches and start_s <= h.middle_s < end_s for h in hits)
        ]

    def write(
        self, cuts: Iterable[Cut], saved: Result, info: VideoInfo, stem: str, style: ClipStyle
    ) -> Iterator[Path]:
        require_writable(self.path)
        for cut in cuts:
            with fresh_path(self.path, _name(stem, cut.hits), ".mp4") as path:
                write_clip(cut, saved, info, path, style)
            yield path

    def remove(self, clips: Iterable[Path]) -> None:
        for clip in list(clips):
            del self._earlier[clip]
            if is_ours(clip):
                remove(clip)
                self.removed += 1


def write_clip(cut: Cut, saved: Result, info: VideoInfo, path: Path, style: ClipStyle) -> None:
    """`saved` is the result as it was before any hit was trimmed or left out."""
    found = {hit.tube.number: hit for hit in saved.listed}
    info = replace(info, sounds=()) if style.mute else info
    shows = [
        _Shown(hit_id(saved, found[tube.number]), search_id(saved, query), tube.middle)
        for _, query, tube in cut.hits
    ]
    painter = style.painter(
        cut, [_while_seen(hit.tube, 0.5 / float(info.rate)) for hit in cut.hits], info
    )
    write_excerpt(info, [frame_span(cut.start_s, cut.end_s, info.rate)], path, painter, shows=shows)


def _while_seen(tube: Tube, frame_s: float) -> Tube:
    """Return the part of a hit in which its subject was seen.

    Before its first box and after its last, someone else may be in its place. Only the frame of
    that last box is known, so the part ends with it.
    """
    start_s, end_s = tube.boxed_s
    if tube.boxes:
        start_s, end_s = max(start_s, tube.boxes[0].time), min(end_s, tube.boxes[-1].time + frame_s)
    return replace(tube, start=start_s, end=end_s)


def _name(stem: str, hits: Sequence[Hit]) -> str:
    time = clock(hits[0].tube.start)[:8].replace(":", ".")
    query = shortened(slug(hits[0].query), _MAX_QUERY_BYTES)
    caveat = "" if all(hit.tube.verified for hit in hits) else "-unverified"
    numbers = "+".join(str(hit.tube.number) for hit in hits[:_MAX_NUMBERS])
    return f"{shortened(stem, _MAX_STEM_BYTES)}-{time}-{query}{caveat}-hit{numbers}"
