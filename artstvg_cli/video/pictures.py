"""Numbered pictures as a video, one a second. Its path is their pattern, such as `img_%d.jpg`."""

import math
import re
from collections import defaultdict
from collections.abc import Generator, Iterable
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from artstvg_cli.errors import UnreadableError
from artstvg_cli.video.clock import Decoded
from artstvg_cli.video.info import Span, VideoInfo, check_size, resized

PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"}
_MIN_PICTURES = 3  # fewer are more likely a folder's thumbnails
# Every number in a name counts, as in 2026-01-31_23-59-58.jpg.
_NUMBERS = re.compile(r"\d(?:[\d_.T -]*\d)?")


def sequences(paths: Iterable[Path]) -> dict[Path, list[Path]]:
    """Those pictures that make sequences, by pattern."""
    return {pattern: own for pattern, own in _grouped(paths).items() if len(own) >= _MIN_PICTURES}


def pictures_at(path: Path) -> list[Path]:
    """The pictures that a pattern stands for, or one picture; none if `path` is neither."""
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        return []
    if path.is_file():
        return [] if read_picture(path) is None else [path]  # a video may have any name
    stem, is_pattern = re.subn(r"%\d*d", "0", path.stem)
    pattern = _pattern(path.with_name(stem + path.suffix))
    return _grouped(path.parent.glob("*")).get(pattern, []) if is_pattern else []


def describe(path: Path, pictures: list[Path], span_s: Span) -> VideoInfo:
    first = next((rgb for rgb in map(read_picture, pictures) if rgb is not None), None)
    if first is None:
        raise UnreadableError(f"{path}: no picture could be decoded")
    width, height = check_size(str(path), (first.shape[1], first.shape[0]))
    return VideoInfo(
        path, width, height, Fraction(1), len(pictures), span_s=span_s, pictures=tuple(pictures)
    )


def decode_pictures(
    info: VideoInfo, fps: float | None, size_px: tuple[int, int], from_s: float
) -> Generator[Decoded, None, None]:
    """One of another size is stretched to the first one's."""
    damage = None
    for second in range(math.floor(from_s), len(info.pictures)):
        is_kept = not fps or math.floor(second * fps) != math.floor((second - 1) * fps)
        rgb = read_picture(info.pictures[second]) if is_kept else None
        if is_kept and rgb is None:
            damage = damage or f"{info.pictures[second].name} is not a whole picture"
        yield Decoded(second, None if rgb is None else resized(rgb, size_px), 0.0, damage)


def read_picture(path: Path) -> NDArray[np.uint8] | None:
    with suppress(OSError):
        return decode_picture(path.read_bytes())
    return None


def decode_picture(data: bytes) -> NDArray[np.uint8] | None:
    """Upright, as its EXIF says."""
    with suppress(cv2.error):
        rgb = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB)
        return None if rgb is None else np.asarray(rgb, np.uint8)
    return None


def _pattern(path: Path) -> Path:
    return path.with_name(_NUMBERS.sub("%d", path.stem) + path.suffix)


def _grouped(paths: Iterable[Path]) -> dict[Path, list[Path]]:
    groups = defaultdict(list)
    for path in paths:
        if path.suffix.lower() in PICTURE_SUFFIXES and _NUMBERS.search(path.stem):
            groups[_pattern(path)].append(path)
    return {
        pattern: sorted(own, key=lambda p: ([*map(int, re.findall(r"\d+", p.stem))], p.name))
        for pattern, own in groups.items()
    }
