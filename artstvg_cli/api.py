"""The public functions."""

from collections.abc import Sequence
from pathlib import Path

from artstvg_cli.outputs.annotated import write_annotated
from artstvg_cli.pipeline import load_grounder
from artstvg_cli.queries import check_queries
from artstvg_cli.results import Result
from artstvg_cli.video import probe


def ground(
    video: str | Path,
    queries: str | Sequence[str],
    *,
    model: str | Path = "open",
    device: str = "auto",
    cache: bool = True,
) -> Result:
    """Search `video` for each query, in one pass. Raises ArtstvgError on bad input."""
    queries = [queries] if isinstance(queries, str) else list(queries)
    check_queries(queries)
    info = probe(Path(video))
    return load_grounder(model, device, cache).ground(info, queries)


def render(result: Result, output: str | Path, *, full: bool = False) -> Path | None:
    """Write the spans found, or with `full` the whole video, as an annotated MP4.

    Returns its path, or None if there was nothing to show.
    """
    return Path(output) if write_annotated(result, Path(output), full) else None
