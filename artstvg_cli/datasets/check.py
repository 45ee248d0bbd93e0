"""Checking that a sample's video is intact, and as long as its labels."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from artstvg_cli.core.progress import progress
from artstvg_cli.datasets.samples import Dataset, Sample, by_video
from artstvg_cli.errors import UnreadableError
from artstvg_cli.video import FrameReader, probe

_SLACK_S = 1.0  # labels run a few frames past the end of many clips


def require_whole(samples: Sequence[Sample], end_s: float, damage: str | None) -> None:
    """Refuse a video that was read up to `end_s`, if it is damaged or ends before its labels."""
    path = samples[0].video
    if damage:
        raise UnreadableError(f"{path}: the video is damaged ({damage})")
    due_s = max((min(e.end, s.span_s[1]) for s in samples for e in s.events), default=0)
    if end_s < due_s - _SLACK_S:
        raise UnreadableError(f"{path}: it ends at {end_s:.1f} s, and its labels at {due_s:.1f} s")


def find_unreadable(dataset: Dataset) -> dict[str, str]:
    """Decode every video to its end. Returns each unusable sample's id, and why."""

    def fault(samples: list[Sample]) -> dict[str, str]:
        try:
            reader = FrameReader(probe(samples[0].video), fps=1, max_side_px=32)
            for _ in reader.frames():
                pass
            require_whole(samples, reader.end_s, reader.damage)
        except UnreadableError as error:
            return {sample.id: str(error) for sample in samples}
        return {}

    groups, unreadable = by_video(dataset.samples).values(), dict(dataset.unreadable)
    with ThreadPoolExecutor(4) as pool:
        for faults in progress(pool.map(fault, groups), "Checking", "videos", total=len(groups)):
            unreadable |= faults
    return unreadable
