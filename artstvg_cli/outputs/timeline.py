"""The hits of several cameras in order of time of day, for cut lists and for one MP4."""

import logging
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from typing import TypeVar

from artstvg_cli.core.results import Result
from artstvg_cli.core.text import counted
from artstvg_cli.outputs.events import camera
from artstvg_cli.outputs.names import short_names

T = TypeVar("T")


def in_order_of_time(timed: Iterable[tuple[Result, float, T]]) -> list[T]:
    """Sort things by a time in their result's video. The videos with no time of day come last.

    Time zones count only if every video has one. Otherwise each camera's own clock is taken.
    """
    timed = [*timed]
    videos = {result.video for result, _, _ in timed}
    began = {x: datetime.fromisoformat(x.recorded_at) for x in videos if x.recorded_at}
    has_zones = all(at.tzinfo for at in began.values())
    began_s = {
        x: (at if has_zones else at.replace(tzinfo=UTC)).timestamp() for x, at in began.items()
    }

    def key(one: tuple[Result, float, T]) -> tuple[bool, float, str, int, float]:
        video, time_s = one[0].video, one[1]
        at_s = began_s[video] + time_s if video in began_s else 0.0
        return video not in began_s, at_s, video.path, video.track or 0, time_s

    return [thing for _, _, thing in sorted(timed, key=key)]


def warn_of_untimed(results: Collection[Result]) -> None:
    videos = {result.video for result in results if result.hits}
    if len(videos) > 1 and (untimed := sum(not video.recorded_at for video in videos)):
        logging.getLogger("artstvg").warning(
            "no time of day is known for %s, whose hits come last, by name and then by time",
            counted(untimed, "video"),
        )


def camera_names(results: Collection[Result]) -> dict[str, str]:
    """Return each `camera`'s name without the folders above the footage."""
    return short_names(map(camera, results))
