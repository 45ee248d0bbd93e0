"""What is known of a video before it is read, and how it is to be read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.snapshot import Snapshot
from artstvg_cli.errors import UnreadableError, UsageError

Span = tuple[float, float]  # seconds in the player's clock; the end is exclusive
WHOLE: Span = (0.0, math.inf)
MAX_SIDE_PX = 16384
_SHAPE_TOLERANCE = 0.03  # aspect ratios this close are one shape, coded with different rounding
EVERY_FRAME_FPS = 1000.0  # times are kept to a millisecond


@dataclass(frozen=True)
class ReadOptions:
    track: int | None = None  # among the video tracks, from 1; None for the one a player shows
    fps: float | None = None  # samples a second, in place of the model's
    tls: Literal["verify", "insecure"] | None = None  # None verifies
    reconnects: bool = False

    def __post_init__(self) -> None:
        if self.track is not None and not (isinstance(self.track, int) and self.track >= 1):
            raise UsageError(f"there is no track {self.track}; video tracks are numbered from 1")
        if self.tls not in (None, "verify", "insecure"):
            raise UsageError(f"tls is verify or insecure, not {self.tls!r}")

    @property
    def verifies(self) -> bool:
        return self.tls != "insecure"


def parse_track(track: str | None) -> int | None:
    """Return a track's number, or None for the default track and for "all"."""
    if track in (None, "all"):
        return None
    if not (track and track.isdecimal() and len(track) < 9):
        raise UsageError(f"the track is all, or a number from 1, not {track!r}")
    return int(track)


def parse_fps(fps: float | str | None) -> float | None:
    if fps is None:
        return None
    try:
        rate = EVERY_FRAME_FPS if fps == "all" else float(Fraction(fps))
    except (ValueError, ZeroDivisionError, OverflowError):
        rate = math.nan
    if not 0.001 <= rate <= EVERY_FRAME_FPS:
        raise UsageError(f"fps is all, or a number from 0.001 to {EVERY_FRAME_FPS:g}, not {fps!r}")
    return rate


class Sound(NamedTuple):
    stream: int
    is_mono: bool
    codec: str  # as ffmpeg names it


class Hdr(NamedTuple):
    """Which colour tags an HDR video has, apart from the transfer function that makes it HDR."""

    has_matrix: bool
    has_primaries: bool


@dataclass(frozen=True)
class VideoInfo:
    path: Path
    width: int  # of the displayed picture: after rotation, in square pixels
    height: int
    rate: Fraction  # frames a second, as stated; where that varies, it may be the mean
    header_duration_s: float | None  # an estimate, good for progress bars only
    container_start_s: float = 0.0  # the timestamp that a player shows as 0:00
    first_frame_s: float = 0.0  # player time of the first picture
    video_stream: int = 0
    sounds: tuple[Sound, ...] = ()  # a player's choice first
    hdr: Hdr | None = None
    is_anamorphic: bool = False  # its first picture's pixels are not square
    seeks_exactly: bool = True
    span_s: Span = WHOLE  # the part that a reader yields
    timecode: str | None = None  # of the first frame, if the camera wrote one
    promised_s: float = 0.0  # pictures that end sooner were cut short, whatever ffmpeg says
    track: int = 1
    tracks: int = 1
    has_times: bool = True  # saved MJPEG has none
    pictures: tuple[Path, ...] = ()  # of a sequence, whose `path` is their pattern
    creation_time: str | None = None  # as the file states it
    # One for each of its `files`, from before they were probed.
    snapshots: tuple[Snapshot, ...] = field(default=(), compare=False, repr=False)

    @property
    def files(self) -> tuple[Path, ...]:
        return self.pictures or (self.path,)

    def require_same_footage(self, files: slice = slice(None)) -> bool:
        """Refuse to go on if the name now leads elsewhere. Returns False if the file has grown.

        ffmpeg opens a file by its name each time, and a recorder may give that to another file.
        """
        is_untouched = True
        for path, snapshot in zip(self.files[files], self.snapshots[files], strict=False):
            if (change := snapshot.change_in(path)) in ("replaced", "gone"):
                what = "moved or removed" if change == "gone" else "replaced by another"
                raise UnreadableError(f"{path}: the file was {what} while it was being read")
            is_untouched &= change == "none"
        return is_untouched


def snapshots_of(files: Sequence[Path]) -> tuple[Snapshot, ...]:
    try:
        return tuple(map(Snapshot.of, files))
    except OSError as error:
        raise UnreadableError(f"{error.filename or files[0]}: {error.strerror}") from error


def check_size(name: str, size_px: tuple[int, int]) -> tuple[int, int]:
    if max(size_px) > MAX_SIDE_PX:
        width, height = size_px
        raise UnreadableError(
            f"{name}: {width}x{height} is over the limit of {MAX_SIDE_PX} px a side"
        )
    return size_px


def scaled_size(size_px: tuple[int, int], longer_side_px: int) -> tuple[int, int]:
    width, height = (max(1, round(side * (longer_side_px / max(size_px)))) for side in size_px)
    return width, height


def fitted(
    rgb: NDArray[np.uint8], size_px: tuple[int, int], is_anamorphic: bool = False
) -> NDArray[np.uint8]:
    """Return a copy at this size. A picture of another shape keeps its shape, between black bars.

    Video that began with non-square pixels is stretched instead. Broadcasts and recorders change
    its size but not its shape, and newer ffmpegs report only its first pixel aspect.
    """
    width, height = size_px
    scales = width / rgb.shape[1], height / rgb.shape[0]
    inner_px = size_px
    if not is_anamorphic and min(scales) < (1 - _SHAPE_TOLERANCE) * max(scales):
        native_px = rgb.shape[1], rgb.shape[0]
        inner_px = scaled_size(native_px, max(1, round(min(scales) * max(native_px))))
    method = cv2.INTER_AREA if inner_px[0] < rgb.shape[1] else cv2.INTER_CUBIC
    inner = np.asarray(cv2.resize(rgb, inner_px, interpolation=method), np.uint8)
    if inner_px == size_px:
        return inner
    left, top = (width - inner_px[0]) // 2, (height - inner_px[1]) // 2
    picture = np.zeros((height, width, 3), np.uint8)
    picture[top : top + inner_px[1], left : left + inner_px[0]] = inner
    return picture
