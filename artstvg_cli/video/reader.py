"""Reading a file's frames."""

import math
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.errors import UnreadableError
from artstvg_cli.video.clock import Clock, Decoded
from artstvg_cli.video.decoding import Decoding, rgb_output, scale_within
from artstvg_cli.video.info import Hdr, VideoInfo, fitted, scaled_size
from artstvg_cli.video.pictures import decode_pictures
from artstvg_cli.video.process import OWN_CLOCK, open_input, running
from artstvg_cli.video.raw import ROUNDING_S, Frame, RawReader

_RATE_PLACES, _RATE_FRAMES = 4, 13
_TO_SDR = (
    "zscale=t=linear:npl=203,format=gbrpf32le,zscale=p=bt709,"
    "tonemap=mobius:param=0.7:peak=5:desat=0,zscale=t=bt709"
)


class FrameReader(RawReader):
    """`fps` keeps the first frame of each 1/fps interval; None keeps every frame.

    `seek_s` is a hint: reading starts up to a second before it, or where the container cannot
    seek exactly, at the beginning. The later frames kept are the same either way. Only with
    `enlarge` does a small picture grow to `max_side_px`.

    It decodes on the CPU even where there is a GPU. ffmpeg does not ask NVDEC whether a picture was
    damaged, so a damaged file would pass as whole.
    """

    def __init__(
        self,
        info: VideoInfo,
        fps: float | None = None,
        max_side_px: int | None = None,
        seek_s: float = 0.0,
        enlarge: bool = False,
    ) -> None:
        clock = Clock(1 / float(info.rate), runs_on=not info.seeks_exactly)
        super().__init__(str(info.path), info.span_s, clock)
        self.info, self.fps = info, fps
        native_px = max(info.width, info.height)
        side_px = max_side_px if max_side_px and (enlarge or max_side_px < native_px) else native_px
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
        """Yield the picture that a player shows at each of some rising times."""
        slack_s = 0.45 / float(self.info.rate)  # timestamps need not fall on the caller's grid
        with closing(self.frames()) as frames:
            current = upcoming = next(frames, None)
            for time_s in times_s:
                while upcoming and upcoming.time_s <= time_s + slack_s:
                    current, upcoming = upcoming, next(frames, None)
                if not current or (not upcoming and time_s > self.end_s + 1):
                    raise UnreadableError(f"{self.name}: the video ends before {time_s:.1f} s")
                yield time_s, current.rgb

    def _decoded(self) -> Generator[Decoded, None, None]:
        size_px = self.width, self.height
        if self.info.pictures:
            yield from decode_pictures(self.info, self.fps, size_px, self._seek_s)
            return
        decoding, offset_s = Decoding(self.stop), self._seek_s or None
        with (
            running(self._graph(), is_coloured=True) as ffmpeg,
            closing(decoding.frames(ffmpeg)) as decoded,
        ):
            for one in decoded:
                if one.rgb is not None:
                    self.info.require_same_footage()
                offset_s = self.info.first_frame_s - one.time_s if offset_s is None else offset_s
                if one.rgb is not None and one.rgb.shape[1::-1] != size_px:
                    one = one._replace(rgb=fitted(one.rgb, size_px, self.info.is_anamorphic))
                yield one._replace(time_s=one.time_s + offset_s)
        self.info.require_same_footage()
        self.damage = self.damage or decoding.damage

    def _graph(self) -> Any:
        options: dict[str, Any] = dict(OWN_CLOCK)
        if self.info.seeks_exactly:
            options = {"ss": f"{self._seek_s:.6f}"} if self._seek_s else {}
        if not self.info.has_times:  # the multipart reader takes a file's last boundary for damage
            options["f"] = "mjpeg"
        source = open_input(self.info.path, **options)[str(self.info.video_stream)]
        # Half a pixel more, so that the rounding of one side does not shorten the other.
        scale = scale_within(self.width + 0.499, self.height + 0.499, enlarge=True)
        picture = _tone_mapped(scale, self.info.hdr) if self.info.hdr else [scale]
        return rgb_output(source, self.fps, self._shift_s, *picture)


def _tone_mapped(scale: str, hdr: Hdr) -> list[str]:
    """zscale refuses a picture with a missing colour tag, or an odd side in subsampled colour."""
    filters = [scale, "format=yuv444p10le", _TO_SDR]
    if not hdr.has_matrix:
        filters.insert(0, "setparams=colorspace=bt2020nc")
    if not hdr.has_primaries:
        filters.insert(0, "setparams=color_primaries=bt2020")
    return filters


def at_real_rate(info: VideoInfo, times_s: Sequence[float]) -> VideoInfo:
    """Replace the stated rate with the one measured at these times, if that is clearly higher.

    A stated rate may be a mean, which pauses drag down.
    """
    if not info.seeks_exactly or info.pictures:  # those state the rate of their first frames
        return info
    rate = float(info.rate)
    for time_s in times_s[:_RATE_PLACES]:
        reader = FrameReader(replace(info, span_s=(max(0, time_s), math.inf)), None, 16)
        with closing(reader.frames()) as frames:
            steps_s = np.diff([frame.time_s for frame in islice(frames, _RATE_FRAMES)])
        if len(steps_s):  # their mean is finer than a container's milliseconds
            usual_s = np.quantile(steps_s, 0.5, method="lower")
            rate = max(rate, 1 / steps_s[abs(steps_s / usual_s - 1) < 0.25].mean())
    if rate < 1.03 * info.rate:
        return info
    return replace(info, rate=Fraction(rate).limit_denominator(2 if rate > 2 else 100))
