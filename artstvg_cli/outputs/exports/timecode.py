"""SMPTE timecode, which exists for only a few frame rates."""

import re
from dataclasses import dataclass
from fractions import Fraction

from artstvg_cli.video import VideoInfo

_WHOLE = tuple(map(Fraction, (25, 30, 24, 50, 60)))
_RATES = *_WHOLE, *(Fraction(1000 * base, 1001) for base in (30, 24, 60))
_DAY_S = 24 * 3600


@dataclass(frozen=True)
class Timebase:
    rate: Fraction
    drops: bool = False  # drop-frame skips some numbers in nine minutes of ten, to follow the clock

    @classmethod
    def of(cls, info: VideoInfo) -> "Timebase":
        """Choose the source's rate if timecode has it, else a multiple or a divisor, else 30."""
        ratios = {rate: max(rate / info.rate, info.rate / rate) for rate in _RATES}
        fitting = [r for r, x in ratios.items() if abs(x / round(x) - 1) < 2e-4]
        rate = min(fitting, key=lambda r: (r < info.rate, round(ratios[r])), default=Fraction(30))
        return cls(rate, is_dropped(info.timecode, rate))

    def frame(self, timecode: str) -> int:
        hours, minutes, seconds, frames = map(int, re.split("[:;]", timecode))
        minutes += 60 * hours
        skipped = self._skipped * (minutes - minutes // 10)
        return (60 * minutes + seconds) * round(self.rate) + frames - skipped

    def label(self, frame: int) -> str:
        base, skipped = round(self.rate), self._skipped
        tens, within = divmod(frame, 600 * base - 9 * skipped)
        frame += skipped * (9 * tens + max(0, within - skipped) // (60 * base - skipped))
        seconds, frames = divmod(frame % (_DAY_S * base), base)
        clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return f"{clock}{';' if self.drops else ':'}{frames:02}"

    @property
    def _skipped(self) -> int:
        return round(self.rate) // 15 if self.drops else 0


def is_dropped(timecode: str | None, rate: Fraction) -> bool:
    return ";" in (timecode or "") and rate.denominator == 1001 and round(rate) % 30 == 0


def first_frame(info: VideoInfo, rate: Fraction) -> int:
    """Return the number that editors give the first frame: its timecode, counted at `rate`."""
    if not info.timecode:
        return 0
    source = Timebase(max(info.rate, Fraction(1)), is_dropped(info.timecode, info.rate))
    return round(source.frame(info.timecode) * Fraction(round(rate), round(source.rate)))
