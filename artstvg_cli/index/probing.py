"""Describing a file from the cache, so that a search of an archive starts no ffmpeg for it."""

import json
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from artstvg_cli.runtime.cache import Cache
from artstvg_cli.runtime.file_facts import CHECKSUM
from artstvg_cli.video import WHOLE, FileFootage, Span, VideoInfo, pictures_at, probe
from artstvg_cli.video.info import snapshots_of

_INFO, _RELEASE = TypeAdapter(VideoInfo), version("artstvg")


def cached_probe(cache: Cache | None, path: Path, span_s: Span, track: int | None) -> VideoInfo:
    if not cache or not path.is_file() or pictures_at(path):
        return probe(path, span_s, track)

    def learn() -> Any:
        # Through json, which unlike pydantic keeps an infinite time.
        return json.loads(
            json.dumps(
                _INFO.dump_python(probe(path, WHOLE, track), exclude={"snapshots"}), default=str
            )
        )

    snapshots = snapshots_of([path])
    stored = cache.files.get(path, [path], f"track {track} by {_RELEASE}", learn)
    return replace(
        _INFO.validate_python(stored | {"path": "."}), path=path, span_s=span_s, snapshots=snapshots
    )


def cached_checksum(cache: Cache | None, footage: FileFootage) -> str:
    """Cache a file's checksum while it is untouched, or each query would read every file."""
    if cache and "sha256" not in vars(footage):  # as `cached_property` keeps it
        info = footage.info
        checksum = cache.files.get(info.path, info.files, CHECKSUM, lambda: footage.sha256)
        info.require_same_footage()
        footage.sha256 = checksum
    return footage.sha256
