"""An MP4 for each hit."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from artstvg_cli.outputs.annotated import marker
from artstvg_cli.outputs.clock import clock
from artstvg_cli.outputs.excerpt import frame_span, write_excerpt
from artstvg_cli.outputs.exports.spans import Cut
from artstvg_cli.outputs.names import fresh_path, shortened, slug
from artstvg_cli.video import VideoInfo

_MAX_STEM_BYTES, _MAX_QUERY_BYTES, _MAX_NUMBERS = 100, 60, 4  # so that the numbers always fit


def write_clips(
    cuts: Iterable[Cut], info: VideoInfo, folder: Path, stem: str, boxed: bool
) -> Iterator[Path]:
    for start_s, end_s, hits in cuts:
        time = clock(hits[0].tube.start)[:8].replace(":", ".")
        query = shortened(slug(hits[0].query), _MAX_QUERY_BYTES)
        numbers = "+".join(str(hit.tube.number) for hit in hits[:_MAX_NUMBERS])
        name = f"{shortened(stem, _MAX_STEM_BYTES)}-{time}-{query}-hit{numbers}"
        span = frame_span(start_s, end_s, info.rate)
        with fresh_path(folder, name, ".mp4") as path:
            write_excerpt(info, [span], path, marker(hits, info) if boxed else lambda rgb, _: rgb)
        yield path
