"""Formatting times, counts and users' text for people to read."""

import re


def clock(time_s: float, decimals: int = 1) -> str:
    """Format a time as hh:mm:ss.t."""
    minutes, ticks = divmod(round(time_s * 10**decimals), 60 * 10**decimals)
    return (
        f"{minutes // 60:02}:{minutes % 60:02}:{ticks / 10**decimals:0{3 + decimals}.{decimals}f}"
    )


def counted(number: int, noun: str) -> str:
    """Such as "1 hit" or "2 hits"."""
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def one_line(text: str) -> str:
    """Replace line breaks, control codes and broken characters with spaces."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", " ", text)


def with_track(name: str, track: int | None) -> str:
    """Name a video, and its video track if it has several."""
    return f"{name}, track {track}" if track else name
