"""Getting back the frames that the first pass has been through."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain, pairwise, starmap
from operator import attrgetter
from typing import Protocol

import cv2
import numpy as np

from artstvg_cli.core.pace import frames_in
from artstvg_cli.search.crops.framing import WHOLE_PICTURE, Crop
from artstvg_cli.search.crops.spool import CropSpool, Spool
from artstvg_cli.video import FileFootage, Frame, FrameReader, Recording

MAX_FRAME_SIDE_PX = 3840  # at which a file's frames are read again
# A shorter gap is quicker to decode than to seek over, since a seek goes back to a key frame.
_SEEK_FROM_S, _SEEK_FROM_FRAMES = 6.0, 100
BUFFER_S = 60.0  # of a stream's latest frames
_MAX_BUFFERED_FPS = 30.0  # `--fps all` asks for far more frames than a stream has
_JPEG_QUALITY = 92
Crops = Callable[[], Iterable[Crop]]  # called only if their frames have to be decoded


class FrameSource(Protocol):
    can_seek: bool  # if not, each call of `at` decodes the video from its beginning

    def has(self, time_s: float) -> bool: ...

    def at(self, crops: Mapping[float, Collection[Crop]]) -> Iterator[Frame]:
        """Yield, in order, the sampled frames at these times that can still be had.

        Outside its crops, a frame may be black.
        """

    def hold(self, times_s: Iterable[float], crops: Crops) -> None:
        """Keep at least these crops of the frames at these times, until the search ends."""

    def expect(self, times_s: Iterable[float]) -> None:
        """Say that any part of these frames may be asked for, until the next `forget_old`."""

    def add(self, frame: Frame) -> None:
        """Take a frame as the first pass decodes it, if the video cannot be read again."""

    def forget_old(self) -> None:
        """Drop the frames that are neither recent nor held."""


def frame_source(recording: Recording, fps: float) -> FrameSource:
    if isinstance(recording.files[0], FileFootage):
        return FileFrames(recording, fps)
    return FrameBuffer(frames_in(BUFFER_S, min(fps, _MAX_BUFFERED_FPS)))


class FileFrames:
    """Decodes a recording's files again, at the times that are needed.

    It keeps what later stages are expected to need, so that they share that one pass.
    """

    def __init__(self, recording: Recording, fps: float) -> None:
        self._infos = [file.info for file in recording.files if isinstance(file, FileFootage)]
        self._recording, self.fps = recording, fps
        self.can_seek = all(info.seeks_exactly for info in self._infos)
        self._expected, self._held = CropSpool(), CropSpool()
        # What is to go into each of those spools, when its frame is next decoded.
        self._expected_s: set[float] = set()
        self._to_hold = defaultdict[float, list[Crops]](list)

    def has(self, time_s: float) -> bool:
        return True

    def add(self, frame: Frame) -> None:
        pass

    def hold(self, times_s: Iterable[float], crops: Crops) -> None:
        for time_s in times_s:
            self._to_hold[time_s].append(crops)

    def expect(self, times_s: Iterable[float]) -> None:
        self._expected_s.update(set(times_s) - self._expected.times_s)

    def forget_old(self) -> None:
        for time_s in filter(self._to_hold.get, self._expected.times_s):
            self._hold(self._expected.frame(time_s))
        self._expected, self._expected_s = CropSpool(), set()

    def at(self, crops: Mapping[float, Collection[Crop]]) -> Iterator[Frame]:
        kept, by_file = list[tuple[CropSpool, float]](), defaultdict[int, list[float]](list)
        for time_s in sorted(crops):
            if spools := [x for x in (self._held, self._expected) if x.covers(crops[time_s])]:
                kept.append((spools[0], time_s))
            else:
                by_file[self._recording.locate(time_s)[0]].append(time_s)
        decoded = chain.from_iterable(starmap(self._read, by_file.items()))
        yield from heapq.merge(starmap(CropSpool.frame, kept), decoded, key=attrgetter("time_s"))

    def _read(self, file: int, wanted_s: Sequence[float]) -> Iterator[Frame]:
        """All times are on the recording's clock."""
        info, start_s = self._infos[file], self._recording.starts_s[file]
        seek_from_s = max(_SEEK_FROM_S, _SEEK_FROM_FRAMES / float(info.rate))
        runs = list[list[float]]()
        for before_s, time_s in pairwise([-np.inf, *wanted_s]):
            if not runs or (time_s - before_s > seek_from_s and info.seeks_exactly):
                runs.append([])
            runs[-1].append(time_s)
        # Where each pass must start from the beginning, this one reads on for the others' sake.
        later_s = () if info.seeks_exactly else (*self._expected_s, *self._to_hold)
        read_on_s = max((x for x in later_s if self._recording.locate(x)[0] == file), default=0)
        for run in runs:
            # Start one sample early, so that the same frames are sampled as in the first pass.
            seek_s, in_run = run[0] - start_s - 1 / self.fps, set(run)
            with closing(FrameReader(info, self.fps, MAX_FRAME_SIDE_PX, seek_s).frames()) as frames:
                for decoded in frames:
                    frame = Frame(round(start_s + round(decoded.time_s, 3), 3), decoded.rgb)
                    self._keep(frame)
                    if frame.time_s in in_run:
                        yield frame
                    has_room = self._expected.has_room and self._held.has_room
                    if frame.time_s >= max(run[-1], read_on_s if has_room else 0):
                        break

    def _keep(self, frame: Frame) -> None:
        if frame.time_s in self._expected_s:
            self._expected_s.remove(frame.time_s)
            self._expected.put(frame, [Crop(frame.time_s, WHOLE_PICTURE)])
        self._hold(frame)

    def _hold(self, frame: Frame) -> None:
        every = (crop for crops in self._to_hold.pop(frame.time_s, ()) for crop in crops())
        if its := [crop for crop in every if crop.time_s == frame.time_s]:
            self._held.put(frame, its)


class FrameBuffer:
    """Keeps a stream's latest frames and those of its candidates, as it cannot be read again."""

    can_seek = True

    def __init__(self, latest_frames: int) -> None:
        self.latest_frames = latest_frames
        self._latest: dict[float, bytes] = {}  # JPEGs, by time
        self._held = Spool()

    def add(self, frame: Frame) -> None:
        bgr = cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2BGR)
        _, jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
        self._latest[round(frame.time_s, 3)] = jpeg.tobytes()

    def has(self, time_s: float) -> bool:
        return time_s in self._latest or time_s in self._held

    def hold(self, times_s: Iterable[float], crops: Crops) -> None:
        for time_s in self._latest.keys() & set(times_s):
            if time_s not in self._held:
                self._held.put(time_s, self._latest[time_s])

    def expect(self, times_s: Iterable[float]) -> None:
        pass

    def forget_old(self) -> None:
        """Go by count, not by age, so that the frames from before an idle stretch outlast it."""
        self._latest = dict([*self._latest.items()][-self.latest_frames :])

    def at(self, crops: Mapping[float, Collection[Crop]]) -> Iterator[Frame]:
        for time_s in filter(self.has, sorted(crops)):
            jpeg = self._latest.get(time_s) or self._held.get(time_s)
            rgb = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)
            yield Frame(time_s, np.asarray(rgb, np.uint8))
