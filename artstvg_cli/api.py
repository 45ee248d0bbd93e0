"""The public functions."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from artstvg_cli.core.request import Quality
from artstvg_cli.core.results import Result
from artstvg_cli.errors import UsageError, memory_explained
from artstvg_cli.outputs.annotated import write_annotated
from artstvg_cli.search.options import SearchOptions, TimedPictures
from artstvg_cli.session import Session


def ground(
    video: str | Path | TimedPictures,
    queries: str | Sequence[str] = (),
    *,
    model: str | Path = "open",
    device: str = "auto",
    cache: bool = True,
    quality: Quality = "balanced",
    verifier: str | None = None,
    **options: Unpack[SearchOptions],
) -> Result:
    """Load the models, and search one video as `Session.ground` does.

    To search more than once, use a `Session`, which keeps the models loaded.
    """
    with Session(
        model, device, quality, cache=cache, verifier=verifier, keep_text_models=False
    ) as session:
        return session.ground(video, queries, **options)


def render(
    result: Result, output: str | Path, *, full: bool = False, video: str | Path | None = None
) -> Path | None:
    """Write the spans found, or with `full` all that was searched, as an annotated MP4.

    `video` is where the source is now, if it has moved. Returns None if there was nothing to show.
    """
    moved = Path(video) if video else None
    if os.fspath(output).endswith(("/", os.sep)):
        raise UsageError(f"{output}: this names a folder; give the MP4 a name")
    with memory_explained():
        return Path(output) if write_annotated(result, Path(output), full, moved) else None
