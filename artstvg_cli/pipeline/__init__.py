"""Frames and queries to results."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Protocol

from artstvg_cli.model.locate import locate_checkpoint
from artstvg_cli.results import Result
from artstvg_cli.video import VideoInfo

OnProgress = Callable[[float], None]  # told the seconds of video done so far


class Grounder(Protocol):
    """A loaded model, ready for any number of videos."""

    def prepare(self, queries: Iterable[str]) -> None:
        """Say which queries will come, in case they are cheaper to read together."""

    def ground(
        self, info: VideoInfo, queries: Sequence[str], on_progress: OnProgress | None = None
    ) -> Result: ...


def load_grounder(model: str | Path, device: str, use_cache: bool) -> Grounder:
    """Each preset's libraries take seconds to import, so only its own are."""
    path = locate_checkpoint(model)
    from artstvg_cli.model.device import choose_runtime
    from artstvg_cli.model.storage import preset_of

    runtime = choose_runtime(device)
    if preset_of(path) == "paper":
        from artstvg_cli.model.paper.checkpoint import load_paper_model
        from artstvg_cli.pipeline.paper import PaperGrounder

        return PaperGrounder(load_paper_model(path), runtime)
    from artstvg_cli.model.checkpoint import load_model
    from artstvg_cli.pipeline.open import OpenGrounder

    return OpenGrounder(load_model(model), runtime, use_cache)
