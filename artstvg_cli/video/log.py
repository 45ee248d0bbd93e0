"""Reading ffmpeg's log.

The log repeats a file's name and its tags, and those can hold any text. So each pattern here
matches from the start of a line, where only ffmpeg's own words stand.
"""

import re
from collections.abc import Iterable, Iterator

# A line begins with the parts of ffmpeg that wrote it, such as "[h264 @ 0x55d0] ", and its level.
_WRITERS = r"^(?:\[[^\]]* @ [^\]]*\] )*"
_ERROR = re.compile(_WRITERS + r"\[(?:error|fatal|panic)\] (.*)", re.MULTILINE)
_DESCRIPTION = re.compile(r"\[info\] (?:Input #|  )")
_END_OF_HEADER = re.compile(r"^\[info\] (?:Stream mapping:|Output #)", re.MULTILINE)
_CONTAINER = re.compile(r"^\[info\] Input #0, (\S+), from", re.MULTILINE)
_DURATION = re.compile(
    r"^\[info\]   Duration: (?:(\d+):(\d+):([\d.]+)|N/A)(?:, start: (-?[\d.]+))?", re.MULTILINE
)
_STREAM = re.compile(r"^\[info\]\s+Stream #0:(\d+)\S*: (Video|Audio): (.*)$", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_RED_OR_YELLOW = re.compile(r"\x1b\[\d;3([13])m")
_LEVEL_OF_COLOUR = {"1": "error", "3": "warning"}
_ALARM = re.compile(r"\[(?:warning|error|fatal|panic)\] ")


def lines_of(coloured_log: Iterable[bytes]) -> Iterator[str]:
    """Yield plain lines, in which each warning and error has its own line and its level.

    ffmpeg writes some lines in pieces. Another thread's message may land between two pieces, and
    then has no prefix. Only its colour still tells its level.
    """
    for raw in coloured_log:
        line = raw.decode(errors="replace")
        if colour := _RED_OR_YELLOW.search(line):
            message = _COLOUR.sub("", line[colour.start() :])
            if not _ALARM.match(message):
                yield _COLOUR.sub("", line[: colour.start()]) + "\n"
                line = f"[{_LEVEL_OF_COLOUR[colour[1]]}] {message}"
        yield _COLOUR.sub("", line)


def error_in(log: str) -> str | None:
    """The first message at error level or above."""
    match = _ERROR.search(log)
    return match[1].strip() if match else None


def first_error(log: str) -> str:
    return error_in(log) or "ffmpeg gave no reason"


def describes_input(line: str) -> bool:
    """Whether it is one of the lines that give the input's name, tags and streams."""
    return bool(_DESCRIPTION.match(line))


def messages_in(log: str) -> str:
    """The log without its description of the input."""
    return "\n".join(line for line in log.split("\n") if not describes_input(line))


def header_of(log: str) -> str:
    """The part that comes before ffmpeg describes its output."""
    return _END_OF_HEADER.split(log)[0]


def container_in(header: str) -> str | None:
    match = _CONTAINER.search(header)
    return match[1] if match else None


def duration_s_in(header: str) -> float | None:
    match = _DURATION.search(header)
    if not (match and match[1]):
        return None
    return int(match[1]) * 3600 + int(match[2]) * 60 + float(match[3])


def start_s_in(header: str) -> float | None:
    match = _DURATION.search(header)
    return float(match[4]) if match and match[4] else None


def tags_in(header: str, key: str) -> list[str]:
    """The values of a tag. ffmpeg joins those of one that a file repeats with semicolons."""
    pattern = rf"^\[info\] +{re.escape(key)} *: (.*\S)"
    return re.findall(pattern, header, re.MULTILINE | re.IGNORECASE)


def streams_in(header: str, kind: str) -> dict[int, str]:
    """The description of each "Video" or "Audio" stream, by its index. Cover art is left out."""
    found = _STREAM.findall(header)
    return {int(i): text for i, k, text in found if k == kind and "(attached pic)" not in text}


def has_times(header: str) -> bool:
    return container_in(header) not in ("mjpeg", "mpjpeg", "jpeg_pipe")


def why_unreadable(log: str) -> str:
    messages = messages_in(log)
    # A low score means that only its suffix looked like a video's.
    if "not on whitelist" in messages or "low score" in messages:
        return "unknown format"
    if "moov atom not found" in messages:
        return "it has no index, as when a recording or a copy is cut short"
    return first_error(messages)
