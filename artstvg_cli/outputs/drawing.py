"""Drawing boxes and captions on a frame. Text is drawn here, never passed to an ffmpeg filter."""

import textwrap
from collections.abc import Sequence
from functools import cache
from importlib.metadata import files
from typing import NamedTuple
from unicodedata import east_asian_width

import cv2
import numpy as np
from numpy.typing import NDArray

from artstvg_cli.outputs.clock import clock
from artstvg_cli.outputs.names import one_line
from artstvg_cli.results import Tube

Colour = tuple[int, int, int]
_PALETTE: tuple[Colour, ...] = (
    (255, 214, 10), (64, 224, 255), (126, 255, 110),
    (255, 140, 220), (255, 165, 70), (190, 170, 255),
)  # fmt: skip
_SMALL_SHARE = 0.5  # of the picture's height


class Mark(NamedTuple):
    query_number: int
    query: str
    score: float
    box: NDArray[np.float64]  # in pixels of the picture
    number: int | None = None


def box_in(rgb: NDArray[np.uint8], tube: Tube, time_s: float, width_px: int) -> NDArray[np.float64]:
    """A tube's box in this copy of a video that is `width_px` wide, and within its edges."""
    box = tube.boxes_at(time_s) * rgb.shape[1] / width_px
    return np.asarray(box.clip(0, rgb.shape[1::-1] * 2))


def annotate(rgb: NDArray[np.uint8], time_s: float, marks: Sequence[Mark]) -> NDArray[np.uint8]:
    picture = rgb.copy()
    height_px, width_px = picture.shape[:2]
    text_px = max(11, round(min(height_px, width_px) / 26))
    boxes = [mark.box.round().astype(int).tolist() for mark in marks]
    # A plate may lie over a corner of a large target, but over none of a small one.
    taken = [box for box in boxes if box[3] - box[1] < _SMALL_SHARE * height_px]
    _label(picture, clock(time_s), [0, height_px, 0, height_px], text_px, (255, 255, 255), taken)
    for mark, (x1, y1, x2, y2) in zip(marks, boxes, strict=True):
        cv2.rectangle(picture, (x1, y1), (x2, y2), _colour(mark), max(2, text_px // 7))
    for mark, box in zip(marks, boxes, strict=True):
        columns = max(8, min(60, round(width_px / text_px * 1.7) - 10))
        if any(east_asian_width(c) == "W" for c in mark.query):
            columns = columns // 2 + 1
        query = textwrap.wrap(one_line(mark.query), columns - 1) or [""]
        text = f"{query[0]}{'…' * (len(query) > 1)}  {mark.score:.2f}"
        text = f"#{mark.number} " * bool(mark.number) + text
        _label(picture, text, box, text_px, _colour(mark), taken)
    return picture


def _colour(mark: Mark) -> Colour:
    return _PALETTE[mark.query_number % len(_PALETTE)]


def _font(text: str) -> cv2.FontFace:
    """OpenCV's own has Latin, Cyrillic, Hebrew and Arabic letters."""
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
    text: str,
    box: list[int],
    text_px: int,
    colour: Colour,
    taken: list[list[int]],
) -> None:
    """Black text on a plate above `box`, or at the nearest height that covers nothing `taken`."""
    pad = text_px // 3
    width = cv2.getTextSize((0, 0), text, (0, 0), _font(text), text_px)[2] + 2 * pad
    height = text_px + 2 * pad
    left, lowest = max(0, min(box[0], picture.shape[1] - width)), picture.shape[0] - height
    rows = [(y1, y2) for x1, y1, x2, y2 in taken if left < x2 and x1 < left + width]

    def cost(top: int) -> tuple[int, int]:
        covered = sum(max(0, min(y2, top + height) - max(y1, top)) for y1, y2 in rows)
        return covered, abs(top + height - box[1])

    tops = box[1] - height, *(top for y1, y2 in rows for top in (y1 - height - 1, y2 + 1))
    top = min((max(0, min(top, lowest)) for top in tops), key=cost)
    taken.append([left, top, left + width, top + height])
    cv2.rectangle(picture, (left, top), (left + width, top + height), colour, cv2.FILLED)
    baseline = left + pad, top + pad + round(0.82 * text_px)
    cv2.putText(picture, text, baseline, (0, 0, 0), _font(text), text_px)
