"""Reading a file's frames."""

import math
import subprocess
from collections.abc import Generator, Iterable
from contextlib import AbstractContextManager, closing

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.errors import UnreadableError
from artstvg_cli.video.probe import VideoInfo, scaled_size
from artstvg_cli.video.process import file_url, open_input, running
from artstvg_cli.video.raw import ROUNDING_S, Frame, RawReader, rgb_output

_TO_SDR = (
    "zscale=t=linear:npl=203,format=gbrpf32le,zscale=p=bt709,"
    "tonemap=mobius:param=0.7:peak=5:desat=0,zscale=t=bt709"
)


class FrameReader(RawReader):
    """`fps` keeps the first frame of each 1/fps interval; None keeps every frame.

    `seek_s` is a hint: reading starts up to a second before it, or where the container cannot
    seek exactly, at the beginning. The later frames kept are the same either way. Only with
    `enlarge` does a small picture grow to `max_side_px`.
    """

    def __init__(
        self,
        info: VideoInfo,
        fps: float | None = None,
        max_side_px: int | None = None,
        seek_s: float = 0.0,
        enlarge: bool = False,
        hwaccel: str | None = None,
    ) -> None:
        super().__init__(file_url(info.path), str(info.path), info.span_s, 1 / float(info.rate))
        self.info, self.fps, self.hwaccel = info, fps, hwaccel
        own_px = max(info.width, info.height)
        side_px = max_side_px if max_side_px and (enlarge or max_side_px < own_px) else own_px
        self.width, self.height = scaled_size((info.width, info.height), side_px)
        start_s = max(0.0, info.span_s[0] - ROUNDING_S) if info.seeks_exactly else 0.0
        # Whole seconds are exact in any time base, so the sampling does not slip.
        self._shift_s = max(0, math.floor(seek_s - start_s)) if info.seeks_exactly else 0
        self._seek_s = start_s + self._shift_s

    def frames(self) -> Generator[Frame, None, None]:
        yield from super().frames()
        if self.end_s < min(self.info.promised_s, self.span_s[1]):
            self.damage = self.damage or "it ends sooner than its header says"

    def on_screen(
        self, times_s: Iterable[float]
    ) -> Generator[tuple[float, NDArray[np.uint8]], None, None]:
        """The picture that a player shows at each of some rising times."""
        slack_s = 0.45 / float(self.info.rate)  # timestamps need not fall on the caller's grid
        with closing(self.frames()) as frames:
            current = upcoming = next(frames, None)
            for time_s in times_s:
                while upcoming and upcoming.time_s <= time_s + slack_s:
                    current, upcoming = upcoming, next(frames, None)
                if not current or (not upcoming and time_s > self.end_s + 1):
                    raise UnreadableError(f"{self.name}: the video ends before {time_s:.1f} s")
                yield time_s, current.rgb

    def _begin(self, first_pts_s: float, shape: list[int]) -> float:
        return self._seek_s or self.info.first_frame_s - first_pts_s

    def _running(self) -> AbstractContextManager["subprocess.Popen[bytes]"]:
        limits = {"ss": self._seek_s, "t": self.span_s[1] + 0.5 - self._seek_s}
        options = {key: f"{s:.6f}" for key, s in limits.items() if 0 < s < math.inf}
        options |= {"hwaccel": self.hwaccel} if self.hwaccel else {}
        source = open_input(self.info.path, **options)[str(self.info.video_stream)]
        picture = [f"scale={self.width}:{self.height}", *[_TO_SDR] * self.info.is_hdr]
        return running(rgb_output(source, self.fps, self._shift_s, *picture))
