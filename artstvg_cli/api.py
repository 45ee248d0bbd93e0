"""The public functions."""

import os
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.errors import UsageError, memory_explained
from artstvg_cli.examples import read_example
from artstvg_cli.models import load_grounder
from artstvg_cli.outputs.annotated import write_annotated
from artstvg_cli.queries import Quality, Search, span_between
from artstvg_cli.recorded import parse_time
from artstvg_cli.results import Result
from artstvg_cli.video import Access, OwnFootage, open_footage, parse_fps
from artstvg_cli.zones import Spelt, Zones


def ground(
    video: str | Path | Iterable[tuple[float, NDArray[np.uint8]]],
    queries: str | Sequence[str] = (),
    *,
    model: str | Path = "open",
    device: str = "auto",
    cache: bool = True,
    quality: Quality = "balanced",
    start: float | str | None = None,
    end: float | str | None = None,
    threshold: float | None = None,
    top: int | None = None,
    verifier: str | None = None,
    track: int | None = None,
    fps: float | str | None = None,
    tls: Literal["verify", "insecure"] | None = None,
    like: str | Path | Sequence[str | Path] = (),
    zones: Sequence[Spelt] = (),
    ignore: Sequence[Spelt] = (),
    recorded_at: datetime | str | None = None,
) -> Result:
    """Search `video` for each query, in one pass. Raises ArtstvgError on bad input.

    `video` is a file, a stream's URL, or pairs of seconds and an RGB picture [height, width, 3].
    """
    examples = tuple(
        map(read_example, [like] if isinstance(like, str | os.PathLike) else like or ())
    )
    where = Zones.parse(*([x] if isinstance(x, str) else x or () for x in (zones, ignore)))
    asked = (queries,) if isinstance(queries, str) else tuple(queries)
    search = Search(asked, threshold, top, examples, where, parse_time(recorded_at))
    span_s, access = span_between(start, end), Access(track, parse_fps(fps), tls)
    if isinstance(video, str | os.PathLike):
        footage = open_footage(os.fspath(video), span_s, access)
    else:
        footage = OwnFootage(video, span_s, access)
    with memory_explained():
        return load_grounder(model, device, cache, quality, verifier).ground(footage, search)


def render(
    result: Result, output: str | Path, *, full: bool = False, video: str | Path | None = None
) -> Path | None:
    """Write the spans found, or with `full` all that was searched, as an annotated MP4.

    `video` is where the source is now, if it moved. Returns None if there was nothing to show.
    """
    moved = Path(video) if video else None
    if os.fspath(output).endswith(("/", os.sep)):
        raise UsageError(f"{output}: this names a folder; give the MP4 a name")
    with memory_explained():
        return Path(output) if write_annotated(result, Path(output), full, moved) else None
