"""A stream as footage: one connection or, for `--live`, as many as it takes."""

import logging
import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace

from artstvg_cli.core.urls import Url
from artstvg_cli.errors import UnreadableError
from artstvg_cli.video.body import STALLED
from artstvg_cli.video.footage import Footage, Frames, SideFor
from artstvg_cli.video.info import ReadOptions, Span, check_size, fitted, scaled_size
from artstvg_cli.video.lag import Lag
from artstvg_cli.video.raw import Frame
from artstvg_cli.video.stream import StreamReader

FIRST_WAIT_S, LONGEST_WAIT_S = 1.0, 30.0
GIVE_UP_S = 600.0  # long enough for a camera or a router to start again
_BEHIND = "this machine fell behind it and sampled less; the result's `thinned` says where"


class StreamFootage(Footage):
    def __init__(self, source: Url | str, span_s: Span, options: ReadOptions) -> None:
        super().__init__(source.public if isinstance(source, Url) else source, span_s, options)
        self._source, self.track = source, options.track
        self._is_recording = self._is_anamorphic = False

    def frames(self, fps: float, side_for: SideFor) -> Frames:
        lag = Lag()
        with closing(self._connections(self.sampling(fps))) as frames:
            for frame in lag.thinned(frames, self._cannot_wait):
                self._warn_of(lag)
                self.latest_s, self.is_behind = frame.time_s, lag.is_behind
                size_px = scaled_size(self.size_px, side_for(self.size_px))
                yield replace(frame, rgb=fitted(frame.rgb, size_px, self._is_anamorphic))
        self._warn_of(lag)
        self.coverage = replace(self.coverage, thinned_s=tuple(lag.thinned_s))
        if self.stop.is_set():
            self.coverage = self.stopped_at(self.latest_s, fps)

    def _cannot_wait(self) -> bool:
        return self.options.reconnects and not self._is_recording

    def _warn_of(self, lag: Lag) -> None:
        if lag.thinned_s and _BEHIND not in self.warnings:
            self.warnings.append(_BEHIND)

    def _connections(self, fps: float) -> Frames:
        """Reconnect after each drop. The wall clock says how long the camera was away."""
        zero_s = time.monotonic()
        may_resume = yield from self._connection(fps, 0.0)
        wait_s, dropped_s = FIRST_WAIT_S, time.monotonic()
        while may_resume and self.options.reconnects and time.monotonic() - dropped_s < GIVE_UP_S:
            logging.getLogger("artstvg").warning(
                "%s: the stream broke off; trying again in %g s", self.name, wait_s
            )
            if self.stop.wait(wait_s):
                break
            end_s = self.coverage.end_s
            if (start_s := max(time.monotonic() - zero_s, end_s)) >= self.span_s[1]:
                break
            may_resume = yield from self._connection(fps, start_s)
            wait_s = min(2 * wait_s, LONGEST_WAIT_S)
            if self.coverage.end_s > end_s:
                wait_s, dropped_s = FIRST_WAIT_S, time.monotonic()

    def _connection(self, fps: float, start_s: float) -> Generator[Frame, None, bool]:
        """Yield one connection's frames. Returns whether another could go on from here."""
        span_s = self.span_s[0] - start_s, self.span_s[1] - start_s
        reader, before = StreamReader(self._source, span_s, fps, self.options), self.coverage
        reader.stop, gaps_s, lost_s = self.stop, before.gaps_s, before.lost_s
        try:
            with closing(reader.frames()) as frames:
                for number, frame in enumerate(frames):
                    time_s = round(start_s + frame.time_s, 6)
                    if not any(self.size_px):
                        self.size_px = check_size(self.name, reader.size_px)
                        self._is_recording = reader.has_length
                        self._is_anamorphic = reader.is_anamorphic
                        self._warn_of_unsearched(reader.tracks, reader.has_times)
                    elif number == 0:
                        gaps_s += ((round(before.end_s, 3), round(time_s, 3)),)
                        lost_s += time_s - before.end_s
                    yield replace(frame, time_s=time_s)
        except UnreadableError:
            if not any(self.size_px):
                raise
            reader.damage, reader.may_resume = STALLED, isinstance(self._source, Url)
        if not reader.has_frames:
            if not (any(self.size_px) or self.stop.is_set()):
                reader.require_frames()
            return True
        warnings = [*before.warnings, *reader.warnings]
        if reader.is_end_in_doubt:
            warnings.append("the server marks no end, so a dropped connection would pass for one")
        self.coverage = replace(
            before,
            end_s=start_s + reader.end_s,
            lost_s=lost_s + reader.lost_s,
            damage=before.damage or reader.damage,
            warnings=tuple(dict.fromkeys(warnings)),
            gaps_s=gaps_s,
        )
        return reader.may_resume
