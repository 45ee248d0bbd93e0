"""A hit's small picture."""

import cv2

from artstvg_cli.core.arrays import Picture
from artstvg_cli.core.request import Example
from artstvg_cli.core.results import Tube
from artstvg_cli.outputs.drawing import box_in

_SIZE_PX = 320, 240
_MIN_SHARE = 0.25  # of the picture's height, which is the closest that it zooms in
_MARGIN = 1.5  # its view is this many times as large as the box
_JPEG_QUALITY = 82
_FOUND_RGB, _OTHER_RGB = (255, 214, 10), (200, 200, 200)


def thumbnail(rgb: Picture, time_s: float, tube: Tube, width_px: int, is_found: bool) -> bytes:
    """Make a JPEG that zooms in on a small target, which could not be judged otherwise.

    `width_px` is that of the video in which the tube has its boxes.
    """
    view = rgb.copy()
    if tube.boxes and tube.is_seen_at(time_s):
        x1, y1, x2, y2 = box_in(rgb, tube, time_s, width_px)
        aspect = _SIZE_PX[0] / _SIZE_PX[1]
        height = max(_MIN_SHARE * len(rgb), _MARGIN * max(y2 - y1, (x2 - x1) / aspect))
        colour, line_px = _FOUND_RGB if is_found else _OTHER_RGB, max(1, round(height / 70))
        corners = (round(x1), round(y1)), (round(x2), round(y2))
        cv2.rectangle(view, *corners, (0, 0, 0), 2 * line_px)  # so that it shows on a white wall
        cv2.rectangle(view, *corners, colour, line_px)
        rows = _around((y1 + y2) / 2, height, rgb.shape[0])
        view = view[rows, _around((x1 + x2) / 2, height * aspect, rgb.shape[1])]
    return _small_jpeg(view)


def example_thumbnail(example: Example) -> bytes:
    """Show what a search by example looks for: the picture, or the subject of the hit."""
    rgb, box = example.images[len(example.images) // 2]
    if not box:
        return _small_jpeg(rgb)
    x1, y1, x2, y2 = (share * side for share, side in zip(box, rgb.shape[1::-1] * 2, strict=True))
    rows = _around((y1 + y2) / 2, y2 - y1, rgb.shape[0])
    return _small_jpeg(rgb[rows, _around((x1 + x2) / 2, x2 - x1, rgb.shape[1])])


def _small_jpeg(view: Picture) -> bytes:
    scale = min(_SIZE_PX[0] / view.shape[1], _SIZE_PX[1] / view.shape[0])
    size_px = [max(1, round(side * scale)) for side in view.shape[1::-1]]
    bgr = cv2.cvtColor(cv2.resize(view, size_px, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()


def _around(centre_px: float, length_px: float, limit_px: int) -> slice:
    length = max(1, min(round(length_px), limit_px))
    first = round(min(max(centre_px - length / 2, 0), limit_px - length))
    return slice(first, first + length)
