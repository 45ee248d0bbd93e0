"""Drawing boxes and captions on a frame. Text is drawn here, never passed to an ffmpeg filter."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.metadata import files
from typing import NamedTuple
from unicodedata import east_asian_width

import cv2
import numpy as np
from numpy.typing import NDArray

from artstvg_cli.core.results import Tube
from artstvg_cli.core.text import one_line

Colour = tuple[int, int, int]
_PALETTE: tuple[Colour, ...] = (
    (255, 214, 10), (64, 224, 255), (126, 255, 110),
    (255, 140, 220), (255, 165, 70), (190, 170, 255),
)  # fmt: skip
_SMALL_SHARE = 0.5  # of the picture's height
_CAPTION_LETTERS = 32  # a line's width, in heights of its text
_CAPTIONS_SHARE = 0.4  # of the picture's height, for all of them together
_MIN_TEXT_PX = 11
_LINE_HEIGHT = 1.2


class Mark(NamedTuple):
    query_number: int
    query: str
    score: str
    box: NDArray[np.float64]  # in pixels of the picture
    number: int | None = None
    step: str = ""  # the one that is under way


def box_in(rgb: NDArray[np.uint8], tube: Tube, time_s: float, width_px: int) -> NDArray[np.float64]:
    """Scale a tube's box from a video `width_px` wide to this picture, and keep it inside."""
    box = tube.boxes_at(time_s) * rgb.shape[1] / width_px
    return np.asarray(box.clip(0, rgb.shape[1::-1] * 2))


def annotate(rgb: NDArray[np.uint8], when: str, marks: Sequence[Mark]) -> NDArray[np.uint8]:
    """`when` is the line in the lower left corner."""
    picture = rgb.copy()
    height_px, width_px = picture.shape[:2]
    text_px = max(_MIN_TEXT_PX, round(min(height_px, width_px) / 26))
    boxes = [mark.box.round().astype(int).tolist() for mark in marks]
    # A caption may cover a corner of a large target, but no part of a small one.
    taken = [box for box in boxes if box[3] - box[1] < _SMALL_SHARE * height_px]
    lines, when_px = caption(when, "", text_px, (width_px, 0))
    _label(picture, lines, [0, height_px, 0, height_px], when_px, (255, 255, 255), taken)
    for mark, (x1, y1, x2, y2) in zip(marks, boxes, strict=True):
        cv2.rectangle(picture, (x1, y1), (x2, y2), _colour(mark), max(2, text_px // 7))
    for mark, box in zip(marks, boxes, strict=True):
        room_px = width_px, round(_CAPTIONS_SHARE * height_px / len(marks))
        name = f"#{mark.number} {mark.query}" if mark.number else mark.query
        lines, caption_px = caption(name, mark.score, text_px, room_px)
        if mark.step:
            lines = [*lines, caption(mark.step, "", caption_px, room_px)[0][0]]
        _label(picture, lines, box, caption_px, _colour(mark), taken)
    return picture


@lru_cache(maxsize=256)
def caption(name: str, score: str, text_px: int, room_px: tuple[int, int]) -> tuple[list[str], int]:
    """Return a caption's lines and their height. It wraps, then shrinks, and only then is cut."""
    name, (width_px, height_px) = " ".join(one_line(name).split()), room_px
    width_px = min(width_px - text_px, _CAPTION_LETTERS * text_px)
    for size_px in range(text_px, _MIN_TEXT_PX - 1, -1):
        lines = _wrapped(f"{name}  {score}", size_px, width_px)
        fitting = max(2, int(height_px / size_px / _LINE_HEIGHT))
        if len(lines) <= fitting:
            return lines, size_px
    ending = f"…  {score}"
    last = lines[fitting - 1][: -len(ending)] + ending
    return [*lines[: fitting - 1], last], _MIN_TEXT_PX


def _wrapped(text: str, text_px: int, width_px: int) -> list[str]:
    """Break between words, or within a word that is wider than a line."""
    lines, font = [""], _font(text)
    for word in re.findall(r"\S+ *", text):
        for part in [word] if _width_px(word, font, text_px) <= width_px else word:
            if lines[-1] and _width_px((lines[-1] + part).rstrip(), font, text_px) > width_px:
                lines.append("")
            lines[-1] += part
    return [line.strip() for line in lines]


def _width_px(text: str, font: cv2.FontFace, text_px: int) -> int:
    return cv2.getTextSize((0, 0), text, (0, 0), font, text_px)[2]


def _colour(mark: Mark) -> Colour:
    return _PALETTE[mark.query_number % len(_PALETTE)]


def _font(text: str) -> cv2.FontFace:
    """OpenCV's own font has Latin, Cyrillic, Hebrew and Arabic letters. Noto has Greek and CJK."""
    needs_noto = any(east_asian_width(c) in ("W", "F") or "Α" <= c <= "ω" for c in text)  # noqa: RUF001
    return _load_font(needs_noto)


@cache
def _load_font(is_noto: bool) -> cv2.FontFace:
    if not is_noto:
        return cv2.FontFace("sans")
    packaged = files("noto-cjk-sans-jp-regular") or ()
    return cv2.FontFace(next(str(file.locate()) for file in packaged if file.suffix == ".otf"))


def _label(
    picture: NDArray[np.uint8],
    lines: list[str],
    box: list[int],
    text_px: int,
    colour: Colour,
    taken: list[list[int]],
) -> None:
    """Draw a caption above `box`, or at the nearest height where it covers nothing `taken`."""
    pad, font, step = text_px // 3, _font("".join(lines)), round(_LINE_HEIGHT * text_px)
    width = max(_width_px(line, font, text_px) for line in lines) + 2 * pad
    height = text_px + (len(lines) - 1) * step + 2 * pad
    left, lowest = max(0, min(box[0], picture.shape[1] - width)), picture.shape[0] - height
    rows = [(y1, y2) for x1, y1, x2, y2 in taken if left < x2 and x1 < left + width]

    def cost(top: int) -> tuple[int, int]:
        covered = sum(max(0, min(y2, top + height) - max(y1, top)) for y1, y2 in rows)
        return covered, abs(top + height - box[1])

    tops = box[1] - height, *(top for y1, y2 in rows for top in (y1 - height - 1, y2 + 1))
    top = min((max(0, min(top, lowest)) for top in tops), key=cost)
    taken.append([left, top, left + width, top + height])
    cv2.rectangle(picture, (left, top), (left + width, top + height), colour, cv2.FILLED)
    for row, line in enumerate(lines):
        baseline = left + pad, top + pad + row * step + round(0.82 * text_px)
        cv2.putText(picture, line, baseline, (0, 0, 0), font, text_px)
