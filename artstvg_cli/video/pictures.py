"""Numbered pictures as a video, one a second. Its path is their pattern, such as `img_%d.jpg`."""

import io
import math
import re
import threading
import warnings
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import IO

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import (
    BmpImagePlugin,
    Image,
    JpegImagePlugin,
    PngImagePlugin,
    TiffImagePlugin,
    WebPImagePlugin,
)

from artstvg_cli.errors import UnreadableError, is_out_of_memory
from artstvg_cli.video.clock import Decoded
from artstvg_cli.video.info import Span, VideoInfo, check_size, fitted, snapshots_of

PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"}
_LIMIT_LOCK = threading.Lock()
# Each reads only a header.
_HEADER_READERS = (
    JpegImagePlugin.JpegImageFile,
    PngImagePlugin.PngImageFile,
    BmpImagePlugin.BmpImageFile,
    TiffImagePlugin.TiffImageFile,
    WebPImagePlugin.WebPImageFile,
)
_MIN_PICTURES = 3  # fewer are more likely a folder's thumbnails
# Every number in a name counts, as in 2026-01-31_23-59-58.jpg.
_NUMBERS = re.compile(r"\d(?:[\d_.T -]*\d)?")


def sequences(paths: Iterable[Path]) -> dict[Path, list[Path]]:
    """Group the pictures that make sequences by their pattern."""
    return {
        pattern: group for pattern, group in _grouped(paths).items() if len(group) >= _MIN_PICTURES
    }


def pictures_at(path: Path) -> list[Path]:
    """Return the pictures that a pattern stands for, or the one that `path` is, or else none."""
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        return []
    if path.is_file():
        return [] if read_picture(path) is None else [path]  # a video may have any name
    stem, is_pattern = re.subn(r"%\d*d", "0", path.stem)
    pattern = _pattern(path.with_name(stem + path.suffix))
    return _grouped(path.parent.glob("*")).get(pattern, []) if is_pattern else []


def describe(path: Path, pictures: list[Path], span_s: Span) -> VideoInfo:
    snapshots = snapshots_of(pictures)
    first = next((rgb for rgb in map(read_picture, pictures) if rgb is not None), None)
    if first is None:
        raise UnreadableError(f"{path}: no picture could be decoded")
    width, height = check_size(str(path), (first.shape[1], first.shape[0]))
    return VideoInfo(
        path,
        width,
        height,
        Fraction(1),
        len(pictures),
        span_s=span_s,
        pictures=tuple(pictures),
        snapshots=snapshots,
    )


def decode_pictures(
    info: VideoInfo, fps: float | None, size_px: tuple[int, int], from_s: float
) -> Generator[Decoded, None, None]:
    damage = None
    for second in range(math.floor(from_s), len(info.pictures)):
        is_kept = not fps or math.floor(second * fps) != math.floor((second - 1) * fps)
        rgb = read_picture(info.pictures[second]) if is_kept else None
        info.require_same_footage(slice(second, second + 1))
        if is_kept and rgb is None:
            damage = damage or f"{info.pictures[second].name} is not a whole picture"
        yield Decoded(second, None if rgb is None else fitted(rgb, size_px), 0.0, damage)


def read_picture(path: Path) -> NDArray[np.uint8] | None:
    """Read a picture, turned upright as its EXIF says. Returns None unless it is whole."""
    with suppress(OSError), path.open("rb") as file:
        return _decode(file, str(path))
    return None


def decode_picture(data: bytes, name: str) -> NDArray[np.uint8] | None:
    return _decode(io.BytesIO(data), name)


def _decode(file: IO[bytes], name: str) -> NDArray[np.uint8] | None:
    """A small file can hold a vast picture, so its size is checked before it is decoded."""
    if not (size_px := _stated_size(file)):
        return None
    check_size(name, size_px)
    file.seek(0)
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    try:
        rgb = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_COLOR_RGB)
    except cv2.error as error:
        if is_out_of_memory(error):
            raise
        return None
    return None if rgb is None else np.asarray(rgb, np.uint8)


def _stated_size(file: IO[bytes]) -> tuple[int, int] | None:
    for reader in _HEADER_READERS:
        file.seek(0)
        with suppress(SyntaxError, OSError, ValueError), _without_pillows_limit():
            return reader(file).size
    return None


@contextmanager
def _without_pillows_limit() -> Iterator[None]:
    """It would refuse the 200 megapixels of some phones. `check_size` has our own limit."""
    with _LIMIT_LOCK, warnings.catch_warnings(action="ignore"):
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _pattern(path: Path) -> Path:
    return path.with_name(_NUMBERS.sub("%d", path.stem) + path.suffix)


def _grouped(paths: Iterable[Path]) -> dict[Path, list[Path]]:
    groups = defaultdict(list)
    for path in paths:
        if path.suffix.lower() in PICTURE_SUFFIXES and _NUMBERS.search(path.stem):
            groups[_pattern(path)].append(path)
    return {
        pattern: sorted(group, key=lambda p: ([*map(int, re.findall(r"\d+", p.stem))], p.name))
        for pattern, group in groups.items()
    }
