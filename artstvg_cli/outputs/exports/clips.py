"""An MP4 for each hit."""

from collections.abc import Iterator
from pathlib import Path

from artstvg_cli.outputs.annotated import marker
from artstvg_cli.outputs.clock import clock
from artstvg_cli.outputs.excerpt import frame_span, shown_s, write_excerpt
from artstvg_cli.outputs.names import fresh_path, slug
from artstvg_cli.results import Result
from artstvg_cli.video import VideoInfo


def write_clips(
    result: Result, info: VideoInfo, folder: Path, stem: str, boxed: bool
) -> Iterator[Path]:
    for hit in result.hits:
        name = f"{stem}-{clock(hit.tube.start)[:8].replace(':', '.')}-{slug(hit.query)}"
        span = frame_span(*shown_s(hit.tube, result), info.rate)
        with fresh_path(folder, name, ".mp4") as path:
            write_excerpt(info, [span], path, marker([hit], info) if boxed else lambda rgb, _: rgb)
        yield path
