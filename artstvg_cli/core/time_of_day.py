"""The time of day at which a recording began. A file's date on disk is never used."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import PurePath
from typing import NamedTuple

from artstvg_cli.errors import UsageError

_IN_NAME = re.compile(
    r"(?<!\d)(19[89]\d|20\d\d)[-_.]?(\d\d)[-_.]?(\d\d)"
    r"(?:[ _]at[ _]|[-_ T.]{0,3})(\d\d|(?<=\D)\d(?=\D))[-_.:h]?(\d\d)[-_.:m]?(\d\d)"
    r"(?:\.?(\d{3}))?(?!\d)s?(?:[\s_]?([AaPp])[Mm](?![a-z]))?(Z(?![a-z]))?"
)
_DATE = re.compile(r"(?<!\d)20\d\d[-_.]?[01]\d[-_.]?[0-3]\d(?!\d)")
_COUNTER = re.compile(r"^[\W\d_]+$|\d{3,}$")
_PIXEL_PREFIX = "PXL_"  # Google's phones name files in UTC, and others in local time
MAX_SEAM_S = 2.5  # between two files that follow one another; their names are to the second
_FIRST_YEAR = 1980  # an unset clock says 1904 or 1970
_MAX_OFFSET = timedelta(hours=14)  # of any time zone


class RecordingStart(NamedTuple):
    at: datetime  # it has a time zone only if its source gives one
    source: str  # "given", "name" or "creation_time"
    warning: str | None = None


def parse_time(given: str | datetime | None) -> datetime | None:
    if not isinstance(given, str):
        return given
    with suppress(ValueError):
        at = datetime.fromisoformat(given.strip())
        if len(given.strip()) > len("2024-03-01") and 1800 < at.year < 9000:
            return at
    raise UsageError(f"{given!r} is not a date and time; write it as 2024-03-01T14:25:30")


def recording_start(
    name: str, creation_time: str | None, duration_s: float
) -> RecordingStart | None:
    """Prefer the file's name, as `creation_time` is often when it ended or was exported."""
    stated = None
    with suppress(ValueError):
        stated = datetime.fromisoformat(creation_time or "")
    stated = stated if stated and _FIRST_YEAR <= stated.year < 9000 else None
    if not (named := _in_name(name)):
        return RecordingStart(stated, "creation_time") if stated else None
    apart = abs(named.replace(tzinfo=None) - (stated or named).replace(tzinfo=None))
    if stated and apart > _MAX_OFFSET + timedelta(seconds=duration_s):
        warning = f"its name gives the time of day, though its creation_time says {stated:%F %T}"
        return RecordingStart(named, "name", warning)
    return RecordingStart(named, "name")


def _in_name(name: str) -> datetime | None:
    for match in _IN_NAME.finditer(name):
        year, month, day, hour, minute, second, ms = (int(x or 0) for x in match.groups()[:7])
        is_utc = match[9] or name[: match.start()].upper().endswith(_PIXEL_PREFIX)
        half, zone = match[8], UTC if is_utc else None
        hour = (hour % 12 + (12 if half in "Pp" else 0)) if half else hour
        with suppress(ValueError):
            return datetime(year, month, day, hour, minute, second, 1000 * ms, zone)
    return None


def later(iso: str, by_s: float) -> str:
    return (datetime.fromisoformat(iso) + timedelta(seconds=by_s)).isoformat("T", "milliseconds")


def time_of_day(iso: str | None) -> str:
    """Format an ISO 8601 time for people, in the time zone that it was stated in."""
    return f"{datetime.fromisoformat(iso):%F %T %Z}".strip() if iso else ""


def camera_of(path: str) -> str:
    """Return what one camera's files have in common: their path without dates and counters."""
    stem = _IN_NAME.sub("", PurePath(path).stem)
    stem = _COUNTER.sub("", stem.strip("-_ .")).strip("-_ .")
    return str(PurePath(_DATE.sub("", str(PurePath(path).parent)), stem))
