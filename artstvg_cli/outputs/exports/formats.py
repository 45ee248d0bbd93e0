"""The names of the formats, apart from their writers, so that `--help` imports none of those."""

from typing import Literal

Format = Literal["csv", "summary", "mot", "cvat", "coco", "vtt", "otio", "edl", "clips"]
SUFFIXES: dict[Format, str] = {  # a suffix stands for the first format that has it
    "csv": ".csv", "summary": ".csv", "mot": ".txt", "cvat": ".zip", "vtt": ".vtt",
    "otio": ".otio", "edl": ".edl",
}  # fmt: skip
CUT = "otio", "edl", "clips"  # these take handles, and can merge
NEED_NO_VIDEO = "csv", "summary", "vtt"
ORDERED = "csv", "otio", "edl"  # these can list all cameras' hits in order of time of day
JOINED = "csv", "summary", "coco", "otio", "clips"  # these hold all results, and so each hit once
