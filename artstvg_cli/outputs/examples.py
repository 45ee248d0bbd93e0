"""Reading what `--like` names: a picture, or a hit of an earlier search."""

import hashlib
import os
import re
from contextlib import closing
from pathlib import Path

from artstvg_cli.core.request import Example, ExampleImage
from artstvg_cli.core.results import Result
from artstvg_cli.errors import ArtstvgError, UsageError
from artstvg_cli.outputs.drawing import box_in
from artstvg_cli.outputs.excerpt import source_of
from artstvg_cli.video import FrameReader, VideoInfo
from artstvg_cli.video.info import fitted, scaled_size
from artstvg_cli.video.pictures import read_picture

_HIT = re.compile(r"(.*\.json)(?:#(.*))?", re.IGNORECASE | re.DOTALL)
# A hit gives this many frames, from around its middle, so that a long one costs no more.
_FRAMES, _FRAMES_WITHIN_S = 5, 20.0
_SIDE_PX, _MIN_SIDE_PX = 1280, 8


def read_example(given: str | os.PathLike[str], known: VideoInfo | None = None) -> Example:
    """`known` is a hit's video, as `source_of` takes it."""
    text = os.fspath(given)
    if hit := _HIT.fullmatch(text):
        images = _of_hit(Path(hit[1]), hit[2] or "", known)
    else:
        images = (_of_picture(Path(text)),)
    digest = hashlib.sha256(b"".join(v.rgb.tobytes() + repr(v.box).encode() for v in images))
    return Example(
        os.fsencode(Path(text).name).decode(errors="replace"), digest.hexdigest(), images
    )


def _of_picture(path: Path) -> ExampleImage:
    if not path.is_file():
        raise ArtstvgError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
    if (rgb := read_picture(path)) is None:
        raise ArtstvgError(f"{path}: not a whole JPEG, PNG, WebP, TIFF or BMP picture")
    size_px = rgb.shape[1], rgb.shape[0]
    if min(size_px) < _MIN_SIDE_PX:
        raise ArtstvgError(f"{path}: a picture needs at least {_MIN_SIDE_PX} px a side")
    small_px = scaled_size(size_px, min(max(size_px), _SIDE_PX))
    return ExampleImage(fitted(rgb, small_px), None)


def _of_hit(path: Path, number: str, known: VideoInfo | None) -> tuple[ExampleImage, ...]:
    if not number.isdecimal():
        raise UsageError(f"{path}: say which of its hits, as in '{path}#1'")
    result = Result.load(path)
    tubes = {str(hit.tube.number): hit.tube for hit in result.listed}
    if not (tube := tubes.get(number.lstrip("0"))) or not tube.boxes:
        raise ArtstvgError(f"{path}: there is no hit {number}; it has {len(tubes)}")
    info = source_of(result, None, known)
    near = sorted(tube.boxes, key=lambda timed: abs(timed.time - tube.middle))
    times_s = sorted(t.time for t in near if abs(t.time - near[0].time) <= _FRAMES_WITHIN_S / 2)
    # Not from the very ends, where it is often only half in the picture.
    picks = {times_s[int((n + 0.5) * len(times_s) / _FRAMES)] for n in range(_FRAMES)}
    reader = FrameReader(info, None, _SIDE_PX, min(picks) - 1)
    with closing(reader.on_screen(time_s + 1e-3 for time_s in sorted(picks))) as shown:
        return tuple(
            ExampleImage(rgb, tuple(box_in(rgb, tube, t, info.width) / (rgb.shape[1::-1] * 2)))
            for t, rgb in shown
        )
