"""An MJPEG camera. Its pictures have no timestamps, so each is timed as it arrives."""

import math
import queue
import re
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress

from artstvg_cli.video.body import DROPPED, Body
from artstvg_cli.video.clock import Decoded
from artstvg_cli.video.pictures import decode_picture

_FIRST_BOUNDARY = re.compile(rb"\s*--([^\r\n]+)\r?\n")
_JPEG_TYPE = re.compile(rb"image/jpe?g", re.IGNORECASE)
_JPEG_START = b"\xff\xd8"
_BACKLOG_BYTES = 256 << 20  # a search that is further behind than this loses pictures


def is_mjpeg(body: Body) -> bool:
    has_jpeg = _JPEG_TYPE.search(body.head) or _JPEG_START in body.head
    return bool(body.is_endless and _boundary(body) and has_jpeg)


def _boundary(body: Body) -> bytes:
    """Return the boundary that the body begins with, or else the stated one, without its dashes.

    Some cameras state another boundary than they use, and some send a picture before the first.
    """
    used = _FIRST_BOUNDARY.match(body.head)
    boundary = (used[1] if used else (body.boundary or "").encode()).strip()
    return boundary.lstrip(b"-") or boundary


def decode_mjpeg(body: Body, fps: float, stop: threading.Event) -> Generator[Decoded, None, None]:
    """A thread receives the pictures, so that a slow search cannot stretch their times."""
    waiting: queue.Queue[tuple[float, bytes | None] | None] = queue.Queue()
    is_over, taken_bytes, damage = threading.Event(), 0, None

    def receive() -> None:
        first_s, last_slot, put_bytes = None, None, 0
        for arrival_s, jpeg in _parts(body, is_over):
            first_s = first_s or arrival_s
            slot = math.floor((arrival_s - first_s) * fps)
            kept = b"" if slot == last_slot else jpeg
            has_room = put_bytes + len(kept) - taken_bytes <= _BACKLOG_BYTES
            put_bytes, last_slot = put_bytes + (len(kept) if has_room else 0), slot
            waiting.put((arrival_s - first_s, kept if has_room else None))
        waiting.put(None)

    threading.Thread(target=receive, daemon=True).start()
    try:
        while not stop.is_set():
            with suppress(queue.Empty):
                if not (part := waiting.get(timeout=0.1)):
                    return
                time_s, jpeg = part
                taken_bytes += len(jpeg or b"")
                rgb = decode_picture(jpeg, "a picture of the stream") if jpeg else None
                if jpeg is None:
                    damage = damage or "the search fell behind the camera"
                elif jpeg and rgb is None:
                    damage = damage or "a picture is corrupt"
                yield Decoded(time_s, rgb, 0.0, damage)
    finally:
        is_over.set()


def _parts(body: Body, is_over: threading.Event) -> Iterator[tuple[float, bytes]]:
    """Yield when each JPEG began to arrive, and its bytes."""
    # Two dashes should come before it, but some cameras put it at the start of a line without.
    boundary, data, begun_s = re.compile(rb"(?:--|\n)" + re.escape(_boundary(body))), b"", None
    with closing(body.chunks()) as chunks:
        for chunk in chunks:
            now_s = time.monotonic()
            *parts, data = boundary.split(data + chunk)
            for part in parts:
                if _JPEG_START in part:
                    yield begun_s or now_s, part[part.index(_JPEG_START) :]
                begun_s = None
            begun_s = begun_s or (now_s if _JPEG_START in data else None)
            if is_over.is_set() or data.startswith(b"--"):  # the closing boundary
                return
            if len(data) > _BACKLOG_BYTES:
                body.fault = "a picture has no end"
                return
    if begun_s and data.rstrip().endswith(b"\xff\xd9"):
        yield begun_s, data[data.index(_JPEG_START) :]
    body.fault = body.fault or (None if body.marks_its_end else DROPPED)
