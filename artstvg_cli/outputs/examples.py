"""Reading what `--like` and `--like-action` name: a picture, a clip, or an earlier hit."""

import hashlib
import math
import os
import re
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from artstvg_cli.core.files import sha256
from artstvg_cli.core.request import ActionExample, Example, ExampleImage, span_between
from artstvg_cli.core.results import Result, Tube
from artstvg_cli.errors import ArtstvgError, UsageError
from artstvg_cli.outputs.drawing import box_in
from artstvg_cli.outputs.excerpt import source_of
from artstvg_cli.video import WHOLE, FrameReader, VideoInfo, probe
from artstvg_cli.video.info import fitted, scaled_size
from artstvg_cli.video.pictures import read_picture

_HIT = re.compile(r"(.*\.json)(?:#(.*))?", re.IGNORECASE | re.DOTALL)
# A hit gives this many frames, from around its middle, so that a long one costs no more.
_FRAMES, _FRAMES_WITHIN_S = 5, 20.0
_SIDE_PX, _MIN_SIDE_PX = 1280, 8
_STRETCH = re.compile(r"(.*)#t=([\d:.]+),([\d:.]+)", re.DOTALL)  # as a URL's media fragment
_MIN_ACTION_S, MAX_ACTION_S = 0.5, 60.0


def read_example(given: str | os.PathLike[str], known: VideoInfo | None = None) -> Example:
    """`known` is a hit's video, as `source_of` takes it."""
    text = os.fspath(given)
    images = _of_hit(text, known) if _HIT.fullmatch(text) else (_of_picture(Path(text)),)
    digest = hashlib.sha256(b"".join(v.rgb.tobytes() + repr(v.box).encode() for v in images))
    return Example(_name_of(text), digest.hexdigest(), images)


def read_action(given: str | os.PathLike[str], known: VideoInfo | None = None) -> ActionExample:
    """Either a clip or a hit may be followed by a stretch of it, as in "#t=12,15"."""
    whole = source = os.fspath(given)
    span_s, tube = None, None
    if not os.path.lexists(whole) and (stretch := _STRETCH.fullmatch(whole)):
        source, span_s = stretch[1], span_between(stretch[2], stretch[3])
    if _HIT.fullmatch(source):
        result, tube = saved_hit(source)
        info, span_s = source_of(result, None, known), span_s or (tube.start, tube.end)
        checksum = result.video.sha256 or sha256(*info.files)
    else:
        info = probe(Path(source))
        checksum = sha256(*info.files)
    start_s, end_s = span_s or WHOLE
    length_s = min(end_s, info.header_duration_s or _length_s(info, end_s)) - start_s
    if not _MIN_ACTION_S <= length_s <= MAX_ACTION_S:
        raise ArtstvgError(
            f"{whole}: a movement lasts from {_MIN_ACTION_S:g} to {MAX_ACTION_S:g} s, "
            f"not {max(0, length_s):.1f}; name a stretch of a video, as in '{source}#t=12,15'"
        )
    digest = hashlib.sha256(ascii((checksum, info.track, span_s, tube and tube.boxes)).encode())
    return ActionExample(
        _name_of(whole), digest.hexdigest(), info.path, info.track, (start_s, end_s), tube
    )


def _length_s(info: VideoInfo, end_s: float) -> float:
    """Measure a video that does not state its length, as far as that matters."""
    if end_s < math.inf:
        return end_s
    reader = FrameReader(replace(info, span_s=(0, 2 * MAX_ACTION_S)), 1, 16)
    _ = [*reader.frames()]
    return reader.end_s


def _name_of(given: str) -> str:
    return os.fsencode(Path(given).name).decode(errors="replace")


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


def saved_hit(given: str) -> tuple[Result, Tube]:
    """It is named as in "door.json#2"."""
    hit = _HIT.fullmatch(given)
    path, number = (Path(hit[1]), hit[2] or "") if hit else (Path(given), "")
    if not number.isdecimal():
        raise UsageError(f"{path}: say which of its hits, as in '{path}#1'")
    result = Result.load(path)
    tubes = {str(hit.tube.number): hit.tube for hit in result.numbered}
    if not (tube := tubes.get(number.lstrip("0"))):
        raise ArtstvgError(f"{path}: there is no hit {number}; it has {len(result.listed)}")
    return result, tube


def _of_hit(given: str, known: VideoInfo | None) -> tuple[ExampleImage, ...]:
    result, tube = saved_hit(given)
    if not tube.boxes:
        raise ArtstvgError(f"{given}: this hit has no box")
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
