"""One pass over a source: its sampled frames with their true times, and how much could be read."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.errors import UnreadableError
from artstvg_cli.video import process
from artstvg_cli.video.clock import Clock, Decoded
from artstvg_cli.video.decoding import StalledError
from artstvg_cli.video.info import Span

ROUNDING_S = 1e-3  # Matroska keeps times to this


@dataclass(frozen=True)
class Frame:
    time_s: float  # as a player shows it
    rgb: NDArray[np.uint8]  # [H, W, 3]
    # The most sudden change since the last sample, from one frame to the very next, by ffmpeg's
    # scdet: a percentage of the range of levels. Motion, however fast, is seldom sudden.
    scene_score: float = 0.0


class RawReader(ABC):
    """After the pass, the attributes say how it went."""

    def __init__(self, name: str, span_s: Span, clock: Clock) -> None:
        self.name, self.span_s, self.clock = name, span_s, clock
        self.end_s = 0.0  # when the last frame decoded so far leaves the screen
        self.damage: str | None = None  # the first complaint about the data
        self.lost_s = 0.0  # the gaps that damage left before `end_s`
        self.stop = threading.Event()  # set it to end the pass as if the source had ended
        self.has_frames = False

    @abstractmethod
    def _decoded(self) -> Generator[Decoded, None, None]:
        """Yield every frame with the source's timestamp. Damage after the last goes in `damage`."""

    def frames(self) -> Generator[Frame, None, None]:
        """Closing the generator stops the source."""
        (start_s, end_s), scene_score = self.span_s, 0.0
        try:
            with closing(self._decoded()) as decoded:
                for number, one in enumerate(self.clock.corrected(decoded)):
                    if one.time_s < end_s:
                        self.damage = self.damage or one.damage
                    gap_s = min(one.time_s, end_s) - max(self.end_s, start_s)
                    if self.damage and number and gap_s > self.clock.frame_s / 2:
                        self.lost_s += gap_s
                    self.end_s = min(one.time_s + self.clock.frame_s, end_s)
                    if one.time_s + ROUNDING_S >= end_s:
                        break
                    scene_score = max(scene_score, one.scene_score)
                    if one.rgb is not None:
                        if start_s <= one.time_s + ROUNDING_S:
                            self.has_frames = True
                            yield Frame(one.time_s, one.rgb, scene_score)
                        scene_score = 0.0
        except StalledError:
            raise UnreadableError(
                f"{self.name}: it gave no frame for {process.STALL_TIMEOUT_S:.0f} s"
            ) from None
        if self.clock.jumps_back and not self.clock.runs_on:
            self.damage = self.damage or "its clock jumps back"

    @property
    def warnings(self) -> tuple[str, ...]:
        if not (self.clock.jumps_back and self.clock.runs_on):
            return ()
        often = f"{self.clock.jumps_back} times, first " if self.clock.jumps_back > 1 else ""
        where = f"{often}at {self.clock.first_jump_s:.1f} s"
        return (f"its clock jumps back {where}; later times run on from there",)

    def require_frames(self) -> None:
        """Call this after the pass, so that a search of no frames does not end in "not found"."""
        if self.has_frames:
            return
        start_s, end_s = self.span_s
        reason = f"the video ends before {start_s:g} s"
        if self.end_s > start_s:
            reason = f"none is sampled from {start_s:g} to {min(end_s, self.end_s):g} s"
        raise UnreadableError(f"{self.name}: no picture could be decoded ({self.damage or reason})")
