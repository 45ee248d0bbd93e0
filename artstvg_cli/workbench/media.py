"""The thumbnails and the video that the page asks for, cut from the sources on demand."""

import threading
from collections.abc import Hashable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from artstvg_cli.core.results import Tube
from artstvg_cli.outputs.excerpt import frame_span, write_excerpt
from artstvg_cli.outputs.page.sections import Json, Kind
from artstvg_cli.outputs.page.thumbnails import thumbnail
from artstvg_cli.outputs.report.media import PLAYED_SIDE_PX
from artstvg_cli.video import FrameReader, VideoInfo
from artstvg_cli.workbench.errors import NotFoundError

PIECE_S = 10  # a file that browsers cannot play is cut into pieces of this length
_MAX_PIECES, _MAX_THUMBNAILS = 100, 5000
_SEEK_AHEAD_S = 0.5
# A browser says so if it lacks the picture's codec, but without the sound's it is just silent.
_PLAYED_SOUNDS = "aac", "mp3", "opus", "vorbis"
MEDIA_TYPES = {".mp4": "video/mp4", ".m4v": "video/mp4", ".mov": "video/mp4", ".webm": "video/webm"}


def playback(info: VideoInfo) -> Json:
    """Say whether a browser would show the file itself as it was searched, if it has the codec."""
    is_plain = info.tracks == 1 and not (info.container_start_s or info.is_anamorphic or info.hdr)
    is_direct = is_plain and info.seeks_exactly and info.path.suffix.lower() in MEDIA_TYPES
    is_direct = is_direct and all(sound.codec in _PLAYED_SOUNDS for sound in info.sounds)
    return {"direct": is_direct, "piece_seconds": PIECE_S}


class Media:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._pieces: dict[Hashable, Path] = {}  # these two have the oldest first
        self._thumbnails: dict[Hashable, bytes] = {}
        self._cutting, self._picturing, self._count = threading.Lock(), threading.Lock(), 0

    def piece(self, info: VideoInfo, footage: str, length_s: float, number: int) -> Path:
        if not 0 <= (start_s := number * PIECE_S) < length_s:
            raise NotFoundError("the video has no such piece")
        end_s = min(start_s + PIECE_S, length_s)
        with self._cutting:
            if not (path := self._pieces.pop((footage, start_s, end_s), None)):
                self._count += 1
                path, frames = (
                    self._scratch / f"{self._count}.mp4",
                    frame_span(start_s, end_s, info.rate),
                )
                write_excerpt(info, [frames], path, lambda rgb, _: rgb, None, PLAYED_SIDE_PX)
            self._pieces[footage, start_s, end_s] = path
            if len(self._pieces) > _MAX_PIECES:
                with suppress(PermissionError):  # a browser on Windows may still be reading it
                    self._pieces.pop(next(iter(self._pieces))).unlink(missing_ok=True)
        return path

    def thumbnail(self, info: VideoInfo, key: str, tubes: dict[str, tuple[Tube, Kind]]) -> bytes:
        """`tubes` are all of a video's, by id. If it cannot seek, one pass makes all of theirs."""
        with self._picturing:
            if (key, tubes[key][1]) not in self._thumbnails:
                others = [] if info.seeks_exactly else [*tubes][: _MAX_THUMBNAILS // 2]
                new = {
                    x: tubes[x] for x in (*others, key) if (x, tubes[x][1]) not in self._thumbnails
                }
                self._thumbnails = dict([*self._thumbnails.items()][-_MAX_THUMBNAILS // 2 :])
                self._make(info, sorted(new.items(), key=lambda pair: pair[1][0].middle_seen))
            return self._thumbnails[key, tubes[key][1]]

    def _make(self, info: VideoInfo, tubes: Sequence[tuple[str, tuple[Tube, Kind]]]) -> None:
        times_s = [tube.middle_seen for _, (tube, _) in tubes]
        reader = FrameReader(info, None, PLAYED_SIDE_PX, times_s[0] - _SEEK_AHEAD_S)
        with closing(reader.on_screen(times_s)) as pictures:
            for (key, (tube, kind)), (time_s, rgb) in zip(tubes, pictures, strict=True):
                self._thumbnails[key, kind] = thumbnail(
                    rgb, time_s, tube, info.width, kind in ("hit", "visit")
                )
