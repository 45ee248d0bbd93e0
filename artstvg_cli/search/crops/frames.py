"""Getting back the frames that the first pass has been through."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, pairwise, starmap
from operator import attrgetter
from typing import Protocol

import cv2
import numpy as np

from artstvg_cli.core.pace import frames_in
from artstvg_cli.search.crops.spool import Spool
from artstvg_cli.video import FileFootage, Frame, FrameReader, Recording

MAX_FRAME_SIDE_PX = 3840  # at which a file's frames are read again
# A shorter gap is quicker to decode than to seek over, since a seek goes back to a key frame.
_SEEK_FROM_S, _SEEK_FROM_FRAMES = 6.0, 100
_MAX_SPOOLED_BYTES = 2**30  # of a recording's frames; any others are decoded once more
BUFFER_S = 60.0  # of a stream's latest frames
_MAX_BUFFERED_FPS = 30.0  # `--fps all` asks for far more frames than a stream has
_JPEG_QUALITY = 92


class FrameSource(Protocol):
    can_seek: bool  # if not, each call of `at` decodes the video from its beginning

    def has(self, time_s: float) -> bool: ...

    def at(self, times_s: Collection[float]) -> Iterator[Frame]:
        """Yield, in order, the sampled frames at these times that can still be had."""

    def hold(self, times_s: Iterable[float]) -> None:
        """Keep the frames at these times until the search ends."""

    def expect(self, times_s: Iterable[float]) -> None:
        """Say that some of these frames will be asked for, by one stage or another."""

    # Only a source that cannot read the video again needs these two.

    def add(self, frame: Frame) -> None:
        """Take a frame as the first pass decodes it."""

    def forget_old(self) -> None:
        """Drop the frames that are neither recent nor held."""


def frame_source(recording: Recording, fps: float) -> FrameSource:
    if isinstance(recording.files[0], FileFootage):
        return FileFrames(recording, fps)
    return FrameBuffer(frames_in(BUFFER_S, min(fps, _MAX_BUFFERED_FPS)))


class FileFrames:
    """Decodes a recording's files again, at the times that are needed.

    It keeps the frames that later stages are expected to need, so that they share that one pass.
    """

    def __init__(self, recording: Recording, fps: float) -> None:
        self._infos = [file.info for file in recording.files if isinstance(file, FileFootage)]
        self._recording, self.fps = recording, fps
        self.can_seek = all(info.seeks_exactly for info in self._infos)
        self._expected: set[float] = set()  # and not yet kept
        self._spool, self._has_room = Spool(), True
        self._shapes: dict[float, tuple[int, ...]] = {}  # of the frames that are kept

    def has(self, time_s: float) -> bool:
        return True

    def add(self, frame: Frame) -> None:
        pass

    def hold(self, times_s: Iterable[float]) -> None:
        self.expect(times_s)

    def expect(self, times_s: Iterable[float]) -> None:
        if self._has_room:
            self._expected.update(x for x in times_s if x not in self._spool)

    def forget_old(self) -> None:
        pass

    def at(self, times_s: Collection[float]) -> Iterator[Frame]:
        kept_s = sorted(x for x in times_s if x in self._spool)
        by_file = defaultdict[int, list[float]](list)
        for time_s in sorted({*times_s} - {*kept_s}):
            by_file[self._recording.locate(time_s)[0]].append(time_s)
        decoded = chain.from_iterable(starmap(self._read, by_file.items()))
        yield from heapq.merge(map(self._kept, kept_s), decoded, key=attrgetter("time_s"))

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
        expected_s = () if info.seeks_exactly else self._expected
        read_on_s = max((x for x in expected_s if self._recording.locate(x)[0] == file), default=0)
        for run in runs:
            # Start one sample early, so that the same frames are sampled as in the first pass.
            seek_s, in_run = run[0] - start_s - 1 / self.fps, set(run)
            with closing(FrameReader(info, self.fps, MAX_FRAME_SIDE_PX, seek_s).frames()) as frames:
                for decoded in frames:
                    frame = Frame(round(start_s + round(decoded.time_s, 3), 3), decoded.rgb)
                    if frame.time_s in self._expected:
                        self._keep(frame)
                    if frame.time_s in in_run:
                        yield frame
                    if frame.time_s >= max(run[-1], read_on_s if self._has_room else 0):
                        break

    def _keep(self, frame: Frame) -> None:
        self._expected.discard(frame.time_s)
        self._has_room &= self._spool.size_bytes + frame.rgb.nbytes <= _MAX_SPOOLED_BYTES
        try:
            if self._has_room:
                self._spool.put(frame.time_s, frame.rgb.tobytes())
                self._shapes[frame.time_s] = frame.rgb.shape
        except OSError:  # the file itself still has it
            self._has_room = False
        if not self._has_room:
            self._expected.clear()

    def _kept(self, time_s: float) -> Frame:
        pixels = np.frombuffer(self._spool.get(time_s), np.uint8)
        return Frame(time_s, pixels.reshape(self._shapes[time_s]))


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

    def hold(self, times_s: Iterable[float]) -> None:
        for time_s in self._latest.keys() & set(times_s):
            if time_s not in self._held:
                self._held.put(time_s, self._latest[time_s])

    def expect(self, times_s: Iterable[float]) -> None:
        pass

    def forget_old(self) -> None:
        """Go by count, not by age, so that the frames from before an idle stretch outlast it."""
        self._latest = dict([*self._latest.items()][-self.latest_frames :])

    def at(self, times_s: Collection[float]) -> Iterator[Frame]:
        for time_s in filter(self.has, sorted(set(times_s))):
            jpeg = self._latest.get(time_s) or self._held.get(time_s)
            rgb = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)
            yield Frame(time_s, np.asarray(rgb, np.uint8))
