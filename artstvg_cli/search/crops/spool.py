"""Frames in a temporary file with no name, so that memory stays flat and nothing is left."""

import errno
import os
import shutil
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property, reduce
from typing import IO

import numpy as np

from artstvg_cli.core.boxes import box_area, box_hull
from artstvg_cli.search.crops.framing import Crop
from artstvg_cli.video import Frame

_SHARE_OF_FREE_DISK = 1 / 8  # that one `CropSpool` may fill


class Spool:
    def __init__(self) -> None:
        self.size_bytes = 0
        self._places: dict[Hashable, tuple[int, int]] = {}  # where each is, and its size

    def __contains__(self, key: Hashable) -> bool:
        return key in self._places

    def put(self, key: Hashable, data: bytes) -> None:
        """After an OSError, all that was put before can still be had."""
        at = self._file.seek(self.size_bytes)
        if self._file.write(data) < len(data):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self._places[key], self.size_bytes = (at, len(data)), at + len(data)

    def get(self, key: Hashable) -> bytearray:
        at, size_bytes = self._places[key]
        self._file.seek(at)
        return bytearray(self._file.read(size_bytes))

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (it lasts as long as the spool)
        weakref.finalize(self, file.close)
        return file


class CropSpool:
    """Keeps parts of frames, pixel for pixel, for as long as the disk has room to spare."""

    def __init__(self) -> None:
        self.has_room, self._spool = True, Spool()
        self._crops = defaultdict[float, list[Crop]](list)  # by time
        self._shapes: dict[float, tuple[int, ...]] = {}  # of their whole frames

    def put(self, frame: Frame, crops: Sequence[Crop]) -> None:
        self._shapes[frame.time_s] = frame.rgb.shape
        try:
            for crop in _without_much_overlap(crops):
                pixels = crop.pixels(frame.rgb)
                self.has_room &= self._spool.size_bytes + pixels.nbytes <= self._room_bytes
                if self.has_room:
                    self._spool.put(crop, pixels.tobytes())
                    self._crops[frame.time_s].append(crop)
        except OSError:  # the video itself still has it
            self.has_room = False

    @property
    def times_s(self) -> set[float]:
        return set(self._crops)

    def covers(self, crops: Iterable[Crop]) -> bool:
        return all(any(map(crop.is_within, self._crops.get(crop.time_s, ()))) for crop in crops)

    def frame(self, time_s: float) -> Frame:
        """It is black outside the crops that were kept."""
        rgb = np.zeros(self._shapes[time_s], np.uint8)
        for crop in self._crops[time_s]:
            pixels = crop.pixels(rgb)
            pixels[:] = np.frombuffer(self._spool.get(crop), np.uint8).reshape(pixels.shape)
        return Frame(time_s, rgb)

    @cached_property
    def _room_bytes(self) -> float:
        return _SHARE_OF_FREE_DISK * shutil.disk_usage(tempfile.gettempdir()).free


def _without_much_overlap(crops: Sequence[Crop]) -> Iterable[Crop]:
    """Replace one frame's crops by the one around them all, if that is smaller."""
    regions = np.array([crop.region for crop in crops])  # [N, 4]
    hull = reduce(box_hull, regions)
    is_smaller = box_area(hull) <= box_area(regions).sum()
    return [crops[0]._replace(region=tuple(hull.tolist()))] if is_smaller else set(crops)
