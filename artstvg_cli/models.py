"""`--model NAME|FILE` to one of the two models. Nothing else knows both."""

from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from artstvg_cli.errors import UsageError
from artstvg_cli.grounder import Grounder
from artstvg_cli.queries import Quality
from artstvg_cli.runtime.locate import locate_checkpoint


def load_grounder(
    model: str | Path,
    device: str,
    use_cache: bool,
    quality: Quality = "balanced",
    verifier: str | None = None,
) -> Grounder:
    """Each preset's libraries take seconds to import, so only its own are."""
    if quality not in get_args(Quality):
        raise UsageError(f"unknown quality {quality!r}; use fast, balanced or best")
    path = locate_checkpoint(model)
    from artstvg_cli.runtime.device import choose_runtime
    from artstvg_cli.runtime.storage import preset_of

    runtime = choose_runtime(device, quality)
    if preset_of(path) == "paper":
        if quality != "balanced":
            raise UsageError(f"{path}: a model of the paper preset has only one quality")
        if verifier not in (None, "none"):
            raise UsageError(f"{path}: a model of the paper preset takes no verifier")
        from artstvg_cli.paper.checkpoint import load_paper_model
        from artstvg_cli.paper.search import PaperGrounder

        return PaperGrounder(load_paper_model(path), runtime)
    from artstvg_cli.open.checkpoint import load_model
    from artstvg_cli.open.grounder import OpenGrounder

    return OpenGrounder(load_model(model), runtime, use_cache, quality, verifier)


def summarise(name: str | Path) -> dict[str, Any]:
    """For `artstvg info`. Nothing is downloaded; a part whose size is unknown has None."""
    from artstvg_cli.runtime.device import choose_runtime
    from artstvg_cli.runtime.storage import preset_of

    path = None if name == "paper" else locate_checkpoint(name)
    preset, runtime = preset_of(path) if path else "paper", choose_runtime()
    if preset == "paper":
        from artstvg_cli.paper.summary import paper_summary

        parts, trainable, config = paper_summary(path)
    else:
        from artstvg_cli.open.summary import open_summary

        parts, trainable, config = open_summary(name)
    return {
        "preset": preset,
        "checkpoint": path and str(path),
        "parameters": sum(filter(None, parts.values())),
        "trainable": trainable,
        "parts": parts,
        "threshold": (config.get("second_look") or {}).get("judge", config)["threshold"],
        "device": str(runtime.device),
        "precision": replace(runtime, int8=runtime.int8 and preset == "open").precision,
        "config": config,
    }
