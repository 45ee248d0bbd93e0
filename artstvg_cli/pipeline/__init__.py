"""Footage and queries to results."""

from pathlib import Path
from typing import get_args

from artstvg_cli.errors import UsageError
from artstvg_cli.model.config import Quality
from artstvg_cli.model.locate import locate_checkpoint
from artstvg_cli.pipeline.grounder import Grounder, Listener

__all__ = ["Grounder", "Listener", "load_grounder"]


def load_grounder(
    model: str | Path, device: str, use_cache: bool, quality: Quality = "balanced"
) -> Grounder:
    """Each preset's libraries take seconds to import, so only its own are."""
    if quality not in get_args(Quality):
        raise UsageError(f"unknown quality {quality!r}; use fast, balanced or best")
    path = locate_checkpoint(model)
    from artstvg_cli.model.device import choose_runtime
    from artstvg_cli.model.storage import preset_of

    runtime = choose_runtime(device, quality)
    if preset_of(path) == "paper":
        if quality != "balanced":
            raise UsageError(f"{path}: a model of the paper preset has only one quality")
        from artstvg_cli.model.paper.checkpoint import load_paper_model
        from artstvg_cli.pipeline.paper import PaperGrounder

        return PaperGrounder(load_paper_model(path), runtime)
    from artstvg_cli.model.checkpoint import load_model
    from artstvg_cli.pipeline.open import OpenGrounder

    return OpenGrounder(load_model(model), runtime, use_cache, quality)
